//! `lateframe_firmware.h`. Its names and runs have the layout of Rust's, and the recorder's hot
//! path is exported as it is.

use core::ffi::{c_char, c_int, c_void};
use core::mem::MaybeUninit;

use lateframe_core::firmware::{
    self, Clock, Config, Interrupt, Lock, Mode, Name, Run, Sink, StartError, TaskEvent,
};

type Write = Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, len: usize)>;
type Print = Option<unsafe extern "C" fn(context: *mut c_void, line: *const c_char)>;
/// A null name or run is passed over.
type NameRef<'a> = Option<&'a Name<'a>>;
type RunRef = Option<&'static Run>;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CConfig {
    counter: *const u32,
    read: Option<extern "C" fn() -> u32>,
    hertz: u32,
    bits: u8,
    counts_down: bool,
    mode: u8,
    pub(crate) core: u8,
    pub(crate) names: u16,
    domain: *const c_char,
    pub(crate) this_core: Option<extern "C" fn() -> u32>,
    pub(crate) lock: Option<extern "C" fn() -> u32>,
    pub(crate) unlock: Option<extern "C" fn(u32)>,
}

const BAD_CONFIG: c_int = -7;
/// From the status -1 down.
const ERRORS: [StartError; 6] = [
    StartError::BufferTooSmall(0),
    StartError::StuckClock,
    StartError::BadClock,
    StartError::NoLock,
    StartError::BadCore,
    StartError::AlreadyStarted,
];

unsafe fn bytes<'a>(buffer: *mut c_void, len: usize) -> &'a mut [MaybeUninit<u8>] {
    if buffer.is_null() {
        &mut []
    } else {
        // SAFETY: the C caller's promise.
        unsafe { core::slice::from_raw_parts_mut(buffer.cast(), len) }
    }
}

/// A C string's bytes, which are none for null. A C library's `strlen` can take 200 bytes of flash.
#[inline(never)]
pub(crate) unsafe fn text<'a>(string: *const c_char) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: the C caller's promise. Volatile, so that this does not become a call to `strlen`.
    unsafe {
        while !string.is_null() && string.add(len).read_volatile() != 0 {
            len += 1;
        }
        if len == 0 { &[] } else { core::slice::from_raw_parts(string.cast(), len) }
    }
}

