//! `synaptic/syn_prof.h`.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::fmt::{self, Write};

use lateframe_core::inference::{Arena, Port, Profiler, Step, Summary};

use crate::platform::{self, DefaultPort, LAYERS, Shared};

type Print = unsafe extern "C" fn(context: *mut c_void, line: *const c_char);

#[derive(Clone, Copy)]
#[repr(C)]
struct Functions {
    cycles: Option<unsafe extern "C" fn() -> u32>,
    hertz: u32,
    log: Option<unsafe extern "C" fn(line: *const c_char)>,
    arena: Option<unsafe extern "C" fn(used: *mut u32, peak: *mut u32)>,
}

const NO_FUNCTIONS: Functions = Functions { cycles: None, hertz: 0, log: None, arena: None };

/// The board's functions, and the default port for any that it leaves out.
struct BoardPort {
    functions: Functions,
    default: DefaultPort,
    cycles: u64,
    invalid: c_int,
    absent: c_int,
}

impl Port for BoardPort {
    fn now(&mut self) -> Option<(u64, u32)> {
        let Some(cycles) = self.functions.cycles else { return self.default.now() };
        // SAFETY: the port's author vouches for it.
        let elapsed = unsafe { cycles() }.wrapping_sub(self.cycles as u32);
        self.cycles = self.cycles.wrapping_add(elapsed.into());
        Some((self.cycles, self.functions.hertz))
    }

    fn arena(&mut self) -> Option<Arena> {
        let (read, mut arena) = (self.functions.arena?, Arena::new(0, 0));
        // SAFETY: as for the cycles.
        unsafe { read(&mut arena.used, &mut arena.peak) };
        Some(arena)
    }

    fn trace(&mut self, id: u32, step: Step) {
        self.default.trace(id, step);
    }
}

static PROFILER: Shared<Profiler<BoardPort, LAYERS>> = Shared::new(Profiler::new(BoardPort {
    functions: NO_FUNCTIONS,
    default: DefaultPort::new(),
    cycles: 0,
    invalid: platform::EINVAL,
    absent: platform::ENOENT,
}));

#[repr(C)]
struct SynProfResult {
    total_us: u32,
    preprocess_us: u32,
    npu_us: u32,
    postprocess_us: u32,
    ipc_overhead_us: u32,
    mem_peak_bytes: u32,
    npu_utilization_pct: u32,
}

/// Puts what `read` finds at `out`, which may be null or not yet initialised.
unsafe fn answer<T>(
    out: *mut T,
    read: impl FnOnce(&Profiler<BoardPort, LAYERS>) -> Option<T>,
) -> c_int {
    PROFILER.with(|profiler| match read(profiler) {
        _ if out.is_null() => -profiler.port_mut().invalid,
        None => -profiler.port_mut().absent,
        Some(value) => {
            // SAFETY: the C caller's promise.
            unsafe { out.write(value) };
            0
        }
    })
}

/// Cuts text into lines that end in a zero.
struct Lines<F> {
    bytes: [u8; 96],
    len: usize,
    print: F,
}

impl<F: FnMut(&CStr)> Write for Lines<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            *self.bytes.get_mut(self.len).ok_or(fmt::Error)? = if byte == b'\n' { 0 } else { byte };
            self.len += 1;
            if byte == b'\n' {
                CStr::from_bytes_until_nul(&self.bytes).into_iter().for_each(&mut self.print);
                self.len = 0;
            }
        }
        Ok(())
    }
}

