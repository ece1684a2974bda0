//! The things that events refer to. They are complete before the first event is replayed.

use std::ops::Index;

use indexmap::{IndexMap, IndexSet};

use super::{
    Aggregate, CounterInfo, CounterKey, DomainId, Evidence, FrameId, FrameName, FrameSet, NameId,
    Periods, ProcessId, Run, RunId, Shape, SourceId, Span, Time, TrackId,
};

macro_rules! indexed {
    ($($id:ident => $table:ident: $item:ty,)*) => {$(
        impl Index<$id> for Tables {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    )*};
}

indexed! {
    SourceId => sources: Source,
    NameId => names: str,
    DomainId => domains: str,
    ProcessId => processes: Process,
    TrackId => tracks: Track,
    RunId => runs: Run,
}

/// What an explanation calls each of [`Tables::set_ups`].
pub(crate) const SET_UP: &str = "lateframe set-up";

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) sources: Vec<Source>,
    names: Texts,
    name_bytes: usize,
    domains: Texts,
    pub(crate) processes: Vec<Process>,
    pub(crate) tracks: Vec<Track>,
    /// For each track of tasks, that of the thread on which they take turns with others.
    pub(crate) hosts: rustc_hash::FxHashMap<TrackId, TrackId>,
    /// For a thread's or a task's track, when its process was last known to be running. A track has
    /// no entry where the trace does not say, or where its last events may have been lost.
    pub(crate) ends: rustc_hash::FxHashMap<TrackId, Time>,
    /// The tracks whose process died at some unknown time after that.
    pub(crate) unwatched: rustc_hash::FxHashSet<TrackId>,
    /// When a forked child's thread was making its pool, just before its first event.
    pub(crate) set_ups: Vec<(TrackId, Time, Time)>,
    pub(crate) runs: Vec<Run>,
    /// For the numbered names of spans that are frames, such as `ProfilerStep#7`, the name that they share.
    pub(crate) frame_names: rustc_hash::FxHashMap<NameId, NameId>,
    pub(crate) counters: IndexMap<CounterKey, CounterInfo, rustc_hash::FxBuildHasher>,
    plain_counter: CounterInfo,
    pub(crate) evidence: Evidence,
    /// The frames that meet the caller's conditions and are in the last stretch, where it gave either.
    pub(crate) chosen: Option<FrameSet>,
}

type Texts = IndexSet<Box<str>, rustc_hash::FxBuildHasher>;

/// One file.
pub(crate) struct Source {
    pub(crate) label: String,
    /// The first source that is on the same clock, which may be itself.
    pub(crate) timeline: SourceId,
    /// A ring has overwritten some tracks' events from before this.
    pub(crate) whole_from: Time,
    /// The start of the last stretch, where the caller asked for only that.
    pub(crate) since: Time,
    /// The end of that stretch, where the caller asked for one.
    pub(crate) until: Option<Time>,
    /// When the last pause of any of its processes ended, where the trace says.
    pub(crate) paused_until: Option<Time>,
    /// Where detail was discarded on purpose, the times for which all of it was kept.
    pub(crate) kept: Option<Periods>,
    /// The first and last time of what no event shows, and what stands in for discarded detail.
    pub(crate) covered: Option<(Time, Time)>,
    pub(crate) aggregates: Vec<Aggregate>,
    /// The dropped events whose track and time are known, by track and time.
    pub(crate) losses: Vec<Loss>,
    pub(crate) tags: Option<Tags>,
    /// For a board's core, whose tracks take turns: how long the running one was inside a span.
    pub(crate) core_busy_ns: Option<u64>,
    /// When frames began that are left out, since a board's clock failed in them.
    pub(crate) left_out: Vec<Time>,
    /// For a board's core, where it recorded a switch or an interrupt.
    pub(crate) schedule: Option<super::schedule::Schedule>,
    /// How many cores the recorded program could use, where the trace says.
    pub(crate) cores: Option<u32>,
    /// A time on its clock, and the same in Unix nanoseconds.
    pub(crate) wall_clock: Option<(Time, u64)>,
}

impl Source {
    pub(crate) fn unix_ns(&self, time: Time) -> Option<u64> {
        self.wall_clock.and_then(|(then, unix_ns)| unix_ns.checked_add_signed(time - then))
    }
    pub(crate) fn is_sifted(&self) -> bool {
        self.kept.is_some()
    }

    /// Whether it is a board's, which kept its worst frames and statistics of all.
    pub(crate) fn keeps_worst_frames(&self) -> bool {
        self.is_sifted() && self.core_busy_ns.is_some()
    }

    /// The time from which shares and rates count.
    pub(crate) fn counted_from(&self) -> Time {
        self.whole_from.max(self.since)
    }
}

/// Events of one track that the recorder dropped between two times.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    pub(crate) track: TrackId,
    pub(crate) events: u64,
    pub(crate) from: Time,
    pub(crate) to: Time,
}

impl Loss {
    pub(crate) fn events_in<'a>(losses: impl IntoIterator<Item = &'a Self>) -> u64 {
        losses.into_iter().map(|loss| loss.events).fold(0, u64::saturating_add)
    }
}

