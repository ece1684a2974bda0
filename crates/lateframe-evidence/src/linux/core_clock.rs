//! Reads how fast a core runs, and what holds it down.

use std::path::PathBuf;

use lateframe_core::format::Slowdown;
use lateframe_counters::{Counter, PiFirmware, Reader, Reading, Scope, sysfs};
use rustc_hash::FxHashMap;

const CORES: &str = "devices/system/cpu";
/// A temperature, a cooling device or a firmware may be slow to read, so its answer is good for this long.
const FRESH_NS: u64 = 100_000_000;
/// A count that has grown says when it did so only if it was last read at most this long ago.
const COUNT_NS: u64 = 500_000_000;
/// A clock of this many hundredths of a limit is at that limit.
const AT_LIMIT: u64 = 90;
/// A Raspberry Pi's firmware slows the cores from this temperature on.
const PI_MILLIDEGREES: u32 = 80_000;

/// The record of the name `Clock` says what each field is.
#[derive(Clone, Copy)]
pub(super) struct CoreClock {
    pub(super) kilohertz: u32,
    pub(super) top_kilohertz: u32,
    pub(super) slowdown: Slowdown,
    pub(super) millidegrees: u32,
}

/// What is the same for all cores.
#[derive(Clone, Copy, Default)]
struct Machine {
    until_ns: u64,
    millidegrees: u32,
    is_cooling: bool,
    /// What the hardware or the firmware does by itself, and cpufreq's limit does not show.
    slowdown: Slowdown,
}

/// A count of the times that the hardware slowed itself.
#[derive(Default)]
struct Count {
    last: Option<(u64, u64)>,
    grew_until_ns: u64,
}

impl Count {
    fn has_just_grown(&mut self, now_ns: u64, count: u64) -> bool {
        let last = self.last.replace((now_ns, count));
        if last.is_some_and(|(at_ns, earlier)| count > earlier && now_ns <= at_ns + COUNT_NS) {
            self.grew_until_ns = now_ns + FRESH_NS;
        }
        now_ns < self.grew_until_ns
    }
}

#[derive(Default)]
struct Core {
    top_kilohertz: Option<u64>,
    limit_kilohertz: Option<u64>,
    too_hot: Count,
}

pub(super) struct CoreClocks {
    cores: FxHashMap<u32, Core>,
    machine: Machine,
    temperature: Option<Reader>,
    /// The cooling devices that slow a core, which a fan does not.
    cooling: Vec<PathBuf>,
    /// Inside is `None` on a Raspberry Pi whose firmware does not answer.
    pi: Option<Option<PiFirmware>>,
    pi_voltage: Option<PathBuf>,
    /// An Orin's counts of the times that it drew too much.
    over_current: Option<(PathBuf, Count)>,
}

impl CoreClocks {
    /// A virtual machine seldom shows one.
    pub(super) fn are_shown() -> bool {
        sysfs::entries(CORES).iter().any(|core| core.join("cpufreq/scaling_cur_freq").exists())
    }

    pub(super) fn new() -> Self {
        let slows_cores = |device: &PathBuf| {
            let kind = sysfs::word(device, "type").unwrap_or_default();
            (kind.contains("cpufreq") || kind == "cpu-balanced")
                && device.join("cur_state").exists()
        };
        let monitor = |name: &str| {
            let mut all = sysfs::entries("class/hwmon").into_iter();
            all.find(|it| sysfs::word(it, "name").is_ok_and(|own| own == name))
        };
        let temperature = Counter::list("temperature");
        Self {
            cores: FxHashMap::default(),
            machine: Machine::default(),
            temperature: temperature.and_then(|it| Reader::new(it, Scope::ThisThread)).ok(),
            cooling: sysfs::entries("class/thermal").into_iter().filter(slows_cores).collect(),
            pi: PiFirmware::open().map(Result::ok),
            pi_voltage: monitor("rpi_volt"),
            over_current: monitor("soctherm_oc").map(|it| (it, Count::default())),
        }
    }

