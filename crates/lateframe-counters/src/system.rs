//! Reads frequency, temperature, power and energy from the sensors that the machine has.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU64};

use os_display::Quotable;

use crate::clock::now_ns;
use crate::pi_firmware::PiFirmware;
use crate::sysfs::{self, NumberFile};
use crate::zones::{self, Zone};

/// A Jetson's zone reads -256 °C while its part of the chip is switched off.
const LEAST_MILLIDEGREES: i64 = -200_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    Frequency,
    Temperature,
    Power,
    Energy,
}

impl Quantity {
    /// Why a machine with no sensor of it has no reading, and what to do.
    fn absence(self) -> &'static str {
        match self {
            Self::Frequency => {
                "this machine shows no cpufreq, as is usual in a VM; load the processor's cpufreq \
                 driver"
            }
            Self::Temperature => {
                "this machine shows no thermal zones, as is usual in a VM; load the board's thermal \
                 driver"
            }
            Self::Power => {
                "this machine shows no INA3221 power monitor; on a Jetson load ina3221, and with \
                 powercap use energy:normalised"
            }
            Self::Energy => {
                "this machine shows no powercap zones and no INA3221 power monitor; on x86 load \
                 intel_rapl_msr, and on a Jetson ina3221. Most VMs and other boards have neither"
            }
        }
    }
}

struct Sensor {
    file: NumberFile,
    /// Where `file` has a rail's millivolts, its milliamperes.
    current: Option<NumberFile>,
    core: Option<u32>,
    least: i64,
    /// For energy: one more than the greatest value, and the last reading with its wraps added.
    period: u64,
    last: AtomicU64,
}

impl Sensor {
    fn open(zone: &Zone, quantity: Quantity) -> Result<Self, String> {
        let range = zone.file.parent().and_then(|it| sysfs::number(it, "max_energy_range_uj"));
        let sensor = Self {
            file: NumberFile::open(&zone.file)?,
            current: zone.current.as_deref().map(NumberFile::open).transpose()?,
            core: zone.name.parse().ok().filter(|_| quantity == Quantity::Frequency),
            least: if quantity == Quantity::Temperature { LEAST_MILLIDEGREES } else { i64::MIN },
            period: range.filter(|&range| range > 0).unwrap_or(u64::MAX).min(1 << 62) + 1,
            last: AtomicU64::new(0),
        };
        let path = zone.file.maybe_quote();
        sensor.read().ok_or(format!("{path} gives no reading; see that its device is on"))?;
        Ok(sensor)
    }

    fn read(&self) -> Option<i64> {
        let value = self.file.read().filter(|&value| value >= self.least)?;
        self.current.as_ref().map_or(Some(value), |it| Some(value.checked_mul(it.read()?)? / 1000))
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

/// Energy from readings of power, which is taken to move in a straight line between them.
#[derive(Default)]
struct Integral {
    last_ns: AtomicU64,
    last_milliwatts: AtomicI64,
    nanojoules: AtomicU64,
}

impl Integral {
    /// Returns the microjoules so far. Of threads that read at once, each adds a time of its own.
    fn add(&self, at_ns: u64, milliwatts: i64) -> i64 {
        let last_ns = self.last_ns.fetch_max(at_ns, SeqCst);
        let ns = if last_ns == 0 { 0 } else { at_ns.saturating_sub(last_ns) };
        let mean = (self.last_milliwatts.swap(milliwatts, SeqCst) as f64 + milliwatts as f64) / 2.0;
        let more = (mean * ns as f64 / 1000.0) as u64;
        (self.nanojoules.fetch_add(more, SeqCst).wrapping_add(more) / 1000) as i64
    }
}

/// The open files behind one counter.
pub(crate) struct Sensors {
    quantity: Quantity,
    sensors: Vec<Sensor>,
    /// Where energy comes from rails.
    integral: Option<Integral>,
    /// Where frequency comes from this, in place of any file.
    firmware: Option<PiFirmware>,
}

impl Sensors {
    /// The error says why, and what to do.
    pub(crate) fn open(quantity: Quantity, chosen: Option<&str>) -> Result<Self, String> {
        let mut zones = zones::list(quantity)?;
        if zones.is_empty() {
            return Err(quantity.absence().into());
        }
        let names: Vec<_> = zones.iter().map(|zone| zone.name.clone()).collect();
        match chosen {
            Some(name) => zones.retain(|zone| zone.name == name),
            None => zones::keep_whole_machine(quantity, &mut zones),
        }
        let Some(first) = zones.first() else {
            let names = names.join(", ");
            return Err(format!("name one that this machine has after the dot: {names}"));
        };
        if first.name == zones::ALARM_ONLY {
            return Err("that chip has an alarm and no thermometer; name another zone".into());
        }
        let mut all = Self {
            quantity,
            sensors: Vec::new(),
            integral: (quantity == Quantity::Energy && first.is_rail).then(Integral::default),
            firmware: (quantity == Quantity::Frequency)
                .then(PiFirmware::open)
                .flatten()
                .transpose()?,
        };
        let mut problem = None;
        for zone in zones.iter().filter(|_| all.firmware.is_none()) {
            match Sensor::open(zone, quantity) {
                Ok(sensor) => all.sensors.push(sensor),
                Err(found) => _ = problem.get_or_insert(found),
            }
        }
        // A sum needs all of its parts, but a sensor that is asleep leaves the others of use.
        let is_sum = matches!(quantity, Quantity::Power | Quantity::Energy);
        problem.filter(|_| is_sum || all.sensors.is_empty()).map_or(Ok(all), Err)
    }

    /// `core` is the calling thread's, where that is the one whose frequency is wanted.
    pub(crate) fn read(&self, core: impl FnOnce() -> Option<u32>) -> Option<i64> {
        if let Some(firmware) = &self.firmware {
            return firmware.kilohertz();
        }
        let mut all = self.sensors.iter();
        let is_choice = self.quantity == Quantity::Frequency && self.sensors.len() > 1;
        match (is_choice.then(core).flatten(), self.quantity, &self.integral) {
            (Some(core), ..) => all.find(|sensor| sensor.core == Some(core))?.read(),
            (_, Quantity::Energy, None) => all.map(Sensor::read_through_wraps).sum(),
            (_, Quantity::Energy | Quantity::Power, integral) => {
                let milliwatts = all.try_fold(0i64, |sum, it| sum.checked_add(it.read()?))?;
                Some(integral.as_ref().map_or(milliwatts, |it| it.add(now_ns(), milliwatts)))
            }
            _ => all.filter_map(Sensor::read).max(),
        }
    }
}

/// Where NVML has no reading, a Jetson's rails have one, and that is then the remedy.
pub(crate) fn or_rails(nvml_problem: String) -> String {
    let is_jetson = zones::list(Quantity::Power).map_or(true, |rails| !rails.is_empty());
    let remedy =
        "NVML does not measure this board's GPU; use power or energy, which read its rails";
    if is_jetson { remedy.into() } else { nvml_problem }
}

#[cfg(test)]
mod tests {
    use super::Integral;

    #[test]
    fn energy_is_the_area_under_the_readings_of_power() {
        let integral = Integral::default();
        let readings = [(1000, 4000), (1010, 4000), (1030, 8000), (1020, 8000), (1031, 8000)];
        let totals = readings.map(|(ms, milliwatts)| integral.add(ms * 1_000_000, milliwatts));
        assert_eq!(totals, [0, 40_000, 160_000, 160_000, 168_000]);
    }
}
