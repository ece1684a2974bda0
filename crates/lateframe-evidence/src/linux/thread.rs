//! Decides when to look at one thread, and which of its samples to keep.
//!
//! A stage that is long enough is sampled all along, since its fault may be over before it is overdue.
//! Those samples are kept if it turns out slow, or was picked beforehand as one to compare with.

use lateframe_core::format::Activity;

use super::budget::Budget;
use super::clock_reader::{ClockReader, Request};
use super::event_loop::EventLoop;
use super::follow::{Clock, Step, Stream};
use super::frames::Lateness;
use super::holder::Verdict;
use super::look::{Look, Looker, Surroundings};
use super::sample::{Finding, Outbox, Sample};
use super::usual::Usual;
use super::wake_up::WakeUps;

pub(super) const TICK_NS: u64 = 2_000_000;
/// A stage that usually takes this long is sampled all along, at most this many times.
const LONG_NS: u64 = 4_000_000;
const MOST_LOOKS: u64 = 200;
/// One that is overdue is looked at again after this part of the time for which it has been.
const OVERDUE_PART: u64 = 64;
pub(super) const CROWD: usize = 3;
const CROWD_THINNING: u64 = 4;
/// A sample stands for at most this many intervals, unless the thread is known not to have moved.
const MOST_INTERVALS: u64 = 5;
/// Stages to compare with are sampled for this long in a row. Each sample puts off the next such time,
/// by less for the first ones.
const ROUTINE_NS: u64 = 20_000_000;
const FIRST_ROUTINE: u64 = 400;
const ROUTINE_PAUSE_NS: [u64; 2] = [12_000_000, 200_000_000];
/// Samples that are sure to be kept are written after this long. If a holder is still sought, they
/// are written after the third time. From the second on, whenever the wait has doubled, this many hundredths
/// of it go first: enough to show a deadlock, while the rest can still name the holder.
const FLUSH_NS: [u64; 3] = [250_000_000, 400_000_000, 5_000_000_000];
const EARLY_SHARE: u64 = 60;

/// How things stand beyond this thread.
#[derive(Clone, Copy)]
pub(super) struct Concern {
    pub(super) lateness: Lateness,
    pub(super) has_overdue_stage: bool,
    /// Over `CROWD` threads that serve frames are in no stage.
    pub(super) is_crowded: bool,
}

struct Pending {
    look: Look,
    is_kept: bool,
    /// The start of the outermost stage.
    stage: Option<u64>,
}

#[derive(Default)]
pub(super) struct Thread {
    looker: Looker,
    event_loop: EventLoop,
    wake_ups: WakeUps,
    pub(super) is_overdue: bool,
    /// The start of the outermost stage at the last tick, and whether that is one to compare with.
    stage: Option<u64>,
    is_routine: bool,
    routine_until_ns: u64,
    next_routine_ns: u64,
    routine_looks: u64,
    looked_ns: u64,
    clock_read_ns: u64,
    pending: Vec<Pending>,
    /// When the wait whose holder is sought began, and how long it had lasted when some of it was last written.
    long_wait: Option<(u64, u64)>,
}

