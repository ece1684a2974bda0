//! Divides a task's time on a board by what kept it from running.

use std::collections::BTreeMap;

use lateframe_core::format::notes::TaskEvent;

use crate::model::Time;
use crate::model::schedule::{BoardName, Schedule, TaskState, Wait, Waker};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Share {
    Running,
    /// It wanted the core, which this task or handler had.
    Preempted(BoardName),
    /// This one had the core, and the board does not say whether the task wanted it.
    Displaced(BoardName),
    /// It wanted the core, which this task kept although its priority is lower.
    HeldOff(BoardName),
    /// With nothing known of the wait, the core was idle at some later time in it.
    Waiting(Wait),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub(super) ns: u64,
    /// The part for which the core was idle.
    pub(super) idle_ns: u64,
    /// How often the task or handler that the share names got the core.
    pub(super) turns: u64,
    /// From its first moment to its last.
    pub(super) times: Option<(Time, Time)>,
}

#[derive(Default)]
pub(super) struct Shares(pub(super) BTreeMap<Share, Amount>);

impl Shares {
    /// While `task` waits for `sender` to hand it a frame, the time is that one's.
    pub(super) fn of(
        schedule: &Schedule,
        task: BoardName,
        sender: Option<BoardName>,
        times: (Time, Time),
    ) -> Self {
        let mut shares = Self::default();
        shares.add(schedule, task, sender, times);
        shares
    }

    fn add(
        &mut self,
        schedule: &Schedule,
        task: BoardName,
        sender: Option<BoardName>,
        times: (Time, Time),
    ) {
        let Some(own) = schedule.tasks.get(&task).filter(|it| !it.is_shared) else { return };
        for (state, from, to) in own.states(times) {
            if let (TaskState::Waiting(wait), Some(sender)) = (state, sender)
                && wait.waker == Some(Waker::Task(sender))
                && wait.event != Some(TaskEvent::WaitsForMutex)
            {
                self.add(schedule, sender, None, (from, to));
                continue;
            }
            let turns = schedule.turns((from, to));
            // The core is never idle while a task is ready.
            let idle = turns.clone().filter(|it| schedule.is_idle(it.0.task));
            let idle_until = idle.last().map_or(from, |it| it.2);
            for (turn, start, end) in turns {
                let Some(other) = turn.task else { continue };
                let share = match state {
                    TaskState::Waiting(wait) => Share::Waiting(wait),
                    _ if other == task
                        || Some(other) == sender
                            && !own.is_handler
                            && state == TaskState::Unknown =>
                    {
                        Share::Running
                    }
                    TaskState::ReadyAbove(lower) if lower == other => Share::HeldOff(other),
                    TaskState::Unknown if end <= idle_until => Share::Waiting(Wait::default()),
                    TaskState::Unknown => Share::Displaced(other),
                    _ => Share::Preempted(other),
                };
                let (amount, ns) = (self.0.entry(share).or_default(), end.ns_since(start));
                amount.ns += ns;
                amount.idle_ns += if schedule.is_idle(turn.task) { ns } else { 0 };
                amount.turns += u64::from(turn.count);
                amount.times = Some((amount.times.map_or(start, |it| it.0), end));
            }
        }
    }

    pub(super) fn ns(&self, share: Share) -> u64 {
        self.0.get(&share).map_or(0, |it| it.ns)
    }
}
