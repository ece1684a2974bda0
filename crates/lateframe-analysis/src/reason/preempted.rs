//! A thread that was runnable and had no core: its CPU quota had run out, or a rival had the core.

use lateframe_core::format::Activity;

use super::delay::{Observed, Period};
use super::why::{Detail, Hint, Why};
use crate::model::{Other, Reason, Sample};

/// A quota is read this long after it lets go, at most.
const READ_NS: i64 = 25_000_000;
/// Helpers' waits must be over this part of the excess. Their first and last go unseen.
const HELPER_PART: u64 = 3;

pub(super) fn find(seen: &Observed, ns: u64) -> Why {
    throttled(seen, ns).unwrap_or_else(|| {
        let hint = if seen.samples.len() > 2 { Hint::NoRival } else { seen.hint() };
        let rival = rival(seen);
        Why {
            detail: rival.map_or(Detail::None, Detail::Other),
            hint: rival.is_none().then_some(hint),
            ..Why::new(Reason::Preempted, ns)
        }
    })
}

/// The thread had its core, but spun while a thread that shares its work had none.
pub(super) fn of_helper(seen: &Observed) -> Option<Why> {
    let ns = seen.helper_excess_ns().min(seen.delay.excess_ns);
    (ns > seen.delay.excess_ns / HELPER_PART).then(|| Why { is_of_helper: true, ..find(seen, ns) })
}

fn throttled(seen: &Observed, ns: u64) -> Option<Why> {
    let (tables, Period { track, from, to, .. }) = (seen.graph.window.tables, seen.delay.period);
    let later = &tables.evidence.throttles
        [tables.evidence.throttles.partition_point(|it| it.time <= from)..];
    let near = later.iter().take_while(|it| it.time <= to + READ_NS);
    // It was stopped for at most the time since the delay began.
    let own = near
        .filter(|it| tables[it.track].process() == tables[track].process())
        .map(|it| (it.ns.min(it.time.ns_since(from)), it));
    let (_, most) = own.clone().max_by_key(|it| it.0)?;
    let is_it = own.map(|it| it.0).fold(0, u64::saturating_add) >= ns / 2;
    is_it.then(|| Why {
        detail: Detail::Quota { quota_us: most.quota_us, period_us: most.period_us },
        ..Why::new(Reason::Throttled, ns)
    })
}

/// Its thread is named only if one had most of the time, and its name tells it from the waiting one.
fn rival(seen: &Observed) -> Option<Other> {
    let process =
        seen.commonest(Activity::RUNNABLE, |it| it.other.thread.map(|_| it.other.process))?;
    let is_it = |it: &Sample| it.other.thread.is_some() && it.other.process == process;
    let thread = seen.commonest(Activity::RUNNABLE, |it| it.other.thread.filter(|_| is_it(it)));
    let tables = seen.graph.window.tables;
    let thread = thread
        .filter(|&it| process.is_some() || tables[it] != *tables[seen.delay.period.track].name);
    let span =
        seen.commonest(Activity::RUNNABLE, |it| is_it(it).then_some(it.other.span)).flatten();
    let runnable = seen.samples.iter().filter(|it| is_it(it)).map(|it| it.other.runnable).max()?;
    Some(Other { thread, process, span, stack: None, runnable })
}
