//! The figures of a set of frames.

use serde::Serialize;

use crate::figures::cadence::{Cadence, Intervals};
use crate::figures::distribution::{Distribution, Summary};
use crate::model::RunId;
use crate::model::units::{duration, run_label, shortened};

/// `docs/report.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Frames {
    pub(crate) count: u64,
    pub(crate) late: Option<u64>,
    /// Those that have a latency and a deadline, of which the late ones are a share.
    pub(crate) with_deadline: u64,
    pub(crate) with_own_deadline: u64,
    pub(crate) late_dropped: u64,
    pub(crate) late_unfinished: u64,
    pub(crate) late_cancelled: u64,
    pub(crate) dropped: u64,
    pub(crate) cancelled: u64,
    pub(crate) unfinished: u64,
    pub(crate) unmeasured: u64,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) throughput_hz: Option<f64>,
    pub(crate) latency: Summary,
    pub(crate) interval: Intervals,
    pub(crate) cadence: Cadence,
    pub(crate) overhang: Overhang,
    pub(crate) device: DeviceTime,
    pub(crate) warmup: FramesApart,
    pub(crate) sampled: FramesApart,
    pub(crate) held_up: HeldUp,
    pub(crate) drop_reasons: Vec<DropReason>,
    #[serde(skip)]
    pub(crate) times: FrameTimes,
}

/// What a budget needs to know of frames, beyond their figures.
#[derive(Clone, Debug)]
pub(crate) struct FrameTimes {
    pub(crate) latencies: Distribution,
    /// The ages of frames that have no latency and may have outlasted a limit: the open ones, and
    /// the dropped ones that have no deadline.
    pub(crate) ages: Distribution,
    /// The age of the oldest frame that is open and not late.
    pub(crate) oldest_open_ns: Option<u64>,
    /// Unfinished frames whose end may have been lost.
    pub(crate) end_unknown: u64,
    /// Unfinished frames whose detail was discarded, so that their age is unknown.
    pub(crate) unfollowed: u64,
    /// Dropped frames whose age is unknown.
    pub(crate) untimed_drops: u64,
    /// A late frame was open to the end, and no other had finished for a long time.
    pub(crate) ends_stuck: bool,
}

impl Frames {
    /// Those that have a latency.
    pub(crate) fn measured(&self) -> u64 {
        self.count.saturating_add(self.late_dropped).saturating_add(self.late_without_end())
    }

    /// Every frame that was counted, however it ended and whether or not it is set apart.
    pub(crate) fn all(&self) -> u64 {
        let apart = [self.finished_apart(), self.warmup.dropped, self.sampled.dropped];
        let others = [self.count, self.dropped, self.cancelled, self.unfinished, self.unmeasured];
        apart.into_iter().chain(others).fold(0, u64::saturating_add)
    }

    /// Those whose fate is known, of which the miss rate and the drop rate are shares.
    pub(crate) fn decided(&self) -> u64 {
        self.count.saturating_add(self.dropped).saturating_add(self.late_without_end())
    }

    /// Those of which the miss rate is a share: a frame that has no deadline cannot meet one.
    pub(crate) fn judged(&self) -> u64 {
        let unjudged = self.late.map_or(0, |_| self.measured().saturating_sub(self.with_deadline));
        self.decided().saturating_sub(unjudged)
    }

    /// The late frames that neither finished nor were dropped.
    fn late_without_end(&self) -> u64 {
        self.late_unfinished.saturating_add(self.late_cancelled)
    }

    /// Those that are late or dropped, or both.
    pub(crate) fn missed(&self) -> Option<u64> {
        Some(self.late?.saturating_sub(self.late_dropped).saturating_add(self.dropped))
    }

    pub(crate) fn finished_apart(&self) -> u64 {
        self.warmup.count.saturating_add(self.sampled.count).saturating_add(self.held_up.count)
    }

    /// What the figures of spans take in and those of frames do not, as in "Spans, with warm-up".
    pub(crate) fn with_apart(&self) -> &'static str {
        match (self.warmup.count, self.sampled.count) {
            (0, 0) => "",
            (_, 0) => ", with warm-up",
            (0, _) => ", with sampled",
            _ => ", with warm-up and sampled",
        }
    }
}

/// Over the frames whose device work went on after they had finished.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Overhang {
    pub(crate) count: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
}

/// Over the frames that launched device work, sampled ones included.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct DeviceTime {
    pub(crate) count: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    pub(crate) utilisation: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct HeldUp {
    pub(crate) count: u64,
    pub(crate) latency: Summary,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FramesApart {
    pub(crate) count: u64,
    pub(crate) dropped: u64,
    pub(crate) latency: Summary,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct DropReason {
    pub(crate) reason: String,
    pub(crate) count: u64,
}

/// One run, with those that its other workers made.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RunFrames {
    #[serde(skip)]
    pub(crate) id: RunId,
    pub(crate) name: String,
    pub(crate) instance: u32,
    pub(crate) workers: u32,
    pub(crate) trace: String,
    #[serde(flatten)]
    pub(crate) frames: Frames,
}

impl RunFrames {
    /// A clause for a periodic run that stopped while its process went on.
    pub(crate) fn silence(&self) -> Option<String> {
        let time = duration(self.frames.cadence.silence_ns?);
        let run = shortened(&run_label(&self.name, self.instance), 30);
        Some(format!("the run {run} began no frame for {time} while its process went on"))
    }
}
