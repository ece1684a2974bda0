//! The PMUs of a processor with several kinds of core, and each one's code for an event.
//!
//! An event that names no PMU counts on one kind of core only.

use std::path::PathBuf;

use crate::catalogue::{CACHE, Event, HARDWARE, MISSES, RAW};
use crate::sysfs;

/// Arm's names for the events that have names here. Where one comes twice, a PMU has either.
const ARM_EVENTS: [(u32, u64, &str); 16] = [
    (HARDWARE, 0, "cpu_cycles"),
    (HARDWARE, 1, "inst_retired"),
    (HARDWARE, 2, "l1d_cache"),
    (HARDWARE, 3, "l1d_cache_refill"),
    (HARDWARE, 4, "br_retired"),
    (HARDWARE, 4, "pc_write_retired"),
    (HARDWARE, 5, "br_mis_pred"),
    (HARDWARE, 7, "stall_frontend"),
    (HARDWARE, 8, "stall_backend"),
    (CACHE, 0, "l1d_cache"),
    (CACHE, MISSES, "l1d_cache_refill"),
    (CACHE, 1 | MISSES, "l1i_cache_refill"),
    (CACHE, 2, "ll_cache_rd"),
    (CACHE, 2 | MISSES, "ll_cache_miss_rd"),
    (CACHE, 3 | MISSES, "l1d_tlb_refill"),
    (CACHE, 4 | MISSES, "l1i_tlb_refill"),
];

pub(crate) struct Pmu {
    folder: PathBuf,
    /// The `type` that the kernel has given it.
    number: u32,
}

impl Pmu {
    /// Empty where all cores are of one kind. Only the PMU of a kind of core has a file `cpus`.
    pub(crate) fn of_each_kind() -> Vec<Self> {
        let of_cores = |folder: PathBuf| {
            sysfs::word(&folder, "cpus").ok().filter(|cores| !cores.is_empty())?;
            Some(Self { number: sysfs::number(&folder, "type")? as u32, folder })
        };
        let mut all: Vec<_> =
            sysfs::entries("bus/event_source/devices").into_iter().filter_map(of_cores).collect();
        if all.len() == 1 {
            all.clear();
        }
        all
    }

    /// `None` where this kind of core does not count it.
    pub(crate) fn own(&self, Event { family, config }: Event) -> Option<Event> {
        if family == RAW {
            return Some(Event { family: self.number, config });
        }
        if self.folder.file_name()?.as_encoded_bytes().starts_with(b"cpu_") {
            return Some(Event { family, config: config | u64::from(self.number) << 32 });
        }
        // Arm's driver takes a PMU's number in the high half, as Intel's does, only from Linux 6.6.
        // It lists just the events that the core has, and any other code would count nothing.
        let (mut names, listed) = (ARM_EVENTS.iter(), self.folder.join("events"));
        let text = names.find_map(|&(own_family, own_config, name)| {
            ((own_family, own_config) == (family, config))
                .then(|| sysfs::word(&listed, name).ok())?
        })?;
        let config = u64::from_str_radix(text.strip_prefix("event=0x")?, 16).ok()?;
        Some(Event { family: self.number, config })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{Event, Pmu};

    fn own(name: &str, number: u32, family: u32, config: u64) -> Option<(u32, u64)> {
        let devices = tempfile::tempdir().unwrap();
        let folder = devices.path().join(name);
        fs::create_dir_all(folder.join("events")).unwrap();
        fs::write(folder.join("events/inst_retired"), "event=0x0008\n").unwrap();
        fs::write(folder.join("events/pc_write_retired"), "event=0x000c\n").unwrap();
        Pmu { folder, number }.own(Event { family, config }).map(|it| (it.family, it.config))
    }

    #[test]
    fn intel_takes_the_pmu_in_the_high_half_and_a_raw_code_takes_it_as_its_type() {
        assert_eq!(own("cpu_atom", 10, 0, 1), Some((0, 0xa_0000_0001)));
        assert_eq!(own("cpu_core", 4, 3, 0x1_0002), Some((3, 0x4_0001_0002)));
        assert_eq!(own("cpu_atom", 10, 4, 0xc0), Some((10, 0xc0)));
    }

    #[test]
    fn arm_takes_the_code_that_its_pmu_lists_and_no_other() {
        let found = [1, 4, 8].map(|config| own("armv8_cortex_a53", 7, 0, config));
        assert_eq!(found, [Some((7, 8)), Some((7, 12)), None]);
    }
}
