//! `lateframe/latency.h`, over [`LatencyProfiler`].

mod view;

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use lateframe::{Kernel, Run};
use lateframe_profiler::latency::{
    AttachError, Attachable, LatencyProfiler, Options, Report, Session,
};

use self::view::{InvocationView, Kept, Mirror, ReportView};
use super::growing::known_part;
use super::status::{Code, Failure, or_null, status};
use super::text::Text;

/// `lateframe_profiler_options_t`.
#[repr(C)]
struct PlainOptions {
    size: usize,
    capture_kernels: bool,
    capture_memcpy: bool,
    ring_capacity: u64,
    warmup_frames: u64,
}

/// `lateframe_report_t`.
#[repr(C)]
struct SizedReport {
    size: usize,
    view: ReportView,
}

/// A report that the library made, with what it points to.
#[repr(C)]
struct OwnReport(SizedReport, Kept);

impl From<AttachError> for Failure {
    fn from(error: AttachError) -> Self {
        Code::BadArgument.because(error)
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_new_session() -> Option<Box<Session>> {
    or_null(Session::new)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_free_session(_session: Option<Box<Session>>) {}

#[unsafe(no_mangle)]
extern "C" fn lateframe_add_run(session: Option<&Session>, run: Option<&Run>) -> c_int {
    status(|| {
        let null = || Code::BadArgument.because("the session or the run is NULL");
        let (session, run) = session.zip(run).ok_or_else(null)?;
        Ok(session.add(run)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_new_profiler(
    options: *const PlainOptions,
) -> Option<Box<LatencyProfiler>> {
    // SAFETY: it is null, or starts with its size.
    let options = match unsafe { known_part(options) } {
        Some(given) => (Options::new().capture_kernels(given.capture_kernels))
            .capture_memcpy(given.capture_memcpy)
            .ring_capacity(given.ring_capacity.try_into().unwrap_or(usize::MAX))
            .warmup_frames(given.warmup_frames),
        None if options.is_null() => Options::new(),
        None => {
            let why = "the options have no size: start from lateframe_profiler_options()";
            status(|| Err(Code::BadArgument.because(why)));
            return None;
        }
    };
    or_null(|| LatencyProfiler::new(options))
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_free_profiler(_profiler: Option<Box<LatencyProfiler>>) {}

fn attach(profiler: Option<&mut LatencyProfiler>, subject: Option<&impl Attachable>) -> c_int {
    status(|| {
        let null = || Code::BadArgument.because("the profiler or what it is to follow is NULL");
        let (profiler, subject) = profiler.zip(subject).ok_or_else(null)?;
        Ok(profiler.attach(subject)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_attach_run(
    profiler: Option<&mut LatencyProfiler>,
    run: Option<&Run>,
) -> c_int {
    attach(profiler, run)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_attach_session(
    profiler: Option<&mut LatencyProfiler>,
    session: Option<&Session>,
) -> c_int {
    attach(profiler, session)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_mark_warmup_done(profiler: Option<&mut LatencyProfiler>) {
    profiler.map(LatencyProfiler::mark_warmup_done);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_record_invocation(run: Option<&Run>, it: Option<&InvocationView>) {
    let Some((run, it)) = run.zip(it).filter(|_| super::kernels::are_wanted()) else { return };
    let texts =
        [it.backend, it.kernel_name, it.phase, it.stage_name, it.in_segment, it.out_segment];
    // SAFETY: each is null or a string.
    let texts = texts.map(|text| unsafe { Text::if_given(text) });
    let [backend, name, routing @ ..] = texts.each_ref().map(|it| it.as_deref().unwrap_or(""));
    Kernel::on_backend(backend, name, it.start_ns, it.end_ns)
        .routed(run, it.frame_id, [it.physical_input_index, it.output_slot], routing)
        .request_id(it.request_id)
        .bytes(it.bytes)
        .record();
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_finalize(profiler: Option<&mut LatencyProfiler>) -> Option<Box<OwnReport>> {
    let profiler = profiler?;
    or_null(|| {
        let mut kept = Kept::new();
        let view = profiler.finalize().view(&mut kept);
        OwnReport(SizedReport { size: size_of::<SizedReport>(), view }, kept)
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_free_report(_report: Option<Box<OwnReport>>) {}

/// # Safety
/// `report` is null, or is as the header describes it.
unsafe fn render(report: *const SizedReport, write: fn(&Report) -> String) -> *mut c_char {
    let mut text = ptr::null_mut();
    status(|| {
        // SAFETY: the caller's promise.
        let report = unsafe { known_part(report).map(|given| Report::from_view(&given.view)) };
        let report =
            report.ok_or_else(|| Code::BadArgument.because("the report is NULL or has no size"))?;
        // Both forms escape a zero.
        text = CString::new(write(&report)).unwrap_or_default().into_raw();
        Ok(())
    });
    text
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_report_to_text(report: *const SizedReport) -> *mut c_char {
    // SAFETY: the header asks the same.
    unsafe { render(report, Report::to_text) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_report_to_chrome_trace(report: *const SizedReport) -> *mut c_char {
    // SAFETY: the header asks the same.
    unsafe { render(report, Report::to_chrome_trace) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_free_text(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: `render` made it.
        drop(unsafe { CString::from_raw(text) });
    }
}
