//! Finds out afterwards whether a thread began a frame late for want of a core.
//!
//! Such a wait may be over between two ticks, but the kernel adds up how long each thread has been runnable.

use lateframe_core::format::Activity;

use super::beat::LateBegin;
use super::follow::Stream;
use super::look::Surroundings;
use super::sample::{Other, Sample};
use super::status::{Stat, Status, ThreadId};

/// That sum is read this often, or once in a period, and is too old after this many such times.
const READ_NS: u64 = 20_000_000;
const STALE_READS: u64 = 3;
/// A thread that is further behind than this has been looked at meanwhile.
const LONGEST_NS: u64 = 20_000_000;

#[derive(Default)]
pub(super) struct WakeUps {
    /// When the sum was last read, and what it was.
    read: Option<(u64, u64)>,
    seen: Option<LateBegin>,
}

impl WakeUps {
    /// A sample for the wait, if the thread's last late begin is new and was mostly that.
    pub(super) fn tick(
        &mut self,
        stream: &Stream,
        around: &mut Surroundings,
        may_read: bool,
    ) -> Option<Sample> {
        let (now_ns, period_ns) = (around.clock.now_ns, stream.beat.period_ns()?);
        let (every_ns, late) = (READ_NS.max(period_ns), stream.beat.last_late);
        let late = late.filter(|_| std::mem::replace(&mut self.seen, late) != late);
        let is_on_time = now_ns < stream.beat.due_ns()?.saturating_add(period_ns / 2);
        let is_due =
            is_on_time && self.read.is_none_or(|it| now_ns >= it.0.saturating_add(every_ns));
        (may_read && (is_due || late.is_some())).then_some(())?;
        let thread = around.process.outer_id(stream.thread)?;
        let sum_ns = Status::read(around.process.pid, thread)?.runnable_ns;
        let ((read_ns, before_ns), late) = self.read.replace((now_ns, sum_ns)).zip(late)?;

        let (waited_ns, late_ns) = (sum_ns.saturating_sub(before_ns), late.at_ns - late.due_ns);
        let is_fresh = late.last_ns.saturating_sub(read_ns) / STALE_READS < every_ns;
        let fits = (late_ns / 2..=late.at_ns - late.last_ns).contains(&waited_ns);
        (is_fresh && fits && late_ns <= LONGEST_NS).then_some(())?;
        // With no rival's span to place it, the wait is known only to have ended in the wake-up.
        let at_wake_up = || {
            let was_free = late.free_ns.saturating_add(waited_ns) <= late.at_ns;
            was_free.then(|| (late.at_ns - waited_ns.min(late_ns), late.at_ns, Other::default()))
        };
        let (from_ns, at_ns, other) =
            rival(thread, (late, waited_ns), around).or_else(at_wake_up)?;
        Some(Sample {
            at_ns,
            ns: at_ns - from_ns,
            recorder: around.pool.id(),
            thread: stream.thread,
            activity: Activity::RUNNABLE,
            other,
            ..Sample::default()
        })
    }
}

/// The one other thread that last ran on the same core, and had a span of the wait's length at that time.
/// With it come the start and the end of that part of the span.
fn rival(
    own: ThreadId,
    (late, waited_ns): (LateBegin, u64),
    around: &mut Surroundings,
) -> Option<(u64, u64, Other)> {
    let (pid, follower, pool) = (around.process.pid, around.follower, around.pool);
    let core = Stat::read(pid, own)?.core;
    let mut all = follower.streams.values().filter_map(|stream| {
        let (name, start_ns, end_ns) = stream.last_long_span.filter(|it| it.2 <= late.at_ns)?;
        // The thread wanted no core between its last frame and the time that this one was due.
        let wanted_ns = if start_ns < late.free_ns { late.last_ns } else { late.due_ns };
        let from_ns = start_ns.max(wanted_ns);
        (end_ns.checked_sub(from_ns)?.abs_diff(waited_ns) <= waited_ns / 4).then_some(())?;
        let thread = around.process.outer_id(stream.thread).filter(|&it| it != own)?;
        (Stat::read(pid, thread)?.core == core).then_some((thread, name, from_ns, end_ns))
    });
    let (thread, name, from_ns, end_ns) = all.next().filter(|_| all.next().is_none())?;
    let span = pool.name(name).unwrap_or_default().into();
    Some((from_ns, end_ns, Other { span, ..around.process.describe(thread, pool, follower) }))
}