impl Thread {
    pub(super) fn tick(
        &mut self,
        stream: &Stream,
        around: &mut Surroundings,
        (concern, budget): (Concern, &Budget),
        outbox: &Outbox,
    ) {
        let (clock, follower): (&Clock, _) = (around.clock, around.follower);
        let (now_ns, stage) = (clock.now_ns, stream.stages().next());
        let overdue = stream.steps().filter_map(|(step, start)| {
            follower.usual.get(&step)?.overdue_ns(now_ns.saturating_sub(clock.ns(start)))
        });
        let usual = stage.and_then(|it| follower.usual.get(&Step::Stage(it.name)));
        let (overdue_ns, median_ns) = (overdue.max(), usual.and_then(Usual::median_ns));
        let may_read =
            budget.has_spare() || !concern.is_crowded && budget.thinning(false).is_some();
        if let Some(sample) = self.wake_ups.tick(stream, around, may_read) {
            self.add_wait_for_core(sample);
        }
        if self.stage != stage.map(|it| it.start) {
            self.mark_slow(Some(stream.last_slow));
            self.stage = stage.map(|it| it.start);
            if stage.is_some()
                && now_ns >= self.next_routine_ns.max(self.routine_until_ns)
                && budget.has_spare()
            {
                (self.routine_until_ns, self.next_routine_ns) =
                    (now_ns + ROUTINE_NS, now_ns + ROUTINE_NS);
            }
            self.is_routine = stage.is_some() && now_ns < self.routine_until_ns;
        }

        self.is_overdue = overdue_ns.is_some();
        // Most of a pool's threads that are in no stage are idle.
        let is_in_crowd = stage.is_none() && concern.is_crowded && !self.is_overdue;
        let is_long = stage.is_some() && median_ns.is_none_or(|ns| ns >= LONG_NS);
        // A long stage that has never let the loop idle is doing its ordinary work.
        let is_at_work =
            stage.is_some_and(|it| is_long && self.event_loop.idle_ns < clock.ns(it.start));
        let is_blocked = self.event_loop.is_blocked(stream, around) && !is_at_work;
        let behind_ns = stream.beat.behind_ns(now_ns).filter(|_| stage.is_none());
        let is_wanted = self.is_overdue
            || behind_ns.is_some()
            || is_blocked
            || concern.lateness
                >= if stage.is_some() { Lateness::PastDeadline } else { Lateness::Overdue }
                && !(is_in_crowd && concern.has_overdue_stage);
        let age_ns = stage.map_or(0, |it| now_ns.saturating_sub(clock.ns(it.start)));
        let thinning = budget.thinning(self.is_overdue || is_blocked);
        let interval_ns = (TICK_NS
            * thinning.unwrap_or(1).max(if is_in_crowd { CROWD_THINNING } else { 1 }))
        .max(median_ns.unwrap_or(age_ns) / MOST_LOOKS)
        .max(overdue_ns.or(behind_ns).unwrap_or(0) / OVERDUE_PART);
        let is_due = now_ns + TICK_NS / 2 >= self.looked_ns + interval_ns;
        let may_look = thinning.is_some()
            && (is_wanted || is_long && budget.follows_a_late_frame())
            || (is_long || self.is_routine) && budget.has_spare();
        let since_ns = self.looked_ns.max(
            now_ns - age_ns * u64::from(stage.is_some()) - TICK_NS * u64::from(stage.is_none()),
        );
        // Between frames, a look stands for all the time since the last one in the same hole.
        let is_same_hole = behind_ns.is_some_and(|ns| self.looked_ns >= now_ns - ns);
        let since_ns = if is_same_hole { self.looked_ns } else { since_ns };
        let times = (may_look && is_due).then_some((since_ns, MOST_INTERVALS * interval_ns));
        // Its stack is wanted at the next look too.
        (may_look && (stage.is_some() || self.looker.was_runnable()))
            .then(|| around.want_copies(stream.thread, is_wanted));

        let (looks, verdict) =
            self.looker.look(stream.thread, around, times, is_wanted && !is_in_crowd);
        verdict.as_ref().inspect(|verdict| self.resolve(verdict));
        self.long_wait.take_if(|_| verdict.is_some() || !self.looker.seeks_holder());
        if times.is_some() {
            self.looked_ns = now_ns;
            self.routine_looks += u64::from(self.is_routine);
            self.next_routine_ns += u64::from(self.is_routine)
                * ROUTINE_PAUSE_NS[usize::from(self.routine_looks > FIRST_ROUTINE)];
        }
        let name = stream
            .stages()
            .next_back()
            .filter(|_| !looks.is_empty())
            .and_then(|it| around.pool.name(it.name));
        for mut look in looks {
            (look.sample.stage, look.sample.is_routine) =
                (name.unwrap_or_default().into(), self.is_routine);
            let is_kept = is_wanted || self.is_routine || median_ns.is_none();
            self.pending.push(Pending { look, is_kept, stage: self.stage });
        }
        overdue_ns.inspect(|_| self.mark_slow(self.stage));
        // A stage that has grown slower bit by bit is never overdue, though its frames are late.
        let own = self.pending.iter_mut().filter(|it| is_wanted && it.stage == self.stage);
        own.for_each(|it| it.is_kept = true);

        self.flush_settled(now_ns, outbox);
    }

