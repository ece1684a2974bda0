//! Runs, which number frames.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use lateframe_core::format::{
    Block, FrameRef, MilestoneDeadlines, NameId, Record, RunKey, truncate,
};
use lateframe_pool::{MAX_NAME_LEN, clock};

use crate::frame_ids::FrameIds;
use crate::name::CachedId;
use crate::process::COMPILED_IN;
use crate::thread::Namer;
use crate::{Frame, tap, thread};

/// One running pipeline: a named series of frames, with an optional deadline.
///
/// Each is an instance of its own, so ids that begin again after a restart do not collide. It may
/// be made before a recording starts, and shared between threads and with forked children.
pub struct Run {
    pub(crate) key: RunKey,
    pub(crate) name: String,
    started_ns: u64,
    pub(crate) deadline_ns: u64,
    joins: bool,
    pid: u32,
    /// As its block has them.
    milestones: String,
    ids: FrameIds,
    defined: CachedId,
    warmed_up: CachedId,
}

impl Run {
    /// Starts a run. This allocates, so make it once and not for each frame.
    pub fn new(name: impl Into<String>) -> Self {
        let (started_ns, pid) = (clock::now_ns(), std::process::id());
        // 48 random bits: the chance that any two of 10,000 runs collide is 1 in 5 million.
        let key = RandomState::new().hash_one((pid, started_ns)) >> 16 | 1 << 48;
        Self {
            key: RunKey(key),
            name: name.into(),
            started_ns,
            deadline_ns: 0,
            joins: false,
            pid,
            milestones: String::new(),
            ids: if COMPILED_IN { FrameIds::shared_with_children() } else { FrameIds::default() },
            defined: CachedId::new(),
            warmed_up: CachedId::new(),
        }
    }

    /// Stands for the newest run of this name that another process or library has started.
    ///
    /// Use it with [`Run::frame`] where frames arrive with only their number.
    pub fn join(name: impl Into<String>) -> Self {
        Self { joins: true, ..Self::new(name) }
    }

    /// A frame that takes longer than `deadline` is late.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline_ns: nanoseconds(deadline), defined: CachedId::new(), ..self }
    }

    /// Gives a [milestone](Frame::milestone) deadlines: `first` from the frame's begin, and `gap` from
    /// each one to the next. A frame that misses either is late.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (first, gap) = (Duration::from_millis(500), Duration::from_millis(100));
    /// let chat = lateframe::Run::new("chat").with_milestone("token", Some(first), Some(gap));
    /// ```
    #[must_use]
    pub fn with_milestone(
        mut self,
        name: &str,
        first: Option<Duration>,
        gap: Option<Duration>,
    ) -> Self {
        self.set_milestone(name, first, gap);
        self
    }

    /// For C, whose run is behind a pointer.
    #[doc(hidden)]
    pub fn set_milestone(&mut self, name: &str, first: Option<Duration>, gap: Option<Duration>) {
        let [first_ns, gap_ns] = [first, gap].map(|it| it.map_or(0, nanoseconds));
        self.milestones += &MilestoneDeadlines { name, first_ns, gap_ns }.to_string();
        self.defined = CachedId::new();
    }

    /// Begins the next frame now. Ids count from 0.
    #[inline]
    pub fn begin_frame(&self) -> Frame {
        self.next_frame().begin()
    }

    /// Begins the next frame at a past time on the clock of [`now_ns`](crate::now_ns).
    #[inline]
    pub fn begin_frame_at(&self, sensor_ns: u64) -> Frame {
        self.next_frame().begin_at(sensor_ns)
    }

    /// The frame with an id of your own, such as a sensor's sequence number. It is not yet begun.
    ///
    /// ```
    /// let camera = lateframe::Run::new("camera");
    /// camera.frame(412).begin();
    /// camera.frame(412).finish();
    /// ```
    #[inline]
    pub fn frame(&self, id: u64) -> Frame {
        thread::with_namer(|namer| self.define(namer));
        Frame(FrameRef { run: self.key, id })
    }

    /// Marks the frames begun so far as warm-up, which reports show apart. The first call counts.
    pub fn end_warmup(&self) {
        tap::show(|tap| tap.end_warmup(self.key.0));
        thread::with_namer(|namer| {
            self.define(namer);
            let member = &**namer;
            self.warmed_up.define_once(member, || {
                // With a tick on either side, even a slow clock orders frames against the mark.
                let until = member.next_tick();
                member.next_tick();
                Block::Warmup { recorder: member.pool.id(), run: self.key, until }
            });
        });
    }

    #[inline]
    fn next_frame(&self) -> Frame {
        self.frame(self.ids.next())
    }

    fn define(&self, namer: &mut Namer) {
        let Self { key, started_ns, deadline_ns, joins, pid, .. } = *self;
        let place = self.defined.get_or(namer, || {
            let [name, milestones] =
                [&self.name, &self.milestones].map(|it| truncate(it, MAX_NAME_LEN));
            // Sifting forgets the runs that are long over, so there each says that it is still going.
            let block = Block::Run { key, started_ns, deadline_ns, joins, name, milestones, pid };
            let is_in_table = !namer.recording.is_sifted() && namer.pool.define_run(block);
            if is_in_table { NameId::NONE } else { NameId::OVERFLOW }
        });
        if place == NameId::OVERFLOW {
            namer.inline_run(key, [&self.name, &self.milestones], |name, milestones| Record::Run {
                key,
                started_ns,
                deadline_ns,
                joins,
                name,
                milestones,
                pid,
            });
        }
    }
}

pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl fmt::Debug for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Run").field("name", &self.name).finish_non_exhaustive()
    }
}
