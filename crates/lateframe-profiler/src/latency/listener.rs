//! Takes frames, stages and kernels from the recorder's tap to the profilers that follow their run.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Relaxed, Release};

use lateframe::tap::{Invocation, Label, Step, Tap, run_of};
use lateframe::{Frame, now_ns};

use super::flights::{Flight, tag};
use super::slot::{Follower, NO_IDS, followers, set_range};

/// An entry is used again, so that a stage allocates only the first time.
#[derive(Default)]
struct OpenStage {
    /// Its place in the tap, while it is open.
    place: Option<usize>,
    name: String,
    hash: u64,
    start_ns: u64,
    frames: Vec<Frame>,
}

thread_local! {
    /// Those that are open come first, outermost first.
    static STAGES: RefCell<Vec<OpenStage>> = const { RefCell::new(Vec::new()) };
}

/// `None` in a thread that is exiting.
fn with_stages<R>(work: impl FnOnce(&mut Vec<OpenStage>) -> R) -> Option<R> {
    STAGES.try_with(|stages| Some(work(&mut *stages.try_borrow_mut().ok()?))).ok()?
}

pub(super) struct Listener;

impl Tap for Listener {
    fn frame(&self, frame: Frame, step: Step) {
        for follower in followers(run_of(frame)) {
            match step {
                Step::Begin(at_ns) => follower.begin(frame, at_ns.unwrap_or_else(now_ns)),
                Step::Ready(stage) => follower.ready(frame, stage),
                Step::Finish => follower.end(frame, true),
                Step::Discard => follower.end(frame, false),
            }
        }
    }

    fn begin_stage(&self, place: usize, name: Label, frames: &[Frame]) -> bool {
        if frames.iter().all(|&frame| followers(run_of(frame)).next().is_none()) {
            return false;
        }
        let begin = |stages: &mut Vec<OpenStage>| {
            let (now_ns, open) = (now_ns(), stages.partition_point(|it| it.place.is_some()));
            for (follower, frame, is_first) in measured(frames) {
                let is_inner = stages[..open].iter().any(|around| around.frames.contains(&frame));
                follower.arrive_at(name, frame, now_ns, is_first, is_inner);
            }
            stages.resize_with(stages.len().max(open + 1), OpenStage::default);
            let stage = &mut stages[open];
            (stage.place, stage.hash, stage.start_ns) = (Some(place), name.hash, now_ns);
            name.text.clone_into(&mut stage.name);
            frames.clone_into(&mut stage.frames);
        };
        with_stages(begin).is_some()
    }

    fn end_stage(&self, place: usize) {
        let now_ns = now_ns();
        with_stages(|stages| {
            let at = stages.iter().position(|stage| stage.place == Some(place))?;
            let OpenStage { ref name, hash, start_ns, ref frames, .. } = stages[at];
            for (follower, frame, is_first) in measured(frames) {
                if let Some(flight) = follower.flight(frame) {
                    flight.idle_ns.fetch_max(now_ns, Relaxed);
                    flight.stages.end(hash, now_ns);
                }
                if is_first {
                    follower.tally(|shard, _| {
                        let stage =
                            shard.stage(follower.place, Label { text: name, hash }, start_ns);
                        stage.time.add(now_ns.saturating_sub(start_ns));
                    });
                }
            }
            stages[at].place = None;
            stages[at..].rotate_left(1);
            Some(())
        });
    }

    #[inline]
    fn kernel(&self, invocation: &Invocation) {
        if invocation.frame_id.is_some() && invocation.stage.hash != 0 {
            return add_kernel(invocation);
        }
        let is_added = with_stages(|stages| {
            // What it does not say of itself comes from the innermost stage that it can be part of.
            let fits = |frame: &&Frame| {
                [0, run_of(**frame)].contains(&invocation.run)
                    && invocation.frame_id.is_none_or(|id| id == frame.id())
            };
            let mut open = stages.iter().rev().filter(|stage| stage.place.is_some());
            let (around, &frame) = open.find_map(|it| Some((it, it.frames.iter().find(fits)?)))?;
            let inherited = Label { text: &around.name, hash: around.hash };
            let stage = if invocation.stage.hash == 0 { inherited } else { invocation.stage };
            add_kernel(&Invocation {
                run: run_of(frame),
                frame_id: Some(frame.id()),
                stage,
                ..*invocation
            });
            Some(())
        });
        if is_added.flatten().is_none() {
            add_kernel(invocation);
        }
    }