/// To `print`, or else to the log.
unsafe fn show(summary: Summary, print: Option<Print>, context: *mut c_void) {
    let log = PROFILER.with(|profiler| profiler.port_mut().functions.log);
    // SAFETY: the C caller's and the port's promise.
    let print = |line: &CStr| unsafe {
        match (print, log) {
            (Some(print), _) => print(context, line.as_ptr()),
            (None, Some(log)) => log(line.as_ptr()),
            (None, None) => platform::log(line),
        }
    };
    let _ = write!(Lines { bytes: [0; 96], len: 0, print }, "{summary}");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syn_prof_set_port_and_errors(
    functions: *const Functions,
    // A later release reads its further fields only where this covers them.
    _size: usize,
    invalid: c_int,
    absent: c_int,
) -> c_int {
    // SAFETY: it is null or a port.
    let functions = unsafe { functions.as_ref() }.copied().unwrap_or(NO_FUNCTIONS);
    if functions.cycles.is_some() && functions.hertz == 0 {
        return -invalid;
    }
    PROFILER.with(|profiler| {
        let port = profiler.port_mut();
        (port.functions, port.invalid, port.absent) = (functions, invalid, absent);
    });
    0
}

/// Each calls the profiler's method with its arguments.
macro_rules! forward {
    ($(
        $function:ident => $method:ident($($argument:ident),*) $(-> $type:ty = $result:literal)?;
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($($argument: u32),*) $(-> $type)? {
            PROFILER.with(|profiler| profiler.$method($($argument),*));
            $($result)?
        }
    )*};
}

forward! {
    syn_prof_enable => enable() -> c_int = 0;
    syn_prof_disable => disable() -> c_int = 0;
    syn_prof_enable_layer_trace => enable_layer_trace() -> c_int = 0;
    syn_prof_mark_start => mark_start();
    syn_prof_mark_preprocess_done => mark_preprocess_done();
    syn_prof_mark_npu_done => mark_npu_done();
    syn_prof_mark_end => mark_end();
    syn_prof_mark_layer_start => mark_layer_start(index);
    syn_prof_mark_layer_done => mark_layer_done();
    syn_prof_mark_ipc_start => mark_ipc_start();
    syn_prof_mark_ipc_done => mark_ipc_done(remote_us);
    syn_prof_note_arena_use => note_arena_use(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn syn_prof_frame_id() -> u32 {
    PROFILER.with(|profiler| profiler.frame_id())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syn_prof_get_last(out: *mut SynProfResult) -> c_int {
    let read = |profiler: &Profiler<_, LAYERS>| {
        profiler.last().map(|last| SynProfResult {
            total_us: last.total_us,
            preprocess_us: last.preprocess_us,
            npu_us: last.npu_us,
            postprocess_us: last.postprocess_us,
            ipc_overhead_us: last.ipc_overhead_us,
            mem_peak_bytes: last.mem_peak_bytes.or(last.inference_peak_bytes).unwrap_or(0),
            npu_utilization_pct: last.npu_utilization_pct,
        })
    };
    // SAFETY: the caller's promise.
    unsafe { answer(out, read) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syn_prof_get_layer_time(index: u32, us: *mut u32) -> c_int {
    // SAFETY: the caller's promise. Upstream writes 0 where it has no time.
    unsafe {
        answer(us, |_| Some(0));
        answer(us, |profiler| profiler.layer_us(index))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syn_prof_get_inference_peak(bytes: *mut u32) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { answer(bytes, |profiler| profiler.last()?.inference_peak_bytes) }
}

#[unsafe(no_mangle)]
extern "C" fn syn_prof_print_summary() {
    // SAFETY: there is no function of the caller's.
    unsafe { show(PROFILER.with(|profiler| profiler.summary()), None, core::ptr::null_mut()) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn syn_prof_command(
    argument: *const c_char,
    print: Option<Print>,
    context: *mut c_void,
) -> c_int {
    // SAFETY: it is null or a string.
    let argument = if argument.is_null() { c"" } else { unsafe { CStr::from_ptr(argument) } };
    let (result, invalid) = PROFILER
        .with(|profiler| (profiler.command(argument.to_bytes()), profiler.port_mut().invalid));
    let (Ok(summary) | Err(summary)) = result;
    // SAFETY: the caller's promise.
    unsafe { show(summary, print, context) };
    if result.is_ok() { 0 } else { -invalid }
}
