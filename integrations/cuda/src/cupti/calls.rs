//! The driver's calls that launch work or wait for it. Each is a span on the thread that makes it.

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::{Name, plug_in};

use super::api::{API_ENTER, CallbackData, Cupti, DRIVER_API, SUCCESS};
use super::sampling;

/// CUDA 13 numbers its calls up to about 900.
const MOST_CALLS: u32 = 2048;
const LAUNCHES: [&str; 4] = ["cuLaunch", "cuMemcpy", "cuMemset", "cuGraphLaunch"];
const WAITS: [&str; 3] = ["cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize"];
/// Left in a call's own word where its span has begun.
const BEGUN: u64 = u64::from_le_bytes(*b"lf:begun");

struct Call {
    name: Name,
    launches: bool,
}

/// By CUPTI's id.
static CALLS: OnceLock<Vec<Option<Call>>> = OnceLock::new();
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
        let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        // Without `_v2` and the like, as programs write it.
        let (launches, plain) = (is_among(&LAUNCHES), name.split('_').next()?);
        (launches || is_among(&WAITS)).then(|| Call { name: Name::new(plain), launches })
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
    if data.site != API_ENTER {
        if std::mem::take(kept) == BEGUN {
            lateframe::end();
            sampling::leave();
        }
        return;
    }
    *kept = 0;
    let ticket = ticket(data.correlation);
    NEWEST_TICKET.store(ticket, Relaxed);
    if sampling::admits() {
        *kept = BEGUN;
        lateframe::begin(&call.name);
        if call.launches {
            plug_in::launch(ticket);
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
