//! A thread that was blocked: on a lock, the GIL, a file or a socket, a timer, or a device.

use lateframe_core::format::Activity;

use super::delay::Observed;
use super::stacks::{Profile, unusual_stack};
use super::why::{Detail, Hint, Why};
use crate::model::device_calls::is_device_wait;
use crate::model::{Other, Reason};

pub(super) fn find(seen: &Observed, activity: Activity, ns: u64) -> Why {
    let kind = match activity {
        Activity::GIL => Reason::Gil,
        Activity::LOCK => Reason::Lock,
        Activity::IO => Reason::Io,
        Activity::SLEEP => Reason::Sleep,
        Activity::DEVICE => Reason::Device,
        _ => Reason::Unknown,
    };
    let call = seen.commonest(activity, |it| it.call).map_or(Detail::None, Detail::Call);
    let why = seen.with_stack(
        Why { detail: call, ..Why::new(kind, ns.min(seen.delay.excess_ns)) },
        activity,
        1,
    );
    device_call(seen, why).unwrap_or_else(|| match kind {
        Reason::Gil | Reason::Lock => match holder(seen, activity) {
            Some(other) => Why { detail: Detail::Other(other), ..why },
            None => Why { hint: why.hint.or(Some(Hint::NoHolder)), ..why },
        },
        Reason::Unknown => Why { hint: why.hint.or(Some(Hint::Spread)), ..why },
        _ => why,
    })
}

pub(super) fn device_call(seen: &Observed, why: Why) -> Option<Why> {
    let tables = seen.graph.window.tables;
    let mut functions = tables.evidence.calls(why.stack).into_iter().map(|it| it.1.function);
    let call = functions.find(|&it| is_device_wait(&tables[it]))?;
    Some(Why { kind: Reason::Device, detail: Detail::Call(call), ..why })
}

/// The thread that had it for most of the time, and the stack that most of its samples share.
fn holder(seen: &Observed, activity: Activity) -> Option<Other> {
    let thread = seen.commonest(activity, |it| it.other.thread)?;
    let own = || seen.of(activity).filter(|it| it.other.thread == Some(thread));
    let ns = own().map(|it| it.ns).fold(0, u64::saturating_add);
    (ns > seen.ns(activity) / 4).then_some(())?;
    let stacks = own().filter_map(|it| Some((it.other.stack?, it.ns)));
    let stack =
        unusual_stack(&seen.graph.window.tables.evidence, stacks, &Profile::default(), [ns, 0, 0]);
    let span = seen
        .commonest(activity, |it| Some(it.other.span).filter(|_| it.other.thread == Some(thread)))
        .flatten();
    Some(Other { thread: Some(thread), span, stack, ..Other::default() })
}