/// What a SpiNNaker region adds to its spans.
pub(crate) struct Tags {
    /// Each that it has, by number.
    pub(crate) names: Vec<(u32, NameId)>,
    pub(crate) timestep_ns: u64,
    /// From its first sample to its last.
    pub(crate) length_ns: u64,
}

pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) name: String,
}

pub(crate) struct Track {
    /// The first that has it.
    pub(crate) source: SourceId,
    pub(crate) name: String,
    pub(crate) domain: DomainId,
    /// The process and the system's id for the thread. A device's queue has neither.
    pub(crate) thread: Option<(ProcessId, u64)>,
}

impl Track {
    pub(crate) fn process(&self) -> Option<ProcessId> {
        self.thread.map(|(process, _)| process)
    }
}

fn intern(set: &mut Texts, text: &str) -> u32 {
    set.get_index_of(text).unwrap_or_else(|| set.insert_full(text.into()).0) as u32
}

impl Tables {
    pub(crate) fn add_source(&mut self, label: String) -> SourceId {
        let id = SourceId(self.sources.len() as u32);
        self.sources.push(Source {
            label,
            timeline: id,
            whole_from: Time::MIN,
            since: Time::MIN,
            until: None,
            paused_until: None,
            kept: None,
            covered: None,
            aggregates: Vec::new(),
            losses: Vec::new(),
            tags: None,
            core_busy_ns: None,
            schedule: None,
            left_out: Vec::new(),
            cores: None,
            wall_clock: None,
        });
        id
    }

    pub(crate) fn source_ids(&self) -> impl Iterator<Item = SourceId> + use<> {
        (0..self.sources.len() as u32).map(SourceId)
    }

    pub(crate) fn timelines(&self) -> impl Iterator<Item = SourceId> {
        self.source_ids().filter(|&id| self[id].timeline == id)
    }

    pub(crate) fn source_of(&self, run: RunId) -> &Source {
        &self[self[run].source]
    }

    pub(crate) fn frame_name(&self, FrameId { run, id }: FrameId) -> FrameName<&str> {
        FrameName { run: &self[run].name, instance: self[run].instance, id }
    }

    pub(crate) fn timeline_of(&self, run: RunId) -> SourceId {
        self.source_of(run).timeline
    }

    /// That of the thread on which a task runs, or else the track itself.
    pub(crate) fn thread_of(&self, track: TrackId) -> TrackId {
        self.hosts.get(&track).copied().unwrap_or(track)
    }

    /// Whether the frame that had this id at `time` meets the caller's conditions.
    #[inline]
    pub(crate) fn is_chosen(&self, frame: FrameId, time: Time) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.has(frame, time))
    }

    /// The same for a span, which may serve several frames or none.
    #[inline]
    pub(crate) fn is_span_chosen(&self, span: &Span) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| match span.frames {
            [] => {
                let is_recent = span.end >= self[self[span.track].source].since;
                !chosen.has_conditions && (is_recent || span.shape == Shape::Unfinished)
            }
            frames => frames.iter().any(|&it| chosen.has(it, span.start)),
        })
    }

    /// Whether the caller gave conditions on attributes.
    pub(crate) fn has_conditions(&self) -> bool {
        self.chosen.as_ref().is_some_and(|chosen| chosen.has_conditions)
    }

    pub(crate) fn is_sifted(&self) -> bool {
        self.sources.iter().any(Source::is_sifted)
    }

    /// Whether no frame that the caller may have meant has had its detail discarded.
    pub(crate) fn has_every_chosen_frame(&self) -> bool {
        self.sources
            .iter()
            .all(|it| it.kept.as_ref().is_none_or(|kept| kept.covers(it.since, Time::MAX)))
    }

    pub(crate) fn name(&mut self, text: &str) -> NameId {
        let known = self.names.len();
        let id = NameId(intern(&mut self.names, text));
        self.name_bytes += if id.index() == known { text.len() } else { 0 };
        id
    }

    /// Lets a cause be named after a device.
    pub(crate) fn name_devices(&mut self) {
        for track in self.tracks.iter().filter(|it| it.thread.is_none()) {
            intern(&mut self.names, &self.domains[track.domain.index()]);
        }
    }

    pub(crate) fn device_name(&self, track: TrackId) -> Option<NameId> {
        self[track].thread.is_none().then(|| self.find_name(&self[self[track].domain]))?
    }

    pub(crate) fn find_name(&self, text: &str) -> Option<NameId> {
        self.names.get_index_of(text).map(|at| NameId(at as u32))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = (NameId, &str)> {
        (0..).map(NameId).zip(self.names.iter().map(|text| &**text))
    }

    pub(crate) fn name_bytes(&self) -> usize {
        self.name_bytes
    }

    pub(crate) fn name_count(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn domain(&mut self, text: &str) -> DomainId {
        DomainId(intern(&mut self.domains, text))
    }

    pub(crate) fn counter(&self, key: CounterKey) -> &CounterInfo {
        self.counters.get(&key).unwrap_or(&self.plain_counter)
    }

    pub(crate) fn add_process(&mut self, process: Process) -> ProcessId {
        self.processes.push(process);
        ProcessId(self.processes.len() as u32 - 1)
    }

    pub(crate) fn add_track(&mut self, track: Track) -> TrackId {
        self.tracks.push(track);
        TrackId(self.tracks.len() as u32 - 1)
    }
}
