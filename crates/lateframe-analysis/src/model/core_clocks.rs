//! The clocks of the cores that stages ran on, as `lateframe record` read them.

use lateframe_core::format::{RecorderId, Slowdown};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{NameId, SourceId, Time, TrackId};

/// A stage has a usual clock once this many readings are of on-time frames.
const LEAST_ON_TIME: usize = 3;

/// The record of the name `Clock` says what each field is.
#[derive(Clone, Copy)]
pub(crate) struct ClockReading {
    pub(crate) track: TrackId,
    pub(crate) source: SourceId,
    pub(crate) recorder: RecorderId,
    pub(crate) time: Time,
    pub(crate) on_time_ns: u64,
    pub(crate) stage: NameId,
    pub(crate) kilohertz: u32,
    pub(crate) top_kilohertz: u32,
    pub(crate) millidegrees: u32,
    pub(crate) slowdown: Slowdown,
}

/// Why a core was slow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SlowedBy {
    Unknown,
    Limit,
    Heat,
    OverCurrent,
    UnderVoltage,
}

impl SlowedBy {
    pub(crate) const ALL: [Self; 5] =
        [Self::Unknown, Self::Limit, Self::Heat, Self::OverCurrent, Self::UnderVoltage];

    pub(crate) fn new(slowdown: Slowdown) -> Self {
        match slowdown {
            Slowdown::LIMIT => Self::Limit,
            Slowdown::HEAT => Self::Heat,
            Slowdown::OVER_CURRENT => Self::OverCurrent,
            Slowdown::UNDER_VOLTAGE => Self::UnderVoltage,
            _ => Self::Unknown,
        }
    }

    /// What its late frames are grouped by.
    pub(crate) fn subject(self) -> &'static str {
        match self {
            Self::Unknown => "a slower clock",
            Self::Limit => "a lowered clock limit",
            Self::Heat => "heat",
            Self::OverCurrent => "over-current",
            Self::UnderVoltage => "under-voltage",
        }
    }

    /// What usually cures the one with this subject, as a sentence.
    pub(crate) fn cure_of(subject: &str) -> Option<&'static str> {
        Some(match Self::ALL.into_iter().find(|it| it.subject() == subject)? {
            Self::Unknown => {
                "Choose the performance governor, and see whether a power limit holds the clock down."
            }
            Self::Limit => {
                "Find what lowers scaling_max_freq, such as a power mode, a battery saver or a thermal daemon."
            }
            Self::Heat => "Cool the processor better, or do less work so that it stays cooler.",
            Self::OverCurrent => {
                "Choose a power mode with lower clocks, or spread the load's peaks."
            }
            Self::UnderVoltage => "Use a stronger power supply, and a shorter or thicker cable.",
        })
    }
}

/// The means over a stage's time in frames that were on time.
#[derive(Clone, Copy)]
pub(crate) struct UsualClock {
    pub(crate) kilohertz: f64,
    pub(crate) top_kilohertz: f64,
}

#[derive(Default)]
pub(crate) struct CoreClocks {
    /// By track and time, once they are [sorted](CoreClocks::sort).
    pub(crate) readings: Vec<ClockReading>,
    usual: FxHashMap<(SourceId, NameId), UsualClock>,
}

impl CoreClocks {
    pub(crate) fn sort(&mut self) {
        self.readings.sort_by_key(|it| (it.track, it.time));
        let mut sums = FxHashMap::<_, (usize, [f64; 3])>::default();
        for reading in self.readings.iter().filter(|it| it.on_time_ns > 0 && it.kilohertz > 0) {
            let (count, sums) = sums.entry((reading.source, reading.stage)).or_default();
            *count += 1;
            for (sum, value) in sums.iter_mut().zip([1, reading.kilohertz, reading.top_kilohertz]) {
                *sum += f64::from(value) * reading.on_time_ns as f64;
            }
        }
        let enough = sums.into_iter().filter(|(_, (count, _))| *count >= LEAST_ON_TIME);
        let means = enough.map(|(key, (_, [ns, clock, top]))| {
            (key, UsualClock { kilohertz: clock / ns, top_kilohertz: top / ns })
        });
        self.usual = means.collect();
    }

    pub(crate) fn between(&self, track: TrackId, from: Time, to: Time) -> &[ClockReading] {
        let place = |time| self.readings.partition_point(|it| (it.track, it.time) <= (track, time));
        &self.readings[place(from)..place(to.max(from))]
    }

    /// That of the reading's stage.
    pub(crate) fn usual(&self, reading: &ClockReading) -> Option<UsualClock> {
        self.usual.get(&(reading.source, reading.stage)).copied()
    }
}
