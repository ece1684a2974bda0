//! Follows queue parts to the frames ahead, until something itself took too long.
//!
//! Each job that others waited behind gets one ledger of why it ended late, and those behind it
//! inherit from that. So a backlog costs one walk a frame, however far back it started.

use rustc_hash::FxHashMap;

use super::ledger::{Class, Extent, Ledger, Origin, Origins};
use super::load::Loads;
use super::order::Order;
use super::origins::{
    NOISE, is_delay, is_notable, occasional, occasional_job, origin, slow_stage, stall,
};
use super::part::{Behind, Kind, Part};
use super::parts::Scratch;
use super::sampling::{self, Delay};
use super::scene::{JobId, Scene};
use super::typical::Typical;
use crate::analyse::FrameNo;

/// On a track with no time to spare, this much of an old delay becomes overload at each frame: the
/// delay is still there only because nothing is ever caught up.
const FADE: f32 = 0.25;
const MOST_BESIDE: usize = 32;
/// The scene has at least this many of the frames before a late one.
const MOST_AHEAD: usize = 16;

#[derive(Clone, Copy)]
enum Memo {
    Unknown,
    /// Waiting for those ahead of it. Times that contradict each other can make that a cycle.
    Begun,
    Known(u32),
}

pub(super) struct Blame<'a> {
    pub(super) scene: &'a Scene<'a>,
    order: &'a Order,
    typical: &'a [Typical],
    pub(super) loads: &'a Loads,
    origins: Origins,
    memos: Vec<Memo>,
    ledgers: Vec<Ledger>,
    /// For the jobs that sampling made end later.
    delays: FxHashMap<JobId, Delay>,
    has_sampled: bool,
    scratch: Scratch,
}

impl<'a> Blame<'a> {
    pub(super) fn new(
        scene: &'a Scene,
        order: &'a Order,
        typical: &'a [Typical],
        loads: &'a Loads,
    ) -> Self {
        let memos = vec![Memo::Unknown; scene.jobs.len()];
        let (origins, scratch) = (Origins::default(), Scratch::default());
        let (ledgers, delays) = Default::default();
        let has_sampled = scene.jobs.iter().any(|job| job.is_sampled);
        Self { scene, order, typical, loads, origins, memos, ledgers, delays, has_sampled, scratch }
    }

    /// How much later sampling made `parts` end. It follows [`Blame::cause`] of the same.
    pub(super) fn delay(&self, parts: &[Part]) -> Option<Delay> {
        let of_job = |job| self.delays.get(&job).copied();
        self.has_sampled.then(|| sampling::delay(self.scene, parts, of_job))?
    }

    /// The largest cause of the excess in `parts`, and its share. The frame is `over_ns` late, and
    /// if it is, the cause is not sampling.
    pub(super) fn cause(
        &mut self,
        frame: FrameNo,
        parts: &[Part],
        over_ns: u64,
    ) -> Option<(Origin, f32)> {
        self.needs(frame, parts).collect::<Vec<_>>().into_iter().for_each(|job| self.settle(job));
        let ledger = self.account(frame, parts, true);
        let is_fair = |it: &Origin| over_ns == 0 || it.class.kind != Kind::Sampling;
        let most = ledger.largest(&self.origins, is_fair)?;
        let typical = &self.typical[self.scene.frames[frame].id.run.index()];
        let extra = occasional(frame, parts, typical).filter(|it| (1..=it.ns).contains(&over_ns));
        // Beside a long stage, a short one's jitter is noise unless it doubles that one.
        let noise = if most.0.ns / 2 >= most.0.typical_ns { NOISE * NOISE } else { NOISE };
        let has_cause = |extra: &Origin| {
            (is_notable(&most.0) || most.0.class.kind == Kind::Overload)
                && most.1 >= (over_ns / 2).max(extra.ns / noise) as f32
        };
        if let Some(extra) = extra.filter(|it| !has_cause(it)) {
            return Some((extra, extra.ns as f32));
        }
        // Frames that come in bursts, or early for a batch, always wait. That is not why one is late, if
        // it would have been on time but for some delay. A delay's share shrinks with the burst's, so
        // half will do.
        let is_burst = matches!(most.0.extent, Extent::Batch | Extent::Occasional)
            || most.0.class.kind == Kind::Overload
                && most.0.job.is_some_and(|job| !self.loads.at(job).is_too_much());
        if !is_burst || over_ns == 0 {
            return Some(most);
        }
        let own = ledger.largest(&self.origins, is_delay).filter(|it| it.1 >= over_ns as f32 / 2.0);
        let delays = own.into_iter().chain(self.carried(parts, over_ns));
        delays.max_by(|a, b| a.1.total_cmp(&b.1)).or(Some(most))
    }

