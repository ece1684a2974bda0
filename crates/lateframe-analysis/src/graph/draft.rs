//! What the rules find out about jobs, before those are cut into activities.

use crate::model::{Time, TrackId};
use crate::window::{Form, FrameNo, JobId, Ready, Window};

pub(crate) type WorkerId = usize;

/// A moment in a job.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    pub(super) job: JobId,
    pub(super) time: Time,
}

/// From `since` on, `job` stood still until another job reached a point.
#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub(super) job: JobId,
    pub(super) since: Time,
    pub(super) until: Point,
    /// As in its edge.
    pub(super) is_rival: bool,
}

/// How a job came to start.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    /// When its wait began.
    pub(crate) ready: Time,
    /// Nothing shows when it was handed over, so `ready` is only the earliest that it can have been.
    pub(super) is_unseen: bool,
    pub(crate) said: Option<Ready>,
    /// The job of the same frame that it waited for last.
    pub(crate) after: Option<JobId>,
    /// The job of the same frame that waited for it to end.
    pub(crate) host: Option<JobId>,
    /// Its start, or when it began to wait for its event loop.
    pub(super) start: Time,
    pub(crate) worker: Option<WorkerId>,
    /// Its worker stayed with the frame since the job before.
    pub(super) keeps_worker: bool,
    /// Its frame's other jobs of this name may run beside it.
    pub(crate) is_fanned_out: bool,
    /// A frame that begins at a set time, unless the one before is still going.
    pub(crate) is_paced: bool,
}

/// What runs one job at a time: a thread, a device's queue, or one place in a semaphore.
pub(crate) struct Worker {
    pub(crate) track: TrackId,
    /// The first of the places of the same device or semaphore, or else itself.
    pub(super) family: WorkerId,
    /// By start.
    pub(super) jobs: Vec<JobId>,
}

pub(super) struct Draft<'a> {
    pub(super) window: Window<'a>,
    /// By job.
    pub(super) arrivals: Vec<Arrival>,
    /// Each job could start only once the point was reached.
    pub(super) follows: Vec<(Point, JobId)>,
    pub(super) pauses: Vec<Pause>,
    /// Further points at which an activity is to end.
    pub(super) stops: Vec<Point>,
    pub(super) workers: Vec<Worker>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(window: Window<'a>) -> Self {
        let arrival = |start| {
            let (is_unseen, said, after, host, worker, keeps_worker, is_paced) = Default::default();
            Arrival {
                ready: start,
                is_unseen,
                said,
                after,
                host,
                start,
                worker,
                keeps_worker,
                is_fanned_out: false,
                is_paced,
            }
        };
        let arrivals = window.jobs.iter().map(|job| arrival(job.start)).collect();
        Self {
            window,
            arrivals,
            follows: Vec::new(),
            pauses: Vec::new(),
            stops: Vec::new(),
            workers: Vec::new(),
        }
    }

    /// `job` waited for `earlier` to reach `time`, or to end if that came first.
    pub(super) fn follow(&mut self, job: JobId, earlier: JobId, time: Time) {
        self.follows.push((Point { job: earlier, time: time.min(self.window[earlier].end) }, job));
    }

    /// `job` stood still from `since` until the end of `awaited`.
    pub(super) fn pause(&mut self, job: JobId, since: Time, awaited: JobId) {
        self.pause_until(job, since, awaited, self.window[awaited].end);
    }

    /// The same until `awaited` reached `time`.
    pub(super) fn pause_until(&mut self, job: JobId, since: Time, awaited: JobId, time: Time) {
        let until = Point { job: awaited, time };
        self.pauses.push(Pause { job, since, until, is_rival: false });
    }

    /// Whether two jobs of one frame are branches of the same stage.
    pub(super) fn are_branches(&self, one: JobId, other: JobId) -> bool {
        self.arrivals[one].is_fanned_out && self.window[one].name == self.window[other].name
    }

    pub(super) fn add_worker(&mut self, track: TrackId, family: Option<WorkerId>) -> WorkerId {
        let id = self.workers.len();
        self.workers.push(Worker { track, family: family.unwrap_or(id), jobs: Vec::new() });
        id
    }

    pub(super) fn assign(&mut self, job: JobId, worker: WorkerId) {
        self.arrivals[job].worker = Some(worker);
        self.workers[worker].jobs.push(job);
    }
}

/// Those of one frame's jobs that may wait for others, each with the nearest earlier one that ends later.
#[derive(Default)]
pub(super) struct Hosts(Vec<(JobId, Option<usize>)>);

impl Hosts {
    pub(super) fn find(&mut self, window: &Window, frame: FrameNo) {
        self.0.clear();
        let may_wait = |&job: &JobId| match window[job].form {
            Form::Free => window.is_on_thread(job),
            form => form != Form::Layer,
        };
        for job in window.spans_of(frame).filter(may_wait) {
            let outer = self.reaching(window, self.0.len().checked_sub(1), window[job].end).next();
            self.0.push((job, outer));
        }
    }

    fn reaching(
        &self,
        window: &Window,
        from: Option<usize>,
        end: Time,
    ) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&at| self.0[at].1)
            .filter(move |&at| window[self.0[at].0].end >= end)
    }

    /// The few innermost that were running from `start` to `end`.
    pub(super) fn around(
        &self,
        window: &Window,
        start: Time,
        end: Time,
    ) -> impl Iterator<Item = JobId> {
        let started = self.0.partition_point(|it| window[it.0].start <= start);
        self.reaching(window, started.checked_sub(1), end).map(|at| self.0[at].0).take(4)
    }
}

/// The value that this many quarters of `values` are below. `None` for fewer than `least` values.
pub(super) fn quartile(values: &mut [i64], quarters: usize, least: usize) -> Option<i64> {
    let rank = values.len().checked_sub(1).filter(|_| values.len() >= least)? * quarters / 4;
    Some(*values.select_nth_unstable(rank).1)
}
