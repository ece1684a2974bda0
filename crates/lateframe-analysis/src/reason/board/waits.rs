//! What a task on a board was waiting for, followed through the tasks that it waited on.

use lateframe_core::format::notes::TaskEvent;

use super::shares::{Amount, Share, Shares};
use super::{Board, Scheduled};
use crate::model::schedule::{BoardName, TaskState, Wait, Waker};
use crate::model::{Reason, Time};
use crate::reason::why::Hint;

/// What a holder did is told if it took this part of the wait.
const HOLDER_PART: u64 = 4;
/// A wait is followed through this many tasks.
const MOST_STEPS: u32 = 3;
/// One task had the core throughout if it had it for all but this part.
const REST_PART: u64 = 5;

type Times = (Time, Time);
type Described = (Reason, Scheduled, Option<Hint>);

fn call(wait: Wait) -> Option<&'static str> {
    Some(match wait.event? {
        TaskEvent::WaitsForDelay => "delay",
        TaskEvent::WaitsForQueue => "queue",
        TaskEvent::WaitsForSemaphore => "semaphore",
        TaskEvent::WaitsForMutex => "mutex",
        TaskEvent::WaitsForSignal => "notification",
        TaskEvent::Suspended => "suspension",
        _ => return None,
    })
}

impl Board<'_> {
    pub(super) fn describe_wait(
        &self,
        wait: Wait,
        amount: Amount,
        times: Times,
        steps: u32,
    ) -> Described {
        let idle_ns = Some(amount.idle_ns.min(amount.ns));
        let plain = Scheduled { call: call(wait), idle_ns, ..Scheduled::default() };
        // A critical section holds back the interrupt that ends a wait, and nothing records that.
        let running = self.sole_runner(times).and_then(|it| self.other(it, times).other);
        let (woken, hint) = (Scheduled { running, ..plain }, running.map(|_| Hint::MayBeMasked));
        match (self.holder(wait, times).map(Waker::Task).or(wait.waker), wait.event) {
            (Some(Waker::Task(holder)), _) => {
                self.describe_holder(wait, holder, amount, times, steps)
            }
            (_, Some(TaskEvent::WaitsForDelay)) | (Some(Waker::Timer), _) => {
                (Reason::Sleep, woken, hint)
            }
            (Some(Waker::Interrupt(handler)), _) => {
                let other = handler.and_then(|it| self.other(it, times).other);
                (Reason::Device, Scheduled { other, is_interrupt: true, ..woken }, hint)
            }
            (None, None) if amount.idle_ns > amount.ns / 2 => {
                (Reason::Sleep, plain, Some(Hint::NoWaits))
            }
            (None, None) => (Reason::Unknown, plain, Some(Hint::NoWaits)),
            (None, Some(_)) => (Reason::Unknown, plain, None),
        }
    }

    /// The task, other than the idle one, that had the core in one turn for nearly all of the time.
    fn sole_runner(&self, times: Times) -> Option<BoardName> {
        let (turn, from, to) = self.schedule.turns(times).max_by_key(|it| it.2 - it.1)?;
        let ns = times.1.ns_since(times.0);
        let is_it = to.ns_since(from) >= ns - ns / REST_PART && turn.count <= 1;
        turn.task.filter(|_| is_it && !self.schedule.is_idle(turn.task))
    }

    /// Where a mutex changed hands, whichever of its first and last holders had it longer.
    fn holder(&self, wait: Wait, times: Times) -> Option<BoardName> {
        let (first, Some(Waker::Task(last))) = (wait.holder?, wait.waker) else {
            return wait.holder;
        };
        let is_for_mutex = |state| {
            matches!(state, TaskState::Waiting(Wait { event: Some(TaskEvent::WaitsForMutex), .. }))
        };
        let waited =
            self.schedule.tasks.get(&last)?.states(times).filter(|it| is_for_mutex(it.0)).last();
        let ran = || self.schedule.turns(times).filter(|it| it.0.task == Some(first)).last();
        let taken = waited.map(|it| it.2).or_else(|| ran().map(|it| it.2)).unwrap_or(times.0);
        Some(if taken - times.0 > times.1 - taken { first } else { last })
    }

    fn describe_holder(
        &self,
        wait: Wait,
        holder: BoardName,
        amount: Amount,
        times: Times,
        steps: u32,
    ) -> Described {
        let (call, shares) = (call(wait), Shares::of(self.schedule, holder, None, times).0);
        let notable = || shares.iter().filter(|it| it.1.ns > amount.ns / HOLDER_PART);
        let waits = notable().filter_map(|(share, own)| match *share {
            Share::Waiting(wait) => Some((wait, *own)),
            _ => None,
        });
        let waited = waits.max_by_key(|it| it.1.ns);
        // A consumer that waits for its producer is no inversion, whatever their priorities.
        let is_for_work = matches!(call, Some("queue" | "notification"));
        let is_inversion =
            wait.is_inversion && wait.waker == Some(Waker::Task(holder)) && !is_for_work;
        let named = self.other(holder, times);

        // A task that only passes an event on, as a driver or the timer task does, is not the reason.
        let may_pass_on = call != Some("mutex") && !is_inversion && steps < MOST_STEPS;
        if let Some((inner, own)) = waited.filter(|it| may_pass_on && it.1.ns > amount.ns / 2) {
            let (kind, evidence, hint) =
                self.describe_wait(inner, own, own.times.unwrap_or(times), steps + 1);
            if kind != Reason::Unknown {
                return (
                    kind,
                    Scheduled { through: evidence.through.or(named.other), ..evidence },
                    hint,
                );
            }
        }
        let rivals = notable().filter_map(|(share, own)| match *share {
            Share::Preempted(other) | Share::Displaced(other) if other != self.task => {
                Some((self.other(other, times).other?, own.ns))
            }
            _ => None,
        });
        // A holder that sleeps is in its span without running.
        let spans = self.schedule.tasks.get(&holder).into_iter().flat_map(|it| it.spans(times));
        let mut long =
            spans.filter(|it| it.2.min(times.1).ns_since(it.1.max(times.0)) > amount.ns / 2);
        let evidence = Scheduled {
            call,
            is_inversion,
            span: named.span.or_else(|| named.other.and(self.name(long.next()?.0))),
            behind: rivals.max_by_key(|it| it.1),
            holder_waited: waited.map(|it| (self::call(it.0), it.1.ns)),
            ..named
        };
        (Reason::Lock, evidence, None)
    }
}