    /// The largest delay that came down the queue in `parts`, if it is at least `least_ns`. No frame
    /// passes on more than it waited. Its ledger lacks that where it still waited less than is usual.
    fn carried(&mut self, parts: &[Part], least_ns: u64) -> Option<(Origin, f32)> {
        let (mut ahead, mut room_ns, mut best) = (last_ahead(parts), f32::MAX, None);
        for _ in 0..MOST_AHEAD {
            let Some((job, waited_ns)) = ahead else { break };
            let to_beat_ns = best.map_or(least_ns as f32, |(_, ns)| ns);
            room_ns = room_ns.min(waited_ns as f32);
            if room_ns <= to_beat_ns {
                break;
            }
            self.settle(job);
            let found = self.ledger(job).largest(&self.origins, is_delay);
            best =
                found.filter(|it| it.1 > to_beat_ns).map(|(it, ns)| (it, ns.min(room_ns))).or(best);
            let (scene, frame) = (self.scene, self.scene[job].frame);
            self.scratch.walker(scene, self.order, frame).walk_job(job, |_| false);
            let typical = &self.typical[scene.frames[frame].id.run.index()];
            ahead = last_ahead(self.scratch.parts(scene, typical));
        }
        best
    }

    /// The largest cause of `job` ending late, and its share.
    pub(super) fn cause_of_job(&mut self, job: JobId) -> Option<(Origin, f32)> {
        self.settle(job);
        self.ledger(job).largest(&self.origins, |_| true)
    }

    /// The jobs whose ledgers go into that for `parts`.
    fn needs(&self, frame: FrameNo, parts: &[Part]) -> impl Iterator<Item = JobId> {
        // Sampling may have lengthened a wait that is no longer than usual.
        let counts = |part: &&Part| part.excess_ns() > 0 || self.has_sampled;
        let ahead = parts.iter().filter(counts).filter_map(|part| Some(part.ahead?.job));
        ahead.flat_map(move |job| self.beside(frame, job).chain([job]))
    }

    /// Where several tracks serve the stage of `job`: the others' jobs, for the frames just before
    /// `frame`. A worker that is held up leaves the others more to do.
    fn beside(&self, frame: FrameNo, job: JobId) -> impl Iterator<Item = JobId> {
        let (scene, loads, own) = (self.scene, self.loads, &self.scene[job]);
        let reach = Some(loads.workers(own.stage).len())
            .filter(|&workers| workers > 1)
            .map_or(0, |workers| (4 * workers).min(MOST_BESIDE));
        let earlier = (0..frame.0).rev().take(reach).map(FrameNo);
        let jobs = earlier
            .filter(move |&it| scene.frames[it].id.run == scene.frames[frame].id.run)
            .flat_map(|it| scene.jobs_of.of(it).iter().take(MOST_BESIDE));
        let is_other_worker = move |track| {
            track != own.track && loads.workers(own.stage).binary_search(&track).is_ok()
        };
        jobs.copied().filter(move |&it| is_other_worker(scene[it].track))
    }

    fn ledger(&self, job: JobId) -> Ledger {
        match self.memos[job.index()] {
            Memo::Known(at) => self.ledgers[at as usize],
            _ => Ledger::default(),
        }
    }

    /// Works out the ledger of `job`, after those that it needs. The chain may be a million long.
    fn settle(&mut self, job: JobId) {
        if matches!(self.memos[job.index()], Memo::Known(_)) {
            return;
        }
        let (mut stack, mut scratch) = (vec![job], std::mem::take(&mut self.scratch));
        while let Some(&job) = stack.last() {
            if matches!(self.memos[job.index()], Memo::Known(_)) {
                stack.pop();
                continue;
            }
            self.memos[job.index()] = Memo::Begun;
            let frame = self.scene[job].frame;
            scratch.walker(self.scene, self.order, frame).walk_job(job, |_| false);
            let parts =
                scratch.parts(self.scene, &self.typical[self.scene.frames[frame].id.run.index()]);
            let depth = stack.len();
            let ahead = self.needs(frame, parts);
            stack.extend(ahead.filter(|job| matches!(self.memos[job.index()], Memo::Unknown)));
            if stack.len() == depth {
                let ledger = self.account(frame, parts, false);
                self.memos[job.index()] = Memo::Known(self.ledgers.len() as u32);
                self.ledgers.push(ledger);
                self.delay(parts).map(|delay| self.delays.insert(job, delay));
            }
        }
        self.scratch = scratch;
    }