pub(crate) unsafe fn start(buffer: *mut c_void, len: usize, given: &CConfig, mode: Mode) -> c_int {
    // SAFETY: the header asks for a register that can be read, a string and a sound lock.
    let config = unsafe {
        let clock = match given.read {
            Some(read) => Clock::function(read, given.bits, given.hertz),
            None => Clock::register(
                given.counter,
                if given.counter.is_null() { 0 } else { given.bits },
                given.hertz,
            ),
        };
        let config = Config::new(if given.counts_down { clock.counting_down() } else { clock });
        let config = config.mode(mode).core_from_bytes(given.core, text(given.domain));
        match (given.lock, given.unlock) {
            (Some(lock), Some(unlock)) => config.lock(Lock::new(lock, unlock)),
            (None, None) => config,
            _ => return BAD_CONFIG,
        }
    };
    let config = given.this_core.into_iter().fold(config, Config::shared_by_cores);
    let config = if given.names == 0 { config } else { config.names(given.names) };
    // SAFETY: the header asks for a buffer that stays.
    let Err(error) = firmware::start(unsafe { bytes(buffer, len) }, &config) else { return 0 };
    match error {
        StartError::BufferTooSmall(_) => -1,
        StartError::StuckClock => -2,
        StartError::BadClock => -3,
        StartError::NoLock => -4,
        StartError::BadCore => -5,
        StartError::AlreadyStarted => -6,
        _ => BAD_CONFIG,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_start(
    buffer: *mut c_void,
    len: usize,
    config: Option<&CConfig>,
) -> c_int {
    static MODES: [Mode; 3] = [Mode::RING, Mode::STOP_WHEN_FULL, Mode::STREAM];
    let Some((config, &mode)) = config.and_then(|it| Some((it, MODES.get(usize::from(it.mode))?)))
    else {
        return BAD_CONFIG;
    };
    // SAFETY: the caller's promise.
    unsafe { start(buffer, len, config, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_start_worst_frames(
    buffer: *mut c_void,
    len: usize,
    config: Option<&CConfig>,
    frames: u8,
) -> c_int {
    // SAFETY: the caller's promise.
    config.map_or(BAD_CONFIG, |config| unsafe {
        start(buffer, len, config, Mode::worst_frames(frames))
    })
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_error(status: c_int) -> *const c_char {
    let message = match ERRORS.get(!status as usize) {
        Some(error) => error.message(),
        None if status == 0 => c"no error",
        None => c"the configuration is null, or has an unknown mode or half a lock",
    };
    message.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_start_dwt() -> *const u32 {
    // SAFETY: the header asks for a Cortex-M.
    unsafe { Clock::dwt(0) }.address()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_start_systick() -> *const u32 {
    // SAFETY: the header asks for a Cortex-M.
    unsafe { Clock::systick(0) }.address()
}

/// Each does nothing if an argument before the semicolon is null.
macro_rules! forward {
    ($(
        $function:ident($($given:ident: $optional:ty),* $(; $($plain:ident: $type:ty),*)?)
            => $body:expr;
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($($given: $optional,)* $($($plain: $type),*)?) {
            $(let Some($given) = $given else { return };)*
            $body;
        }
    )*};
}

forward! {
    lateframe_fw_stop() => firmware::stop();
    lateframe_fw_marker(name: NameRef) => firmware::marker(name);
    lateframe_fw_counter(name: NameRef; value: i32) => firmware::counter(name, value);
    lateframe_fw_sent(link: NameRef; number: u32) => firmware::sent(link, number);
    lateframe_fw_received(link: NameRef; number: u32) => firmware::received(link, number);
    lateframe_fw_begin_frame_with_id(run: RunRef; id: u32) => run.frame(id).begin();
    lateframe_fw_begin_stage(name: NameRef, run: RunRef; id: u32)
        => firmware::begin_stage(name, run.frame(id));
    lateframe_fw_ready_for(stage: NameRef, run: RunRef; id: u32) => run.frame(id).ready_for(stage);
    lateframe_fw_finish_frame(run: RunRef; id: u32) => run.frame(id).finish();
    lateframe_fw_discard_frame(reason: NameRef, run: RunRef; id: u32)
        => run.frame(id).discard(reason);
    lateframe_fw_keep_time() => firmware::keep_time();
    lateframe_fw_clock_wrapped() => firmware::clock_wrapped();
    lateframe_fw_clock_changed(; hertz: u32) => firmware::clock_changed(hertz);
    lateframe_fw_watch_clock() => firmware::watch_clock();
    lateframe_fw_begin_sleep() => firmware::begin_sleep();
    lateframe_fw_end_sleep(; ticks: u32, hertz: u32) => firmware::end_sleep(ticks, hertz);
    lateframe_fw_clock_ticked(; ticks: u32, hertz: u32) => firmware::clock_ticked(ticks, hertz);
    lateframe_fw_on_start(hook: Option<extern "C" fn()>) => firmware::on_start(hook);
    lateframe_fw_task_event(; code: u32, task: NameRef)
        => TaskEvent::from_code(code).inspect(|&event| firmware::task_event(event, task));
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_begin_frame(run: RunRef) -> u32 {
    run.map_or(0, |run| run.begin_frame().id())
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_enter_interrupt(name: &Name) -> Interrupt {
    firmware::interrupt(name)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_leave_interrupt(entered: Interrupt) {
    drop(entered);
}

fn with_sink<R: Default>(write: Write, context: *mut c_void, send: impl FnOnce(Sink) -> R) -> R {
    write.map_or(R::default(), |write| {
        // SAFETY: the C caller's promise.
        send(&mut |bytes| unsafe { write(context, bytes.as_ptr(), bytes.len()) })
    })
}

fn with_lines<R: Default>(print: Print, context: *mut c_void, send: impl FnOnce(Sink) -> R) -> R {
    let Some(print) = print else { return R::default() };
    let mut line = |text: &str| {
        let mut ended = [0u8; 72];
        ended.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        // SAFETY: the C caller's promise. A line is shorter than the array, so it ends in a zero.
        unsafe { print(context, ended.as_ptr().cast()) };
    };
    firmware::hex_lines(&mut line, send)
}

forward! {
    lateframe_fw_drain(; write: Write, context: *mut c_void)
        => with_sink(write, context, firmware::drain);
    lateframe_fw_drain_lines(; print: Print, context: *mut c_void)
        => with_lines(print, context, firmware::drain);
}

fn flush(sink: Sink) -> u32 {
    firmware::try_flush(sink).err().map_or(0, |unsent| unsent.bytes)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_flush(write: Write, context: *mut c_void) -> u32 {
    with_sink(write, context, flush)
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_fw_flush_lines(print: Print, context: *mut c_void) -> u32 {
    with_lines(print, context, flush)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_send_previous(
    buffer: *mut c_void,
    len: usize,
    write: Write,
    context: *mut c_void,
) -> bool {
    // SAFETY: the caller's promise.
    with_sink(write, context, |sink| firmware::send_previous(unsafe { bytes(buffer, len) }, sink))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_fw_send_previous_lines(
    buffer: *mut c_void,
    len: usize,
    print: Print,
    context: *mut c_void,
) -> bool {
    // SAFETY: the caller's promise.
    with_lines(print, context, |sink| firmware::send_previous(unsafe { bytes(buffer, len) }, sink))
}
