//! Facts that Linux gives under `/proc`.

use anyhow::{Context, Result};

pub fn cpu_model() -> Result<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo")?;
    let get = |name| field(&info, name).unwrap_or("unknown");
    // A virtual machine's model name may leave out the generation, and AArch64 gives no name.
    Ok(match field(&info, "model name") {
        Some(name) => format!("{name} (family {}, model {})", get("cpu family"), get("model")),
        None => format!("CPU implementer {}, part {}", get("CPU implementer"), get("CPU part")),
    })
}

/// This process's resident memory, shared mappings such as a recorder's pool included.
pub fn resident_bytes() -> Result<u64> {
    // This file walks the page tables, whereas `status` and `statm` give an estimate.
    let totals = std::fs::read_to_string("/proc/self/smaps_rollup")?;
    let kib = field(&totals, "Rss").and_then(|value| value.strip_suffix(" kB"));
    Ok(kib.context("/proc/self/smaps_rollup has no Rss line")?.parse::<u64>()? * 1024)
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find_map(|(key, value)| (key.trim() == name).then(|| value.trim()))
}