    /// With `is_subject`, even ordinary noise counts, since something must have made the frame late.
    fn account(&mut self, frame: FrameNo, parts: &[Part], is_subject: bool) -> Ledger {
        let (mut ledger, scene) = (Ledger::default(), self.scene);
        let knows_waits = is_subject || scene.is_whole(frame);
        let mut last_stage = None;
        let mut sampled = self.has_sampled.then(|| sampling::origin(scene, parts)).flatten();
        for (at, part) in parts.iter().enumerate() {
            let origin = match part.kind {
                _ if sampling::is_sampled(scene, part) => sampled.take(),
                Kind::Run if last_stage.replace(part.stage) == Some(part.stage) => None,
                Kind::Run => slow_stage(scene, frame, &parts[at..]),
                Kind::Queue => {
                    self.inherit(&mut ledger, frame, part);
                    None
                }
                Kind::Gap if !knows_waits => None,
                Kind::Gap => Some(stall(scene, frame, part)),
                _ => Some(origin(frame, part)),
            };
            if let Some(origin) =
                origin.filter(|it| is_notable(it) || is_subject && it.ns > it.typical_ns)
            {
                ledger.charge(origin, (origin.ns - origin.typical_ns) as f32, &mut self.origins);
            }
        }
        ledger
    }

    /// A wait goes to what made the frame ahead late, as far as that was late. The rest goes to what
    /// had moved this frame out of its usual turn, then to what held up another worker, and what is
    /// left to the track being too slow.
    fn inherit(&mut self, ledger: &mut Ledger, frame: FrameNo, part: &Part) {
        let Some(ahead) = part.ahead.filter(|_| part.excess_ns() > 0) else { return };
        let rest = match ahead.how {
            Behind::Batch => {
                let gap =
                    origin(frame, &Part { kind: Kind::Gap, ahead: None, passed_ns: 0, ..*part });
                Origin {
                    class: Class { is_batch: true, ..gap.class },
                    extent: Extent::Batch,
                    ..gap
                }
            }
            _ => occasional_job(self.scene, ahead.job, self.typical)
                .filter(|_| !self.loads.at(ahead.job).is_too_much())
                .unwrap_or_else(|| self.overload(ahead.job)),
        };
        // Frames that queued for a quicker stage would have queued for this one anyway.
        let is_quicker =
            |it: &Origin| it.class.kind == Kind::Overload && it.typical_ns < rest.typical_ns;
        let lasting = if self.loads.at(ahead.job).has_no_slack() { 1.0 - FADE } else { 1.0 };
        let beside = self.beside(frame, ahead.job).map(|job| self.ledger(job));
        let beside = beside.max_by(|a, b| a.total_ns().total_cmp(&b.total_ns()));
        let (mut left_ns, mut rest_ns) = (part.excess_ns() as f32, 0.0);
        for source in [self.ledger(ahead.job), *ledger].into_iter().chain(beside) {
            let ns = left_ns.min(source.total_ns());
            rest_ns += ledger.inherit(&source, ns * lasting, &self.origins, is_quicker)
                + ns * (1.0 - lasting);
            left_ns -= ns;
        }
        ledger.charge(rest, left_ns + rest_ns, &mut self.origins);
    }

    pub(super) fn overload(&self, id: JobId) -> Origin {
        let job = &self.scene[id];
        let stage = self.loads.heaviest_stage(job.track).or(Some(job.stage));
        let typical = &self.typical[self.scene.frames[job.frame].id.run.index()];
        Origin {
            class: Class { kind: Kind::Overload, name: stage, stage, state: None, is_batch: false },
            frame: job.frame,
            job: Some(id),
            ns: job.duration_ns(),
            typical_ns: typical.service_ns(job.name).unwrap_or(0),
            extent: Extent::Whole,
        }
    }
}

/// The job just ahead in the longest queue, and the wait there.
fn last_ahead(parts: &[Part]) -> Option<(JobId, u64)> {
    let queues = || parts.iter().filter(|part| part.ahead.is_some());
    let stage = queues().max_by_key(|part| part.ns)?.stage;
    let mut same = queues().filter(|part| part.stage == stage);
    let waited_ns = same.clone().map(Part::blamed_ns).sum();
    Some((same.next_back()?.ahead?.job, waited_ns))
}
