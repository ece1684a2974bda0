//! The driver's calls that launch work or wait for it. Each is a span on the thread that makes it.

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::{Name, plug_in};

use super::api::{API_ENTER, CUDA_SUCCESS, CallbackData, Cupti, DRIVER_API, SUCCESS};
use super::silence::{self, Launch};
use super::{capture, losses, sampling};

/// CUDA 13 numbers its calls up to about 900.
const MOST_CALLS: u32 = 2048;
/// By the start of a call's name. The first that matches holds.
const EFFECTS: [(&str, Effect); 10] = [
    ("cuLaunchHostFunc", Effect::NoWork),
    ("cuLaunch", Effect::Launches(Launch::Kernels)),
    ("cuGraphLaunch", Effect::Launches(Launch::Kernels)),
    ("cuMemcpy", Effect::Launches(Launch::Transfer)),
    ("cuMemset", Effect::Launches(Launch::Transfer)),
    ("cuStreamSynchronize", Effect::NoWork),
    ("cuEventSynchronize", Effect::NoWork),
    ("cuCtxSynchronize", Effect::NoWork),
    ("cuStreamBeginCapture", Effect::BeginsGraph),
    ("cuStreamEndCapture", Effect::EndsGraph),
];
/// Left in a call's own word where its span has begun: its work is due, is lost, or is none.
const AWAITED: u64 = u64::from_le_bytes(*b"lf:await");
const PAUSED: u64 = u64::from_le_bytes(*b"lf:pause");
const BEGUN: u64 = u64::from_le_bytes(*b"lf:begun");

#[derive(Clone, Copy)]
enum Effect {
    Launches(Launch),
    NoWork,
    /// Between these two a stream's launches build a graph, and run nothing. They have no span.
    BeginsGraph,
    EndsGraph,
}

struct Call {
    name: Name,
    effect: Effect,
}

/// By CUPTI's id.
static CALLS: OnceLock<Vec<Option<Call>>> = OnceLock::new();
static GRAPHS_BEGUN: AtomicU64 = AtomicU64::new(0);
static NEWEST_TICKET: AtomicU64 = AtomicU64::new(0);

/// `subscriber` must be ours.
pub(super) unsafe fn enable(cupti: &Cupti, subscriber: usize) -> Result<(), String> {
    let describe = |id| {
        let mut name = null();
        // SAFETY: where it succeeds, the call points `name` to a static string.
        let name = unsafe {
            let is_known = (cupti.callback_name)(DRIVER_API, id, &mut name) == SUCCESS;
            CStr::from_ptr(name.as_ref().filter(|_| is_known)?).to_str().ok()?
        };
        let &(_, effect) = EFFECTS.iter().find(|(prefix, _)| name.starts_with(prefix))?;
        // Without `_v2` and the like, as programs write it.
        Some(Call { name: Name::new(name.split('_').next()?), effect })
    };
    let calls = CALLS.get_or_init(|| (0..MOST_CALLS).map(describe).collect());
    let mut ids = calls.iter().zip(0..).filter(|(call, _)| call.is_some());
    // SAFETY: it takes plain numbers.
    let enable = |id| unsafe { (cupti.enable_callback)(1, subscriber, DRIVER_API, id) };
    ids.try_for_each(|(_, id)| cupti.check(enable(id)))
}

pub(super) unsafe extern "C" fn on_call(
    _: *mut c_void,
    domain: u32,
    id: u32,
    data: *const CallbackData,
) {
    let call = CALLS.get().filter(|_| domain == DRIVER_API).and_then(|it| it.get(id as usize));
    let Some(Some(call)) = call else { return };
    // SAFETY: in this domain the data is of this type, and the word is ours until the call's exit.
    let Some((data, kept)) =
        (unsafe { data.as_ref().and_then(|it| Some((it, it.kept.as_mut()?))) })
    else {
        return;
    };
    if data.site == API_ENTER {
        *kept = call.enter(data.correlation);
    } else {
        // SAFETY: at a call's exit this points to what the call returns.
        let has_failed = unsafe { data.result.as_ref() }.is_some_and(|&it| it != CUDA_SUCCESS);
        call.exit(std::mem::take(kept), has_failed);
    }
}

impl Call {
    /// Gives the word to keep until the exit.
    fn enter(&self, correlation: u32) -> u64 {
        let ticket = ticket(correlation);
        NEWEST_TICKET.store(ticket, Relaxed);
        if matches!(self.effect, Effect::BeginsGraph | Effect::EndsGraph) || !sampling::admits() {
            return 0;
        }
        lateframe::begin(&self.name);
        let Effect::Launches(launch) = self.effect else { return BEGUN };
        plug_in::launch(ticket);
        let has_room = capture::has_room();
        if GRAPHS_BEGUN.load(Relaxed) > 0 {
            BEGUN
        } else if has_room {
            silence::expect(launch);
            AWAITED
        } else {
            PAUSED
        }
    }

    fn exit(&self, kept: u64, has_failed: bool) {
        match (self.effect, kept) {
            (Effect::BeginsGraph, _) if !has_failed => _ = GRAPHS_BEGUN.fetch_add(1, Relaxed),
            // A graph that went wrong ends with an error.
            (Effect::EndsGraph, _) => {
                let _ = GRAPHS_BEGUN.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1));
            }
            (Effect::Launches(launch), AWAITED) if has_failed => silence::withdraw(launch),
            (_, PAUSED) if !has_failed => losses::PAUSED.add(1),
            _ => {}
        }
        if matches!(kept, AWAITED | PAUSED | BEGUN) {
            lateframe::end();
            sampling::leave();
        }
    }
}

/// A correlation id has 32 bits, which a service goes through in hours.
pub(super) fn ticket(correlation: u32) -> u64 {
    widen(correlation, NEWEST_TICKET.load(Relaxed))
}

fn widen(id: u32, near: u64) -> u64 {
    let ahead = id.wrapping_sub(near as u32) as i32;
    near.checked_add_signed(ahead.into()).unwrap_or(id.into())
}

#[test]
fn tickets_go_on_rising_where_correlation_ids_wrap() {
    assert_eq!(widen(7, 0), 7);
    assert_eq!(widen(3, 0xffff_fff0), 0x1_0000_0003);
    assert_eq!(widen(0xffff_fff1, 0x1_0000_0003), 0xffff_fff1);
    assert_eq!(widen(0xffff_fff1, 0), 0xffff_fff1);
}
