//! Device tracks and their kernels.

use std::ffi::c_char;

use lateframe::{DeviceTrack, Kernel};

use super::frames::PlainFrame;
use super::growing::known_part;
use super::status::or_null;
use super::text::Text;

/// `lateframe_kernel_t`.
#[repr(C)]
struct Invocation {
    size: usize,
    name: *const c_char,
    start_ns: u64,
    end_ns: u64,
    frame: PlainFrame,
    bytes: u64,
    request_id: u64,
    input_index: i32,
    output_slot: i32,
    phase: *const c_char,
    stage: *const c_char,
    in_segment: *const c_char,
    out_segment: *const c_char,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_new_track(
    domain: *const c_char,
    name: *const c_char,
) -> Option<Box<DeviceTrack>> {
    // SAFETY: each is null or a string.
    let (domain, name) = unsafe { (Text::new(domain), Text::new(name)) };
    or_null(|| DeviceTrack::new(&*domain, &*name))
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_free_track(_track: Option<Box<DeviceTrack>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_record_kernel(
    track: Option<&DeviceTrack>,
    kernel: *const Invocation,
) {
    // SAFETY: it is null, or starts with its size.
    let given = track.zip(unsafe { known_part(kernel) });
    let Some((track, given)) = given.filter(|_| are_wanted()) else { return };
    // SAFETY: each is null or a string.
    let (name, phase, stage, in_segment, out_segment) = unsafe {
        (
            Text::new(given.name),
            Text::if_given(given.phase),
            Text::if_given(given.stage),
            Text::if_given(given.in_segment),
            Text::if_given(given.out_segment),
        )
    };
    let kernel = track.kernel(&*name, given.start_ns, given.end_ns);
    let kernel = kernel.bytes(given.bytes).request_id(given.request_id);
    let kernel = with(kernel, Kernel::frame, given.frame.if_any());
    let kernel = with(kernel, Kernel::input_index, given.input_index.try_into().ok());
    let kernel = with(kernel, Kernel::output_slot, given.output_slot.try_into().ok());
    let kernel = with(kernel, Kernel::phase, phase.as_deref());
    let kernel = with(kernel, Kernel::stage, stage.as_deref());
    let kernel = with(kernel, Kernel::in_segment, in_segment.as_deref());
    with(kernel, Kernel::out_segment, out_segment.as_deref()).record();
}

/// By a recording, or by a profiler in the process.
pub(super) fn are_wanted() -> bool {
    lateframe::is_recording() || lateframe::tap::is_on()
}

fn with<'a, T>(
    kernel: Kernel<'a>,
    set: impl FnOnce(Kernel<'a>, T) -> Kernel<'a>,
    value: Option<T>,
) -> Kernel<'a> {
    value.map_or(kernel, |value| set(kernel, value))
}