    /// Has the clock of its core read, if it is in a stage and that is due.
    pub(super) fn ask_for_clock(
        &mut self,
        stream: &Stream,
        around: &mut Surroundings,
        reader: &mut ClockReader,
    ) -> Option<()> {
        let (at_ns, stage) = (around.clock.now_ns, stream.stages().next_back()?);
        let on_time_ns = reader.schedule.due(at_ns - self.clock_read_ns, self.is_overdue)?;
        self.clock_read_ns = at_ns;
        reader.ask(Request {
            at_ns,
            on_time_ns,
            recorder: around.pool.id(),
            thread: stream.thread,
            stage: around.pool.name(stage.name).unwrap_or_default().into(),
            outer_ids: (around.process.pid, around.process.outer_id(stream.thread)?),
        });
        Some(())
    }

    /// Writes the samples that nothing can change any more, and those that a live view is waiting for.
    fn flush_settled(&mut self, now_ns: u64, outbox: &Outbox) {
        let Some(first) = self.pending.first() else { return };
        let is_old = |at: usize| now_ns > first.look.sample.at_ns + FLUSH_NS[at];
        let stage = self.stage.filter(|_| first.stage != self.stage);
        let ready = match first.stage != self.stage || is_old(0) && first.is_kept {
            true => self.pending.partition_point(|it| stage.is_none() || it.stage != stage),
            false => 0,
        };
        if !self.looker.seeks_holder() {
            return self.flush(ready, outbox);
        }
        // Only the samples of the present wait lack their holder.
        let settled = self.pending.iter().take_while(|it| it.look.peers.is_none()).count();
        if is_old(2) {
            self.finish(outbox);
        } else if settled > 0 {
            self.flush(ready.min(settled), outbox);
        } else if first.is_kept && !self.looker.may_time_out() {
            let (since_ns, told_ns) =
                self.long_wait.get_or_insert((first.look.sample.at_ns, FLUSH_NS[1] / 2));
            let (since_ns, age_ns) = (*since_ns, now_ns.saturating_sub(*since_ns));
            if age_ns >= 2 * *told_ns {
                *told_ns = age_ns;
                let until_ns = since_ns + age_ns / 100 * EARLY_SHARE;
                let early = self.pending.partition_point(|it| it.look.sample.at_ns <= until_ns);
                self.pending[..early].iter_mut().for_each(|it| it.look.blame_any_gil_holder());
                self.flush(early, outbox);
            }
        }
    }

    /// Writes all that it has, with what is known so far of a holder.
    pub(super) fn finish(&mut self, outbox: &Outbox) {
        self.resolve(&self.looker.owner().map_or(Verdict::Unknown, Verdict::Holder));
        self.flush(self.pending.len(), outbox);
    }

    /// It replaces the looks of that time, which take a runnable thread to be running, unless they saw a rival.
    fn add_wait_for_core(&mut self, sample: Sample) {
        let overlaps = |it: &Pending| {
            let own = &it.look.sample;
            own.at_ns > sample.at_ns - sample.ns && own.at_ns - own.ns < sample.at_ns
        };
        if self.pending.iter().all(|it| !overlaps(it) || it.look.sample.other.thread.is_empty()) {
            self.pending.retain(|it| !overlaps(it));
            let place = self.pending.partition_point(|it| it.look.sample.at_ns < sample.at_ns);
            let look = Look { sample, peers: None };
            self.pending.insert(place, Pending { look, is_kept: true, stage: None });
        }
    }

    fn mark_slow(&mut self, stage: Option<u64>) {
        for pending in self.pending.iter_mut().filter(|it| it.stage == stage) {
            (pending.is_kept, pending.look.sample.is_slow) = (true, true);
        }
    }

    fn resolve(&mut self, verdict: &Verdict) {
        for Look { sample, peers } in self.pending.iter_mut().map(|it| &mut it.look) {
            match (peers.take(), verdict) {
                (Some(peers), Verdict::Holder(holder)) => sample.blame(&peers, &[*holder]),
                (Some(peers), Verdict::OneOf(threads)) => sample.blame(&peers, threads),
                (Some(_), Verdict::TimedOut) => {
                    (sample.activity, sample.call) =
                        (Activity::SLEEP, "a wait that timed out".into())
                }
                _ => {}
            }
        }
    }

    fn flush(&mut self, count: usize, outbox: &Outbox) {
        let mut samples: Vec<Sample> =
            self.pending.drain(..count).filter(|it| it.is_kept).map(|it| it.look.sample).collect();
        samples.dedup_by(|next, last| last.absorb(next));
        samples.into_iter().for_each(|sample| outbox.send(Finding::Sample(Box::new(sample))));
    }
}