    /// Only the clock of a core that is busy says anything, since a governor slows an idle one.
    pub(super) fn read(&mut self, core: u32, now_ns: u64) -> Option<CoreClock> {
        let folder = sysfs::path(&format!("{CORES}/cpu{core}"));
        let number = |file| sysfs::number(&folder, file);
        let (shown, limit) =
            (number("cpufreq/scaling_cur_freq")?, number("cpufreq/scaling_max_freq"));
        let own = self.cores.entry(core).or_default();
        own.top_kilohertz = own.top_kilohertz.or_else(|| number("cpufreq/cpuinfo_max_freq"));
        let (top, has_new_limit) = (own.top_kilohertz, own.limit_kilohertz != limit);
        own.limit_kilohertz = limit;
        let counts =
            ["thermal_throttle/core_throttle_count", "thermal_throttle/package_throttle_count"];
        let count = counts.into_iter().filter_map(number).fold(0, u64::saturating_add);
        let is_too_hot = own.too_hot.has_just_grown(now_ns, count);
        if has_new_limit || now_ns >= self.machine.until_ns {
            self.machine = self.read_machine(now_ns);
        }

        let Machine { millidegrees, is_cooling, slowdown, .. } = self.machine;
        let kilohertz = match &self.pi {
            Some(None) => 0,
            Some(Some(firmware)) if slowdown != Slowdown::NONE => {
                firmware.kilohertz().map_or(0, i64::unsigned_abs)
            }
            _ => shown.min(limit.unwrap_or(shown)),
        };
        let lowered = limit.filter(|&limit| Some(limit) < top);
        let is_at_limit = lowered.map(|limit| shown >= limit / 100 * AT_LIMIT);
        let slowdown = match is_at_limit {
            _ if slowdown != Slowdown::NONE => slowdown,
            _ if is_too_hot => Slowdown::HEAT,
            // A Jetson Nano's cooling device need not show in the limit.
            Some(true) | None if is_cooling => Slowdown::HEAT,
            Some(true) => Slowdown::LIMIT,
            _ => Slowdown::NONE,
        };
        let [kilohertz, top_kilohertz] =
            [kilohertz, top.unwrap_or(0)].map(|it| it.try_into().unwrap_or(0));
        Some(CoreClock { kilohertz, top_kilohertz, slowdown, millidegrees })
    }

    fn read_machine(&mut self, now_ns: u64) -> Machine {
        let degrees = self.temperature.as_ref().and_then(|it| it.set.totals(&it.read()).next());
        let millidegrees = match degrees {
            Some(Reading::Exact(degrees)) => (degrees * 1000.0).round() as u32,
            _ => 0,
        };
        let drew_too_much = self.over_current.as_mut().is_some_and(|(folder, count)| {
            let counts =
                (1..=3).filter_map(|at| sysfs::number(folder, &format!("oc{at}_event_cnt")));
            count.has_just_grown(now_ns, counts.fold(0, u64::saturating_add))
        });
        let is_on = |folder: &PathBuf, file| sysfs::number(folder, file) > Some(0);
        let slowdown = match &self.pi {
            Some(Some(firmware)) => of_pi_flags(firmware.throttling_flags().unwrap_or(0)),
            Some(None) if self.pi_voltage.iter().any(|it| is_on(it, "in0_lcrit_alarm")) => {
                Slowdown::UNDER_VOLTAGE
            }
            Some(None) if millidegrees >= PI_MILLIDEGREES => Slowdown::HEAT,
            None if drew_too_much => Slowdown::OVER_CURRENT,
            _ => Slowdown::NONE,
        };
        let is_cooling = self.cooling.iter().any(|it| is_on(it, "cur_state"));
        Machine { until_ns: now_ns + FRESH_NS, millidegrees, is_cooling, slowdown }
    }
}

/// The bits from 16 on say only what has happened at some time.
fn of_pi_flags(flags: u32) -> Slowdown {
    match flags & 0xf {
        0 => Slowdown::NONE,
        now if now & 1 == 1 => Slowdown::UNDER_VOLTAGE,
        _ => Slowdown::HEAT,
    }
}

#[cfg(test)]
mod tests {
    use super::{Count, Slowdown, of_pi_flags};

    #[test]
    fn only_the_flags_of_the_present_slow_a_raspberry_pi() {
        let (none, heat) = (Slowdown::NONE, Slowdown::HEAT);
        assert_eq!(
            [0, 0x5_0000, 0x5_0005, 0xe_0006, 0x8_0008].map(of_pi_flags),
            [none, none, Slowdown::UNDER_VOLTAGE, heat, heat]
        );
    }

    #[test]
    fn a_count_tells_of_the_present_only_if_it_was_read_shortly_before() {
        let mut count = Count::default();
        let readings = [(0, 7), (10, 7), (20, 8), (30, 8), (200, 8), (9000, 50), (9010, 51)];
        assert_eq!(
            readings.map(|(ms, value)| count.has_just_grown(ms * 1_000_000, value)),
            [false, false, true, true, false, false, true]
        );
    }
}
