//! Lists the machine's cores, thermal zones, powercap zones and power rails, and says which of them
//! stand for the whole machine.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::sysfs;
use crate::system::Quantity;

/// A thermal zone with one of these in its type is on a processor's die. The others are of a battery, a
/// radio or a regulator, and some of those give a fixed number.
const ON_DIE: [&str; 7] = ["cpu", "gpu", "npu", "soc", "core", "pkg", "tj"];
/// The MAX77620 of a Jetson Nano, TX or Xavier has no thermometer. Its driver gives a fixed number,
/// and a higher one once an alarm is raised.
pub(crate) const ALARM_ONLY: &str = "pmic-die";

/// The rails that add up to what a Jetson module draws, of which none feeds another. Most modules have
/// one rail for their input. An AGX Orin's memory rail is fed by `vin_sys_5v0`, and so is left out.
const WHOLE_MODULES: [&[&str]; 4] = [
    &["vdd_in"],
    &["pom_5v_in"],
    &["vdd_gpu_soc", "vdd_cpu_cv", "vin_sys_5v0"],
    &["gpu", "cpu", "soc", "cv", "vddrq", "sys5v"],
];

pub(crate) struct Zone {
    pub(crate) name: String,
    pub(crate) file: PathBuf,
    /// It is a channel of a power monitor, which gives milliwatts and has no register of energy.
    pub(crate) is_rail: bool,
    /// Where a rail's `file` has millivolts, the one with its milliamperes.
    pub(crate) current: Option<PathBuf>,
}

/// In the order of their numbers. Where a name comes again, as `core` does, it gets `-2` and so on.
pub(crate) fn list(quantity: Quantity) -> Result<Vec<Zone>, String> {
    let mut zones = match quantity {
        Quantity::Frequency => in_folder("devices/system/cpu", "cpufreq/scaling_cur_freq", None),
        Quantity::Temperature => in_folder("class/thermal", "temp", Some("type")),
        Quantity::Energy => in_folder("class/powercap", "energy_uj", Some("name")),
        Quantity::Power => Vec::new(),
    };
    if zones.is_empty() && matches!(quantity, Quantity::Energy | Quantity::Power) {
        zones = rails()?;
    }
    for at in (0..zones.len()).rev() {
        let count = zones[..=at].iter().filter(|earlier| earlier.name == zones[at].name).count();
        if count > 1 {
            zones[at].name = format!("{}-{count}", zones[at].name);
        }
    }
    Ok(zones)
}

/// With no `label`, each is a core, and is named by its number.
fn in_folder(folder: &str, value: &str, label: Option<&str>) -> Vec<Zone> {
    let zone = |entry: PathBuf| {
        let (own, file) = (entry.file_name()?.to_str()?, entry.join(value));
        let name = match label {
            Some(label) => sysfs::word(&entry, label).ok()?,
            None => own.strip_prefix("cpu")?.parse::<u32>().ok()?.to_string(),
        };
        // Intel shows a package a second time, through another register.
        let is_wanted = !own.contains("mmio") && file.exists();
        is_wanted.then_some(Zone { name, file, is_rail: false, current: None })
    };
    sysfs::entries(folder).into_iter().filter_map(zone).collect()
}

/// The three channels of each INA3221. JetPack 4 has a driver of its own for it, outside hwmon.
fn rails() -> Result<Vec<Zone>, String> {
    let mut rails = Vec::new();
    for (folder, is_hwmon) in [("class/hwmon", true), ("bus/iio/devices", false)] {
        for chip in sysfs::entries(folder) {
            if is_hwmon && !sysfs::word(&chip, "name").is_ok_and(|name| name == "ina3221") {
                continue;
            }
            for channel in if is_hwmon { 1..4u32 } else { 0..3 } {
                let (label, value) = match is_hwmon {
                    true => (format!("in{channel}_label"), format!("in{channel}_input")),
                    false => (format!("rail_name_{channel}"), format!("in_power{channel}_input")),
                };
                let current = is_hwmon.then(|| chip.join(format!("curr{channel}_input")));
                match sysfs::word(&chip, &label) {
                    // Nothing is connected to such a channel.
                    Ok(name) if name == "nc" => {}
                    Ok(name) => {
                        rails.push(Zone { name, file: chip.join(value), is_rail: true, current })
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(sysfs::problem(&chip.join(label), &error)),
                }
            }
        }
    }
    Ok(rails)
}

/// Keeps those that the counter with no name after its dot reads. None are left where that is not known.
pub(crate) fn keep_whole_machine(quantity: Quantity, zones: &mut Vec<Zone>) {
    let is_on_die = |zone: &Zone| ON_DIE.iter().any(|part| zone.name.contains(part));
    let has_on_die = zones.iter().any(is_on_die);
    let has = |name: &&str| zones.iter().any(|zone| zone.name == *name);
    let module = WHOLE_MODULES.iter().find(|names| names.iter().all(has));
    zones.retain(|zone| match quantity {
        Quantity::Frequency => true,
        Quantity::Temperature if has_on_die => is_on_die(zone),
        Quantity::Temperature => zone.name != ALARM_ONLY,
        _ if zone.is_rail => module.is_some_and(|names| names.contains(&&*zone.name)),
        // Powercap's other zones lie inside a package or around it.
        _ => zone.name.starts_with("package"),
    });
}
