//! What `lateframe record` saw of a program's threads from outside.

use indexmap::IndexSet;
use lateframe_core::format::{Activity, Obstacle, RecorderId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{CoreClocks, NameId, Time, TrackId};

/// A stack, by its innermost call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackId(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub(crate) caller: Option<StackId>,
    pub(crate) function: NameId,
    pub(crate) file: Option<NameId>,
    /// 0 where it is not known.
    pub(crate) line: u32,
    /// It is of the system or the language.
    pub(crate) is_library: bool,
}

/// Who had the lock or the core.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Other {
    pub(crate) thread: Option<NameId>,
    /// `None` for the waiting thread's own.
    pub(crate) process: Option<NameId>,
    pub(crate) span: Option<NameId>,
    pub(crate) stack: Option<StackId>,
    /// How many threads of its process wanted a core.
    pub(crate) runnable: u32,
}

/// What a thread was doing for the `ns` up to `time`. The record of this name has more.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) track: TrackId,
    pub(crate) recorder: RecorderId,
    pub(crate) time: Time,
    pub(crate) ns: u64,
    pub(crate) cpu_ns: u64,
    pub(crate) stage: Option<NameId>,
    pub(crate) is_slow: bool,
    pub(crate) is_routine: bool,
    pub(crate) activity: Activity,
    pub(crate) call: Option<NameId>,
    pub(crate) stack: Option<StackId>,
    pub(crate) obstacle: Obstacle,
    pub(crate) other: Other,
    pub(crate) helper_ns: u64,
}

impl Sample {
    pub(crate) fn start(&self) -> Time {
        Time(self.time.0.saturating_sub_unsigned(self.ns))
    }

    /// As exports name it.
    pub(crate) fn activity_word(&self) -> &'static str {
        let words = ["blocked", "runnable", "lock", "gil", "io", "sleep", "device", "page_fault"];
        words.get(self.activity.0 as usize).unwrap_or(&words[0])
    }
}

/// Shortly before `time`, a CPU quota had stopped the process of `track` for `ns`.
#[derive(Clone, Copy)]
pub(crate) struct Throttle {
    pub(crate) track: TrackId,
    pub(crate) recorder: RecorderId,
    pub(crate) time: Time,
    pub(crate) ns: u64,
    pub(crate) quota_us: u64,
    pub(crate) period_us: u64,
}

#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub(crate) struct Collection {
    pub(crate) track: TrackId,
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) generation: u32,
}

#[derive(Default)]
pub(crate) struct Evidence {
    calls: IndexSet<Call, FxBuildHasher>,
    /// By track and time, and by time, once they are [sorted](Evidence::sort).
    pub(crate) samples: Vec<Sample>,
    pub(crate) throttles: Vec<Throttle>,
    pub(crate) clocks: CoreClocks,
    /// By stage, the places of the samples that were taken on a schedule while it was on time.
    ordinary: FxHashMap<NameId, Vec<usize>>,
}

/// No more of a stage's ordinary samples than this are compared with.
const MOST_ORDINARY: usize = 2000;

impl Evidence {
    pub(crate) fn add_call(&mut self, call: Call) -> StackId {
        StackId(self.calls.insert_full(call).0 as u32)
    }

    pub(crate) fn call(&self, stack: StackId) -> &Call {
        &self.calls[stack.0 as usize]
    }

    /// The stacks that end in each of its calls, outermost first.
    pub(crate) fn calls(&self, stack: impl Into<Option<StackId>>) -> Vec<(StackId, &Call)> {
        let all = std::iter::successors(stack.into(), |&it| self.call(it).caller);
        let mut calls: Vec<_> = all.map(|it| (it, self.call(it))).collect();
        calls.reverse();
        calls
    }

    pub(crate) fn sort(&mut self) {
        self.samples.sort_by_key(|it| (it.track, it.time));
        self.throttles.sort_by_key(|it| it.time);
        self.clocks.sort();
        self.ordinary.clear();
        for (at, sample) in
            self.samples.iter().enumerate().filter(|(_, it)| it.is_routine && !it.is_slow)
        {
            sample.stage.inspect(|&stage| self.ordinary.entry(stage).or_default().push(at));
        }
    }

    pub(crate) fn ordinary(&self, stage: Option<NameId>) -> impl Iterator<Item = &Sample> + Clone {
        let all = stage.and_then(|it| self.ordinary.get(&it)).map_or(&[][..], Vec::as_slice);
        all.iter().step_by(all.len().div_ceil(MOST_ORDINARY).max(1)).map(|&at| &self.samples[at])
    }

    /// Those of a thread that lie between two times, cut to them.
    pub(crate) fn between(
        &self,
        track: TrackId,
        from: Time,
        to: Time,
    ) -> impl Iterator<Item = Sample> {
        let later = &self.samples
            [self.samples.partition_point(|it| (it.track, it.time) <= (track, from))..];
        later.iter().take_while(move |it| it.track == track && it.start() < to).map(move |it| {
            let ns = it.time.min(to).ns_since(it.start().max(from));
            Sample {
                time: it.time.min(to),
                ns,
                cpu_ns: (it.cpu_ns as f64 * ns as f64 / it.ns.max(1) as f64) as u64,
                ..*it
            }
        })
    }
}
