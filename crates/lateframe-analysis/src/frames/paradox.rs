//! The one rule for an effect that is stamped before its cause. Every frame is held to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use crate::model::units::{count, printable};
use crate::model::{FrameStep, NameId, Tables};

/// Only this many of a frame's `ready_for` are compared with its stages.
const COMPARED: usize = 16;
const MOST_WARNINGS: usize = 8;

/// Each names the stage or kernel that is too early.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum Paradox {
    Begin(NameId),
    Launch(NameId),
    /// It takes other frames to show this one, so only the second pass finds it.
    EarlierStage(NameId, NameId),
    Ready(NameId),
}

impl Paradox {
    /// The first that is out by more than `slack_ns`, which the clocks' error allows.
    #[inline]
    pub(super) fn of(frame: &Frame, slack_ns: u64) -> Option<Self> {
        let stages = || frame.visits.iter().chain(frame.open_stages);
        let before_begin = || {
            let begin = frame.begin?;
            // A batch may start before its last frame begins, and a frame before it is due.
            let starts = stages().filter(|it| it.batch_size == 1).map(|it| (it.name, it.start));
            let mut starts = starts.chain(frame.device_work.iter().map(|it| (it.name, it.start)));
            let (name, _) = starts.find(|it| begin.ns_since(it.1) > slack_ns)?;
            let is_scheduled = frame.events.iter().any(|it| matches!(it.step, FrameStep::Due(_)));
            (!is_scheduled && frame.lifetime().is_some()).then_some(Self::Begin(name))
        };
        let before_launch = || {
            let work = frame.device_work.iter().find(|it| it.lead_ns > slack_ns);
            work.map(|it| Self::Launch(it.name))
        };
        let before_ready = || {
            let readies = frame.events.iter().filter_map(|it| match it.step {
                FrameStep::Ready { stage, .. } => Some((stage, it.time)),
                _ => None,
            });
            let found = readies.take(COMPARED).find(|&(stage, time)| {
                let last = stages().filter(|it| it.name == stage).max_by_key(|it| it.start);
                last.is_some_and(|it| time.ns_since(it.start) > slack_ns)
            });
            // A frame that did not finish may have been waiting to run the stage again.
            found.filter(|_| frame.is_finished()).map(|(stage, _)| Self::Ready(stage))
        };
        before_begin().or_else(before_launch).or_else(before_ready)
    }

    pub(crate) fn words(self, tables: &Tables) -> String {
        let name = |name: NameId| printable(&tables[name]);
        match self {
            Self::Begin(job) => format!(
                "{} is stamped before its frame began; check the clock of the sensor time or of that stage",
                name(job)
            ),
            Self::Launch(job) => {
                format!("{} is stamped before its launch; check the device's clock", name(job))
            }
            Self::EarlierStage(job, earlier) => format!(
                "{} is stamped before the end of {}, which it follows in other frames; check that their clocks agree",
                name(job),
                name(earlier)
            ),
            Self::Ready(job) => format!(
                "{} is stamped before the frame was ready for it; call ready_for before handing the frame over, and check a device's clock",
                name(job)
            ),
        }
    }
}

/// For each, how many frames have it and the least of their ids.
#[derive(Default)]
pub(crate) struct Paradoxes(BTreeMap<Paradox, (u64, u64)>);

impl Paradoxes {
    pub(crate) fn add(&mut self, paradox: Paradox, id: u64) {
        let (frames, first) = self.0.entry(paradox).or_insert((0, id));
        (*frames, *first) = (*frames + 1, id.min(*first));
    }

    pub(crate) fn warnings(&self, tables: &Tables) -> Vec<String> {
        let sentence = |(paradox, &(frames, first)): (&Paradox, &(u64, u64))| {
            format!(
                "an effect comes before its cause in {}, from frame {first}: {}",
                count(frames, "frame"),
                paradox.words(tables)
            )
        };
        self.0.iter().take(MOST_WARNINGS).map(sentence).collect()
    }
}
