//! Decides when to read the clock of a stage's core, and reads it on a thread of its own, since a
//! sensor's driver may sleep.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{Builder, JoinHandle};

use lateframe_core::format::RecorderId;
use lateframe_pool::clock;

use super::core_clock::{CoreClock, CoreClocks};
use super::sample::{Finding, Outbox};
use super::status::{Stat, ThreadId};

/// A stage that may be part of a late frame has its clock read this often.
const LATE_NS: u64 = 10_000_000;
/// While frames are on time, the pause between rounds grows by a step with each, from the first of
/// these to the second.
const PAUSE_NS: [u64; 2] = [10_000_000, 200_000_000];
const PAUSE_STEP_NS: u64 = 500_000;
/// Reading takes at most one part in this many of a core, of which this long's worth may be saved up.
const CORE_PART: u64 = 200;
const SAVED_NS: u64 = 4_000_000_000;
/// A request that has waited this long may be of a stage that is over.
const STALE_NS: u64 = 20_000_000;
const QUEUE_LEN: usize = 32;

/// A thread that is in a stage. The record of the name `Clock` says what the fields are.
pub(super) struct Request {
    pub(super) at_ns: u64,
    pub(super) on_time_ns: u64,
    pub(super) recorder: RecorderId,
    pub(super) thread: u64,
    pub(super) stage: String,
    /// Its process, and its id in this process's namespace.
    pub(super) outer_ids: (u32, ThreadId),
}

/// When the clocks of stages are due.
#[derive(Default)]
pub(super) struct Schedule {
    /// The last frame to end was late, or one is overdue.
    is_troubled: bool,
    follows_a_late_frame: bool,
    next_round_ns: u64,
    rounds: u64,
    /// At a tick that has a round, the time until the next one. Otherwise 0.
    round_ns: u64,
}

impl Schedule {
    /// Rounds take no notice of where stages begin, so their readings lie evenly over a stage, in which
    /// a governor may be raising the clock.
    pub(super) fn tick(&mut self, now_ns: u64, is_troubled: bool, follows_a_late_frame: bool) {
        (self.is_troubled, self.follows_a_late_frame) = (is_troubled, follows_a_late_frame);
        self.round_ns = 0;
        if now_ns >= self.next_round_ns && !is_troubled {
            self.round_ns = (PAUSE_NS[0] + self.rounds * PAUSE_STEP_NS).min(PAUSE_NS[1]);
            self.next_round_ns = now_ns + self.round_ns;
        }
    }

    /// For a thread in a stage, whose clock was read `since_ns` ago: `None` if that is not due, and
    /// else the time of on-time frames that a reading stands for.
    pub(super) fn due(&self, since_ns: u64, is_overdue: bool) -> Option<u64> {
        let may_be_late = is_overdue || self.is_troubled || self.follows_a_late_frame;
        match self.round_ns {
            ns @ 1.. if !is_overdue => Some(ns),
            _ => (may_be_late && since_ns >= LATE_NS).then_some(0),
        }
    }

    /// Rounds in which no thread was in a stage do not make the pause grow.
    pub(super) fn note_round(&mut self) {
        self.rounds += 1;
    }
}

pub(super) struct ClockReader {
    pub(super) schedule: Schedule,
    requests: SyncSender<Request>,
    thread: JoinHandle<()>,
}

impl ClockReader {
    /// `None` on a machine that shows no clock.
    pub(super) fn start(outbox: Outbox) -> Option<Self> {
        CoreClocks::are_shown().then_some(())?;
        let (requests, receiver) = mpsc::sync_channel(QUEUE_LEN);
        let serve = move || serve(&receiver, &outbox);
        let thread = Builder::new().name("lateframe-clock".into()).spawn(serve).ok()?;
        Some(Self { schedule: Schedule::default(), requests, thread })
    }

    /// Never waits. A request that finds no room is left out, as one past the budget is.
    pub(super) fn ask(&mut self, request: Request) {
        (request.on_time_ns > 0).then(|| self.schedule.note_round());
        let _ = self.requests.try_send(request);
    }

    pub(super) fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

fn serve(requests: &Receiver<Request>, outbox: &Outbox) {
    let mut clocks = CoreClocks::new();
    // The CPU time so far has been earned by `paid_ns`.
    let (mut cpu_ns, mut paid_ns) = (clock::thread_cpu_ns(), 0);
    for request in requests {
        let now_ns = clock::now_ns();
        if now_ns < paid_ns || now_ns > request.at_ns + STALE_NS {
            continue;
        }
        if let Some(clock) = read(&request, &mut clocks, now_ns) {
            // With the time of the reading itself, one that came after its stage is not taken for that stage's.
            let request = Request { at_ns: clock::now_ns(), ..request };
            outbox.send(Finding::Clock(Box::new((request, clock))));
        }
        let earlier_ns = std::mem::replace(&mut cpu_ns, clock::thread_cpu_ns());
        paid_ns = paid_ns.max(now_ns.saturating_sub(SAVED_NS)) + (cpu_ns - earlier_ns) * CORE_PART;
    }
}

/// The core that a blocked thread last ran on may be idle, so that has no reading.
fn read(request: &Request, clocks: &mut CoreClocks, now_ns: u64) -> Option<CoreClock> {
    let (pid, thread) = request.outer_ids;
    clocks.read(Stat::read(pid, thread).filter(|it| it.state == 'R')?.core, now_ns)
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    const MS: u64 = 1_000_000;

    /// What is asked for in each 2 ms of a minute, for a thread that is always in a stage.
    fn requests(is_troubled: bool) -> Vec<(u64, u64)> {
        let (mut schedule, mut all) = (Schedule::default(), vec![]);
        for now_ns in (1..=30_000).map(|tick| tick * 2 * MS) {
            schedule.tick(now_ns, is_troubled, false);
            let since_ns = now_ns - all.last().map_or(0, |it: &(u64, u64)| it.0);
            all.extend(schedule.due(since_ns, false).map(|ns| (now_ns, ns)));
            (schedule.round_ns > 0).then(|| schedule.note_round());
        }
        all
    }

    #[test]
    fn on_time_frames_are_read_five_times_a_second_and_the_readings_stand_for_all_their_time() {
        let all = requests(false);
        assert_eq!(all.iter().filter(|it| it.0 > 50_000 * MS).count(), 50);
        assert!((59_000 * MS..61_000 * MS).contains(&all.iter().map(|it| it.1).sum()));
    }

    #[test]
    fn late_frames_are_read_every_10_ms_and_never_give_the_usual_clock() {
        let all = requests(true);
        assert!(all.len() == 6000 && all.iter().all(|it| it.1 == 0));
    }
}