    fn end_warmup(&self, run: u64) {
        let unmarked = followers(run).filter(|it| it.watch.is_marked.load(Relaxed) == 0);
        unmarked.for_each(Follower::end_warmup);
    }
}

/// Each follower of each frame that is no warm-up, and whether that is the first of the batch for
/// its profiler.
fn measured(frames: &[Frame]) -> impl Iterator<Item = (Follower, Frame, bool)> {
    let all = frames.iter().flat_map(|&frame| followers(run_of(frame)).map(move |it| (it, frame)));
    let all = all.filter(|(it, frame)| !it.is_warmup(Some(frame.id()), it.flight(*frame)));
    all.scan(0u64, |seen, (follower, frame)| {
        let bit = 1 << follower.slot_place();
        Some((follower, frame, std::mem::replace(seen, *seen | bit) & bit == 0))
    })
}

#[inline]
fn add_kernel(it: &Invocation) {
    for follower in followers(it.run) {
        let flight = it.frame_id.and_then(|id| follower.slot.flights.find(tag(it.run, id)));
        if follower.is_warmup(it.frame_id, flight) {
            continue;
        }
        if let Some(flight) = flight.filter(|flight| flight.idle_ns.load(Relaxed) < it.end_ns) {
            flight.idle_ns.store(it.end_ns, Relaxed);
            flight.stages.follow(it.end_ns);
        }
        follower.tally(|shard, options| shard.add_kernel(follower.place, it, options));
    }
}

