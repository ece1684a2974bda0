//! Frequency, temperature and energy, from the files of cpufreq, thermal and powercap in sysfs.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use os_display::Quotable;

use crate::descriptor::Descriptor;

/// Stands for `/sys`, as where a container has the host's mounted elsewhere.
const ROOT_VARIABLE: &str = "LATEFRAME_SYSFS";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    Frequency,
    Temperature,
    Energy,
}

pub(crate) struct Zone {
    pub(crate) name: String,
    file: PathBuf,
}

fn root() -> PathBuf {
    std::env::var_os(ROOT_VARIABLE).filter(|root| !root.is_empty()).unwrap_or("/sys".into()).into()
}

fn word(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_lowercase().replace([' ', ',', ':'], "-"))
}

/// In the order of their numbers. Where a name comes again, as `core` does, it gets `-2` and so on.
pub(crate) fn zones(quantity: Quantity) -> Vec<Zone> {
    let (folder, value, label) = match quantity {
        Quantity::Frequency => ("devices/system/cpu", "cpufreq/scaling_cur_freq", None),
        Quantity::Temperature => ("class/thermal", "temp", Some("type")),
        Quantity::Energy => ("class/powercap", "energy_uj", Some("name")),
    };
    let entries = fs::read_dir(root().join(folder)).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry))).collect();
    // Intel shows a package a second time, through another register.
    entries.retain(|(name, entry)| !name.contains("mmio") && entry.path().join(value).exists());
    entries.sort_unstable_by(|(one, _), (other, _)| (one.len(), one).cmp(&(other.len(), other)));

    let mut seen = Vec::new();
    let zone = |(name, entry): (String, fs::DirEntry)| {
        let name = match label {
            Some(label) => word(&entry.path().join(label))?,
            None => name.strip_prefix("cpu")?.parse::<u32>().ok()?.to_string(),
        };
        seen.push(name.clone());
        let name = match seen.iter().filter(|earlier| **earlier == name).count() {
            1 => name,
            count => format!("{name}-{count}"),
        };
        Some(Zone { name, file: entry.path().join(value) })
    };
    entries.into_iter().filter_map(zone).collect()
}

struct Sensor {
    path: PathBuf,
    /// `None` past the counters' share of descriptors, and each reading then opens the file.
    held: Option<Descriptor>,
    core: Option<u32>,
    /// For energy: one more than the greatest value, and the last reading with its wraps added.
    period: u64,
    last: AtomicU64,
}

impl Sensor {
    fn read(&self) -> Option<i64> {
        let mut text = [0; 32];
        // SAFETY: the read stays inside `text`.
        let read = |file| unsafe { libc::pread(file, text.as_mut_ptr().cast(), text.len(), 0) };
        let len = match self.held.as_ref().filter(|held| held.as_raw_fd() >= 0) {
            Some(held) => held.read_with(read)?,
            None => File::open(&self.path).ok()?.read(&mut text).ok()?,
        };
        str::from_utf8(&text[..len]).ok()?.trim().parse().ok()
    }

    fn read_through_wraps(&self) -> Option<i64> {
        // Loaded first, so that another thread's later reading cannot make this one look wrapped.
        let last = self.last.load(SeqCst);
        let now = u64::try_from(self.read()?).ok()? % self.period;
        let total = last + (now + self.period - last % self.period) % self.period;
        self.last.fetch_max(total, SeqCst);
        Some(total as i64)
    }
}

/// The open files behind one counter.
pub(crate) struct Sensors {
    quantity: Quantity,
    sensors: Vec<Sensor>,
}

impl Sensors {
    /// The error says why, and what to do.
    pub(crate) fn open(quantity: Quantity, chosen: Option<&str>) -> Result<Self, String> {
        let mut zones = zones(quantity);
        if zones.is_empty() {
            let (what, remedy) = match quantity {
                Quantity::Frequency => ("cpufreq", "load the processor's cpufreq driver"),
                Quantity::Temperature => ("thermal zones", "load the board's thermal driver"),
                Quantity::Energy => ("powercap zones", "on x86, load intel_rapl_msr"),
            };
            return Err(format!("this machine shows no {what}, as is usual in a VM; {remedy}"));
        }
        let names: Vec<_> = zones.iter().map(|zone| zone.name.clone()).collect();
        // The other zones lie inside a package or around it.
        let is_default = |name: &str| quantity != Quantity::Energy || name.starts_with("package");
        zones.retain(|zone| chosen.map_or(is_default(&zone.name), |name| name == zone.name));
        if zones.is_empty() {
            return Err(format!(
                "name one that this machine has after the dot: {}",
                names.join(", ")
            ));
        }
        let opened = zones.iter().map(|zone| Self::open_one(zone, quantity));
        let (sensors, problems): (Vec<_>, Vec<_>) = opened.partition(Result::is_ok);
        // A sum needs all of its parts, but a sensor that is asleep leaves the others of use.
        let is_enough = !sensors.is_empty() && quantity != Quantity::Energy;
        match problems.into_iter().find_map(Result::err).filter(|_| !is_enough) {
            Some(problem) => Err(problem),
            None => Ok(Self { quantity, sensors: sensors.into_iter().flatten().collect() }),
        }
    }

    fn open_one(zone: &Zone, quantity: Quantity) -> Result<Sensor, String> {
        let path = zone.file.maybe_quote();
        let file = File::open(&zone.file).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                format!("only root may read it; run `sudo chmod a+r {path}`")
            }
            _ => format!("cannot open {path}: {error}"),
        })?;
        let range = word(&zone.file.with_file_name("max_energy_range_uj"));
        let range = range.and_then(|range| range.parse::<u64>().ok()).filter(|&range| range > 0);
        let period = range.unwrap_or(u64::MAX).min(1 << 62) + 1;
        let core = zone.name.parse().ok().filter(|_| quantity == Quantity::Frequency);
        let held = Descriptor::hold(|| Ok(file.into())).ok();
        // The process may change its folder.
        let absolute = std::path::absolute(&zone.file).unwrap_or_else(|_| zone.file.clone());
        let sensor = Sensor { path: absolute, held, core, period, last: AtomicU64::new(0) };
        sensor.read().ok_or(format!("{path} gives no number; see that its device is on"))?;
        Ok(sensor)
    }

    /// `core` is the calling thread's, where that is the one whose frequency is wanted.
    pub(crate) fn read(&self, core: impl FnOnce() -> Option<u32>) -> Option<i64> {
        let mut all = self.sensors.iter();
        let is_choice = self.quantity == Quantity::Frequency && self.sensors.len() > 1;
        match is_choice.then(core).flatten() {
            Some(core) => all.find(|sensor| sensor.core == Some(core))?.read(),
            None if self.quantity == Quantity::Energy => all.map(Sensor::read_through_wraps).sum(),
            None => all.filter_map(Sensor::read).max(),
        }
    }
}
