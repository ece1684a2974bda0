//! What the threads that used one shard have added since the last report.

use indexmap::IndexMap;
use lateframe::tap::{Invocation, Label};
use lateframe_analysis::in_process::Durations;
use rustc_hash::FxBuildHasher;

use super::ring::Ring;

/// Past this many kinds of kernel, stages or pairs of segments, the rest share one.
const MOST_NAMES: usize = 4096;
pub(super) const TOO_MANY: &str = "(too many names)";

/// By the place of a run's watch and a hash of names, in the order in which they first came.
pub(super) type Table<T> = IndexMap<(usize, u64), T, FxBuildHasher>;

/// The place of `key` in `table`. `new` is told whether there was room for it.
#[inline]
pub(super) fn place<T>(
    table: &mut Table<T>,
    key: (usize, u64),
    new: impl FnOnce(bool) -> T,
) -> usize {
    #[cold]
    fn add<T>(table: &mut Table<T>, key: (usize, u64), new: impl FnOnce(bool) -> T) -> usize {
        let has_room = table.len() < MOST_NAMES;
        let entry = table.entry(if has_room { key } else { (key.0, u64::MAX) });
        let place = entry.index();
        entry.or_insert_with(|| new(has_room));
        place
    }
    table.get_index_of(&key).unwrap_or_else(|| add(table, key, new))
}

/// For the top bits of each hash, the place where it was last found, in whichever table.
struct Hints([u16; 256]);

impl Default for Hints {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Hints {
    /// As [`place`], and mostly with no search.
    #[inline(always)]
    fn place<T>(
        &mut self,
        table: &mut Table<T>,
        key: (usize, u64),
        new: impl FnOnce(bool) -> T,
    ) -> usize {
        let hint = &mut self.0[(key.1 >> 56) as usize];
        if table.get_index(usize::from(*hint)).is_none_or(|(own, _)| *own != key) {
            *hint = place(table, key, new) as u16;
        }
        usize::from(*hint)
    }
}

#[derive(Clone, Default)]
pub(super) struct FrameTally {
    pub(super) begun: u64,
    pub(super) finished: u64,
    /// Before any stage, and after one.
    pub(super) dropped: [u64; 2],
    /// Ends of frames whose begin was not seen.
    pub(super) strays: u64,
    /// Finished frames that have no latency.
    pub(super) unmeasured: u64,
    pub(super) late: u64,
    pub(super) latency: Durations,
    pub(super) push_wait: Durations,
    pub(super) pull_wait: Durations,
}

impl FrameTally {
    /// Counts a frame that has outlasted its deadline, however it ends, and says whether it has.
    #[inline]
    pub(super) fn add_if_late(&mut self, age_ns: u64, deadline_ns: u64) -> bool {
        let is_late = deadline_ns > 0 && age_ns > deadline_ns;
        if is_late {
            self.late += 1;
            self.latency.add(age_ns);
        }
        is_late
    }
}

#[derive(Default)]
pub(super) struct StageTally {
    pub(super) name: String,
    /// When it first began.
    pub(super) first_ns: u64,
    pub(super) time: Durations,
    pub(super) wait: Durations,
    pub(super) inter_arrival: Durations,
}

/// What tells one kernel aggregate from another.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub(super) backend: String,
    pub(super) name: String,
    pub(super) phase: String,
    pub(super) stage: String,
    pub(super) input: Option<u32>,
    pub(super) output: Option<u32>,
}

#[derive(Default)]
pub(super) struct KernelTally {
    pub(super) route: Route,
    pub(super) is_copy: bool,
    /// It goes into the ring and the aggregates.
    pub(super) is_captured: bool,
    pub(super) time: Durations,
    pub(super) bytes: u64,
    pub(super) backward: u64,
}

pub(super) struct Entry {
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    pub(super) frame_id: i64,
    pub(super) request_id: u64,
    pub(super) bytes: u64,
    /// Places in the shard's tables. `u32::MAX` is no segments.
    pub(super) kernel: u32,
    pub(super) segments: u32,
}