impl Follower {
    fn flight(self, frame: Frame) -> Option<&'static Flight> {
        self.slot.flights.find(tag(run_of(frame), frame.id()))
    }

    /// For a frame that is not in flight this goes by its id, and with no frame by the count so far.
    #[inline]
    fn is_warmup(self, id: Option<u64>, flight: Option<&Flight>) -> bool {
        if let Some(flight) = flight {
            return flight.is_warmup.load(Relaxed);
        }
        let watch = self.watch;
        let (begun, frames) = (watch.begun.load(Relaxed), watch.warmup_frames.load(Relaxed));
        let [least, greatest] = watch.warmup_ids.each_ref().map(|id| id.load(Relaxed));
        match id {
            Some(id) if begun == 0 => id < frames,
            Some(id) => (least..=greatest).contains(&id),
            None => frames > 0 && begun <= frames && watch.is_marked.load(Relaxed) == 0,
        }
    }

    fn begin(self, frame: Frame, begin_ns: u64) {
        let (watch, id) = (self.watch, frame.id());
        let is_warmup = watch.begun.fetch_add(1, Relaxed) < watch.warmup_frames.load(Relaxed);
        for range in
            [Some(&watch.ids), is_warmup.then_some(&watch.warmup_ids)].into_iter().flatten()
        {
            range[0].fetch_min(id, Relaxed);
            range[1].fetch_max(id, Relaxed);
        }
        // Ids have begun again, or do not rise.
        if !is_warmup && self.is_warmup(Some(id), None) {
            set_range(&watch.warmup_ids, NO_IDS);
        }
        if let Some(flight) = self.slot.flights.insert(tag(run_of(frame), id)) {
            flight.watch.store(self.place, Relaxed);
            flight.idle_ns.store(begin_ns, Relaxed);
            flight.stages.reset(begin_ns);
            flight.ready.iter().for_each(|[_, since_ns]| since_ns.store(0, Relaxed));
            flight.has_stage.store(false, Relaxed);
            flight.is_warmup.store(is_warmup, Relaxed);
            flight.begin_ns.store(begin_ns, Release);
        }
        if !is_warmup {
            self.tally(|shard, _| shard.frames(self.place).begun += 1);
        }
    }

    fn ready(self, frame: Frame, stage: Label) {
        let places = self.flight(frame).into_iter().flat_map(|flight| &flight.ready);
        let age = |[own, since]: &&[_; 2]| {
            let load = |word| std::sync::atomic::AtomicU64::load(word, Relaxed);
            (load(own) != stage.hash, load(since))
        };
        if let Some([own, since_ns]) = places.min_by_key(age) {
            own.store(stage.hash, Relaxed);
            since_ns.store(now_ns(), Relaxed);
        }
    }

    fn arrive_at(self, name: Label, frame: Frame, now_ns: u64, is_first: bool, is_inner: bool) {
        let last_ns = is_first.then(|| self.arrive(name.hash, now_ns)).flatten();
        let flight = self.flight(frame);
        let since_ns = flight.and_then(|flight| {
            let ready = flight.ready.iter().find(|[own, _]| own.load(Relaxed) == name.hash);
            let ready_ns =
                ready.map(|[_, since_ns]| since_ns.swap(0, Relaxed)).filter(|&ns| ns > 0);
            let order = (&self.slot.order, run_of(frame));
            let since_ns = flight.stages.start(order, name.hash, ready_ns, now_ns);
            (ready_ns.is_some() || !is_inner).then_some(since_ns)
        });
        let entering = flight.filter(|flight| !flight.has_stage.swap(true, Relaxed));
        self.tally(|shard, _| {
            let stage = shard.stage(self.place, name, now_ns);
            since_ns.inspect(|&ns| stage.wait.add(now_ns.saturating_sub(ns)));
            last_ns.inspect(|&ns| stage.inter_arrival.add(now_ns.saturating_sub(ns)));
            if let Some(flight) = entering {
                let wait_ns = now_ns.saturating_sub(flight.begin_ns.load(Relaxed));
                shard.frames(self.place).push_wait.add(wait_ns);
            }
        });
    }

    fn end(self, frame: Frame, is_finished: bool) {
        let (now_ns, flight) = (now_ns(), self.flight(frame));
        let is_warmup = self.is_warmup(Some(frame.id()), flight);
        let times = flight.map(|it| [&it.begin_ns, &it.idle_ns].map(|ns| ns.load(Relaxed)));
        let has_stage = flight.is_some_and(|flight| flight.has_stage.load(Relaxed));
        flight.inspect(|it| self.slot.order.learn(run_of(frame), &it.stages));
        self.slot.flights.remove(tag(run_of(frame), frame.id()));
        let [least, greatest] = self.watch.ids.each_ref().map(|id| id.load(Relaxed));
        let is_placeless = flight.is_none() && (least..=greatest).contains(&frame.id());
        let has_begun = flight.is_some() || is_placeless && self.slot.flights.take_evicted();
        // Only where ids leave no holes is it sure to have begun, and so to have ended before.
        let has_ended =
            is_placeless && !has_begun && self.watch.begun.load(Relaxed) > greatest - least;
        if is_warmup || has_ended {
            return;
        }
        self.tally(|shard, _| {
            let frames = shard.frames(self.place);
            frames.strays += u64::from(!has_begun);
            let (times, deadline_ns) =
                (times.filter(|times| times[0] <= now_ns), self.watch.deadline_ns.load(Relaxed));
            if !is_finished {
                times.map(|[begin_ns, _]| frames.add_if_late(now_ns - begin_ns, deadline_ns));
                return frames.dropped[usize::from(has_stage)] += 1;
            }
            frames.finished += 1;
            let Some([begin_ns, idle_ns]) = times else { return frames.unmeasured += 1 };
            if !frames.add_if_late(now_ns - begin_ns, deadline_ns) {
                frames.latency.add(now_ns - begin_ns);
            }
            if has_stage {
                frames.pull_wait.add(now_ns.saturating_sub(idle_ns));
            }
        });
    }
}
