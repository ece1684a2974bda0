//! Walks back from a frame's end along what it last waited for.
//!
//! One cursor moves from the end to the begin, and every move makes a step of just that length. So
//! the steps sum to the latency whatever the trace holds.

use super::order::{Order, is_concurrent};
use super::part::{Ahead, Behind, Kind, Part};
use super::scene::{Form, Holder, Job, JobId, Ready, Scene, Segment};
use super::{turns, wait};
use crate::analyse::FrameNo;
use crate::model::Time;

/// How many of a frame's jobs are tried as the one that another waited for.
const CANDIDATES: usize = 64;
/// A host span that is shorter than this when a kernel ends was not waiting for it.
const LEAST_SYNC_NS: u64 = 50_000;
/// Kernels with less than this between them ran back to back.
const BACK_TO_BACK_NS: u64 = 50_000;

pub(super) struct Walker<'a> {
    scene: &'a Scene<'a>,
    order: &'a Order,
    frame: FrameNo,
    /// The frame's, by end.
    jobs: &'a [JobId],
    floor: Time,
    cursor: Time,
    /// The latest first.
    steps: &'a mut Vec<Part>,
}

/// How a frame came to a job.
struct Arrival {
    /// When its wait began.
    time: Time,
    from: Option<JobId>,
    said: Option<Ready>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        scene: &'a Scene,
        order: &'a Order,
        frame: FrameNo,
        steps: &'a mut Vec<Part>,
    ) -> Self {
        let (outline, jobs) = (&scene.frames[frame], scene.jobs_of.of(frame));
        Self { scene, order, frame, jobs, floor: outline.begin, cursor: outline.end, steps }
    }

    /// The whole frame. `pending` is a job like the one that a dropped frame was waiting for.
    pub(super) fn walk_frame(mut self, pending: Option<JobId>) {
        let (scene, end, first) = (self.scene, self.cursor, self.steps.len());
        let begun = self.jobs.iter().copied().filter(|&job| {
            let job = &scene[job];
            // Device work that outlives the frame did not hold it up.
            job.start <= end && (job.end <= end || job.launch.is_none())
        });
        let last = begun.min_by_key(|&job| (scene[job].end.0.abs_diff(end.0), scene[job].start));
        let ended = last.map_or(self.floor, |job| scene[job].end);
        if let Some(like) = pending {
            let wait = Part::new(Kind::Gap, Some(scene[like].stage), None);
            self.wait(ended, last, &scene[like], wait);
        }
        self.step_to(ended, Part::new(Kind::Gap, None, None));
        last.into_iter().for_each(|job| self.walk(job, |_| false));
        turns::carve(scene, self.frame, end, self.steps, first);
    }

    /// Up to the end of `job`, and back as far as one that `is_known`.
    pub(super) fn walk_job(mut self, job: JobId, is_known: impl Fn(JobId) -> bool) {
        let (end, first) = (self.scene[job].end, self.steps.len());
        self.cursor = end;
        self.walk(job, is_known);
        turns::carve(self.scene, self.frame, end, self.steps, first);
    }

    fn walk(&mut self, mut job: JobId, is_known: impl Fn(JobId) -> bool) {
        // The jobs that are waiting for the present one, and moves that have not moved the cursor.
        let (mut hosts, mut idle_moves) = (Vec::new(), 0);
        while self.cursor > self.floor && idle_moves <= self.jobs.len() {
            if is_known(job) {
                return;
            }
            let before = self.cursor;
            if let Some(awaited) = self.walk_inside(job) {
                hosts.push(std::mem::replace(&mut job, awaited));
            } else {
                hosts.pop_if(|host| {
                    self.scene[job].launch.is_none()
                        && self.scene[job].end <= self.scene[*host].start
                });
                let Some(previous) = self.walk_wait(job, hosts.last().copied()) else { break };
                hosts.pop_if(|host| *host == previous);
                job = previous;
            }
            idle_moves = if self.cursor < before { 0 } else { idle_moves + 1 };
        }
        self.step_to(self.floor, Part::new(Kind::Gap, Some(self.scene[job].stage), Some(job)));
    }

    #[inline]
    fn step_to(&mut self, time: Time, part: Part) {
        let ns = self.cursor.ns_since(time.max(self.floor));
        if ns > 0 {
            self.cursor = time.max(self.floor);
            self.steps.push(Part { ns, ..part });
        }
    }

    fn segments(&self, job: &Job) -> &'a [Segment] {
        if !matches!(job.form, Form::Nested | Form::Layer) {
            return &[];
        }
        let rest = &self.scene.lanes[job.track.index()].segments[job.first as usize..];
        &rest[..gallop(rest, |segment| segment.start < job.end.min(self.cursor))]
    }

    /// Goes back to the job's start, or to the end of a job that it was waiting for.
    fn walk_inside(&mut self, id: JobId) -> Option<JobId> {
        let job = &self.scene[id];
        let (segments, awaited) = (self.segments(job), self.awaited(id));
        let stop = awaited.map_or(job.start, |awaited| self.scene[awaited].end);
        let own = Part { name: Some(job.name), ..Part::new(Kind::Run, Some(job.stage), Some(id)) };
        for segment in segments.iter().rev().take_while(|segment| segment.end > stop) {
            self.step_to(segment.end, own);
            let part = if segment.frame == Some(job.frame) || segment.frame == Some(self.frame) {
                Part { name: Some(segment.name), stage: Some(segment.stage), ..own }
            } else {
                self.intruder(job, segment)
                    .map_or(own, |holder| wait::held(holder, 0, Part { name: None, ..own }))
            };
            self.step_to(segment.start.max(stop), part);
        }
        self.step_to(stop, own);
        awaited
    }

    /// Another frame's stage that ran wholly inside `job`, on its thread.
    fn intruder(&self, job: &Job, segment: &Segment) -> Option<Holder> {
        let stints = &self.scene.lanes[job.track.index()].stints;
        let holder = stints.get(stints.partition_point(|stint| stint.end <= segment.start))?.holder;
        let Holder::Job(other) = holder else { return None };
        (self.scene[other].start > job.start && self.scene[other].end < job.end).then_some(holder)
    }

    /// The last job before the cursor that `id` set going elsewhere, and then waited for.
    fn awaited(&self, id: JobId) -> Option<JobId> {
        let (scene, host) = (self.scene, &self.scene[id]);
        if host.form == Form::Free && scene.tables[host.track].thread.is_none() {
            return None;
        }
        let ended = &self.jobs[..self.jobs.partition_point(|&job| scene[job].end <= self.cursor)];
        let within = ended.iter().rev().take_while(|&&job| scene[job].end > host.start);
        within.copied().find(|&other| {
            let job = &scene[other];
            (job.track != host.track || host.form == Form::Overlay)
                && other != id
                && job.form != Form::Overlay
                && ((host.start..job.end).contains(&job.start) || is_launched_before(job, host))
                && self.waits_for(host, job)
        })
    }

    fn waits_for(&self, host: &Job, job: &Job) -> bool {
        let (tail_ns, frame) = (self.cursor.ns_since(job.end), &self.scene.frames[self.frame]);
        let was_blocked = host.usage.is_some_and(|usage| {
            let off_ns = host.duration_ns().saturating_sub(usage.cpu_ns);
            usage.blocks > 0
                && off_ns >= job.duration_ns() / 2
                && tail_ns <= usage.cpu_ns.saturating_add(job.duration_ns() / 4)
        });
        let is_reported_back = job.launch.is_some_and(|(track, time)| {
            track == host.track && (job.end..=host.end).contains(&time)
        });
        if was_blocked || is_reported_back || host.form == Form::Overlay || job.form == Form::Layer
        {
            return true;
        }
        if self.scene.tables[job.track].thread.is_some() {
            let wraps_frame = host.start <= frame.begin && host.end >= frame.end;
            let tables = self.scene.tables;
            let is_remote = tables[job.track].domain != tables[host.track].domain;
            let awaits = tables.hosts.contains_key(&host.track);
            return (wraps_frame || is_remote || awaits) && tail_ns <= host.duration_ns() / 4;
        }
        // A call that waits for a device has gone on for a while when the kernel ends, and then returns.
        let segments = self.segments(host);
        let call = segments.get(segments.partition_point(|segment| segment.end < job.end));
        let (start, end) = call.map_or((host.start, host.end), |call| (call.start, call.end));
        job.end.ns_since(start)
            >= LEAST_SYNC_NS.max(end.min(self.cursor).ns_since(job.end).saturating_mul(4))
    }

    /// Goes back through the wait before `id`, and returns the job before that.
    fn walk_wait(&mut self, id: JobId, host: Option<JobId>) -> Option<JobId> {
        let (scene, job) = (self.scene, &self.scene[id]);
        let Arrival { time, from, said } = self.arrival(id, host);
        let gap = Part::new(Kind::Gap, Some(job.stage), Some(id));
        let wait =
            Part { is_recorded: said.is_some(), resource: said.and_then(|it| it.resource), ..gap };
        if let Some((ready, mate)) = self.last_mate(id).filter(|&(ready, _)| ready > time) {
            self.wait(ready, from, job, wait);
            let ahead = Some(Ahead { job: mate, count: 1, how: Behind::Batch });
            self.step_to(time, Part { kind: Kind::Queue, ahead, ..wait });
        }
        self.wait(time, from, job, wait);
        self.step_to(from.map_or(self.floor, |from| scene[from].end), gap);
        from
    }

    /// Goes back to `from`, through the wait between `previous` and `job`.
    fn wait(&mut self, from: Time, previous: Option<JobId>, job: &Job, wait: Part) {
        let (scene, from, to) = (self.scene, from.max(self.floor), self.cursor);
        let lane = &scene.lanes[job.track.index()];
        let left = previous.map(|it| &scene[it]).filter(|it| it.track == job.track);
        let holder = wait.resource.or(left.map(|it| it.stage));
        if from >= to || job.form == Form::Overlay {
            self.step_to(from, wait);
        } else {
            let holder = holder.filter(|_| wait::is_hold(scene, lane, from, to));
            // Time for which a frame is held back is no fault of the frames that go by.
            let own = |part: Part| match part.kind {
                _ if holder.is_none() => part,
                Kind::Gap => Part { name: holder, ns: part.ns, ..wait },
                _ => Part { passed_ns: 0, ..part },
            };
            let steps = &mut *self.steps;
            wait::cut(lane, from, to, wait, |part| steps.extend((part.ns > 0).then(|| own(part))));
            self.cursor = from;
        }
    }

    /// When the last frame of a batch was ready, and its job before.
    fn last_mate(&self, id: JobId) -> Option<(Time, JobId)> {
        let (scene, job) = (self.scene, &self.scene[id]);
        let mates = scene.served(job).filter(|&mate| !job.mates.is_empty() && mate != self.frame);
        let before = |mate| {
            scene
                .jobs_of
                .of(mate)
                .iter()
                .copied()
                .rfind(|&it| it != id && scene[it].end <= job.start)
        };
        mates.filter_map(before).map(|it| (scene[it].end, it)).max()
    }

    fn arrival(&self, id: JobId, host: Option<JobId>) -> Arrival {
        let (scene, job) = (self.scene, &self.scene[id]);
        let readies = scene.readies.of(self.frame);
        let said = readies[..readies.partition_point(|it| it.time <= job.start)]
            .iter()
            .rev()
            .take(CANDIDATES)
            .find(|it| it.stage == job.name)
            .copied();
        let previous = self.previous(id, said.map_or(job.start, |it| it.time), said.is_some());
        let previous = previous.filter(|&it| {
            host.is_none_or(|host| {
                let is_within = scene[it].start >= scene[host].start && it != host;
                is_within || is_launched_before(&scene[it], &scene[host])
            })
        });
        let ended = previous.map_or(self.floor, |it| scene[it].end.min(job.start));

        let launcher = job.launch.and_then(|(track, time)| {
            let covers = |it: &Job| {
                it.track == track && (it.start..=it.end).contains(&time) && it.start <= job.start
            };
            let after = self.jobs.partition_point(|&it| scene[it].end < time);
            let mut later =
                self.jobs[after..].iter().copied().filter(|&it| scene[it].launch.is_none());
            host.filter(|&it| covers(&scene[it])).or_else(|| later.find(|&it| covers(&scene[it])))
        });
        let follows_on_device = previous.is_some_and(|it| scene[it].track == job.track);
        match (
            job.launch.map(|(_, time)| time).filter(|&time| time <= job.start),
            host.or(launcher),
        ) {
            (Some(launch), _) if follows_on_device && ended > launch => {
                Arrival { time: ended, from: previous, said }
            }
            (Some(launch), from @ Some(_)) => {
                Arrival { time: launch, from: launcher.or(from), said }
            }
            (Some(launch), None) => Arrival { time: launch.max(ended), from: previous, said },
            (None, Some(host))
                if previous.is_none() || matches!(job.form, Form::Free | Form::Layer) =>
            {
                Arrival {
                    time: self.busy_since(job, scene[host].start.max(ended)),
                    from: Some(host),
                    said,
                }
            }
            // What was said for an earlier visit to the same stage does not count.
            (None, _) => {
                let started =
                    &self.jobs[..self.jobs.partition_point(|&it| scene[it].end <= job.start)];
                let earlier = said.is_some()
                    && started.iter().rev().take(CANDIDATES).any(|&it| {
                        let it = &scene[it];
                        it.name == job.name
                            && it.start < job.start
                            && said.is_some_and(|said| it.start >= said.time)
                    });
                match said.filter(|_| !earlier) {
                    Some(ready) => Arrival { time: ready.time, from: previous, said },
                    None if earlier => {
                        let from = self.previous(id, job.start, false);
                        Arrival {
                            time: from.map_or(self.floor, |it| scene[it].end),
                            from,
                            said: None,
                        }
                    }
                    None => Arrival { time: ended, from: previous, said: None },
                }
            }
        }
    }

    /// The job that `id` waited for, which ended at about `time`.
    fn previous(&self, id: JobId, time: Time, is_said: bool) -> Option<JobId> {
        let (scene, job) = (self.scene, &self.scene[id]);
        let run = scene.frames[self.frame].id.run;
        let is_earlier = |it: JobId| (scene[it].start, it) < (job.start, id);
        let may_lead = |it: JobId| is_earlier(it) && self.order.may_wait_for(run, &scene[it], job);
        let (ended, running) =
            self.jobs.split_at(self.jobs.partition_point(|&it| scene[it].end <= time));
        let ended = ended.iter().rev().take(CANDIDATES).copied().find(|&it| may_lead(it));
        let since = ended.map_or(self.floor, |it| scene[it].end);

        // A job that was still running handed the frame over, if that explains the time better.
        let running = running
            .iter()
            .take(CANDIDATES)
            .copied()
            .filter(|&it| is_earlier(it) && scene[it].start < time);
        let mut handing = running.filter(|&it| match is_said {
            true => {
                scene[it].launch.is_none()
                    && time.ns_since(scene[it].start) > time.ns_since(since) / 2
                    && (may_lead(it) || time.ns_since(since) > BACK_TO_BACK_NS)
            }
            false => may_lead(it) && !is_concurrent(&scene[it], time),
        });
        let unexplained_ns = || {
            let stints = &scene.lanes[job.track.index()].stints;
            let before = stints[..stints.partition_point(|stint| stint.end <= time)].last();
            time.ns_since(before.map_or(since, |stint| stint.end.max(since)))
        };
        handing.find(|&it| is_said || scene[it].end.ns_since(time) < unexplained_ns()).or(ended)
    }

    /// How far back, but not past `floor`, the job's track had been busy without a break.
    fn busy_since(&self, job: &Job, floor: Time) -> Time {
        let stints = &self.scene.lanes[job.track.index()].stints;
        let mut since = job.start;
        for stint in stints[..stints.partition_point(|it| it.start < job.start)]
            .iter()
            .rev()
            .take(CANDIDATES)
        {
            if stint.end <= floor || since.ns_since(stint.end) > BACK_TO_BACK_NS {
                break;
            }
            since = stint.start.max(floor);
        }
        since
    }
}

/// Device work that the thread set going in an earlier stage, and may wait for in `host`.
fn is_launched_before(job: &Job, host: &Job) -> bool {
    job.launch
        .is_some_and(|(track, time)| track == host.track && time < host.start && time <= job.start)
}

/// As `partition_point`, where that is likely to be near the start.
fn gallop<T>(items: &[T], holds: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while items.get(end).is_some_and(&holds) {
        end *= 2;
    }
    items[..items.len().min(end)].partition_point(holds)
}