#[derive(Default)]
pub(super) struct Shard {
    pub(super) frames: Table<FrameTally>,
    pub(super) stages: Table<StageTally>,
    pub(super) kernels: Table<KernelTally>,
    pub(super) segments: Table<[String; 2]>,
    pub(super) ring: Ring<Entry>,
    hints: Hints,
}

#[inline]
fn mixed<const N: usize>(hashes: [u64; N]) -> u64 {
    hashes
        .into_iter()
        .fold(0, |all, hash| (all.rotate_left(26) ^ hash).wrapping_mul(0xf135_7aea_2e62_a9c5))
}

impl Shard {
    pub(super) fn frames(&mut self, watch: usize) -> &mut FrameTally {
        self.frames.entry((watch, 0)).or_default()
    }

    pub(super) fn stage(&mut self, watch: usize, name: Label, now_ns: u64) -> &mut StageTally {
        let new = |has_room| StageTally {
            name: if has_room { name.text } else { TOO_MANY }.into(),
            first_ns: now_ns,
            ..StageTally::default()
        };
        let place = place(&mut self.stages, (watch, name.hash), new);
        &mut self.stages[place]
    }

    #[inline]
    pub(super) fn add_kernel(&mut self, watch: usize, it: &Invocation, options: &super::Options) {
        let index = |index: Option<u32>| index.map_or(0, |index| u64::from(index) + 1);
        let indices = index(it.input) << 32 ^ index(it.output);
        let hash = mixed([it.backend.hash, it.name.hash, it.phase.hash, it.stage.hash, indices]);
        let kernel = self.hints.place(&mut self.kernels, (watch, hash), |has_room| {
            let [backend, name, phase, stage] =
                [it.backend, it.name, it.phase, it.stage].map(|label| label.text.into());
            let route = match has_room {
                true => Route { backend, name, phase, stage, input: it.input, output: it.output },
                false => Route { name: TOO_MANY.into(), ..Route::default() },
            };
            let is_copy = route.backend.eq_ignore_ascii_case("memcpy");
            let is_captured = options.capture_kernels && (options.capture_memcpy || !is_copy);
            KernelTally { route, is_copy, is_captured, ..KernelTally::default() }
        });
        let tally = &mut self.kernels[kernel];
        match it.end_ns.checked_sub(it.start_ns) {
            Some(ns) => {
                tally.time.add(ns);
                tally.bytes = tally.bytes.saturating_add(it.bytes);
            }
            None => tally.backward += 1,
        }
        if !tally.is_captured || options.ring_capacity == 0 {
            return;
        }
        let segments = match it.segments.map(|label| label.hash) {
            [0, 0] => u32::MAX,
            hashes => self.hints.place(&mut self.segments, (0, mixed(hashes)), |has_room| {
                it.segments.map(|label| if has_room { label.text } else { TOO_MANY }.into())
            }) as u32,
        };
        let Invocation { start_ns, end_ns, request_id, bytes, .. } = *it;
        let (frame_id, kernel) = (it.frame_id.map_or(-1, u64::cast_signed), kernel as u32);
        let entry = Entry { start_ns, end_ns, frame_id, request_id, bytes, kernel, segments };
        self.ring.push(entry, options.ring_capacity);
    }

    /// Forgets one run. Its kernels keep their places, which the ring refers to.
    pub(super) fn forget(&mut self, watch: usize) {
        self.frames.retain(|key, _| key.0 != watch);
        self.stages.retain(|key, _| key.0 != watch);
        self.ring.retain(|it| {
            self.kernels.get_index(it.kernel as usize).is_some_and(|it| it.0.0 != watch)
        });
        for (_, tally) in self.kernels.iter_mut().filter(|(key, _)| key.0 == watch) {
            (tally.time, tally.bytes, tally.backward) = Default::default();
        }
    }
}
