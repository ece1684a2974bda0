//! `lateframe_dsp.h`.

mod itrace;

use core::ffi::{CStr, c_char, c_int, c_void};

use lateframe_core::firmware::agent::{Agent, Port, Refusal};
use lateframe_core::firmware::{Mode, mask_interrupts, restore_interrupts};

use crate::firmware::{self, CConfig};

static AGENT: Agent<CPort> = Agent::new();

#[repr(C)]
struct CPort {
    recorder: CConfig,
    log: *mut c_void,
    log_size: usize,
    write: Option<extern "C" fn(*const u8, usize)>,
    version: *const c_char,
    thread: Option<extern "C" fn() -> u32>,
    cycles: Option<extern "C" fn() -> u64>,
    pmu_counters: u32,
    select_pmu: Option<extern "C" fn(u32, u32, u32) -> bool>,
    read_pmu: Option<extern "C" fn(u32) -> u32>,
    reserve_pmu: Option<extern "C" fn(u32, u32, u32) -> u32>,
    assign_stid: Option<extern "C" fn(u32) -> u32>,
}

// SAFETY: it is only read, and its log is reached only under its lock.
unsafe impl Sync for CPort {}

impl Port for CPort {
    fn lock(&self) -> u32 {
        self.recorder.lock.map_or_else(mask_interrupts, |lock| lock())
    }

    fn unlock(&self, key: u32) {
        self.recorder.unlock.map_or_else(|| restore_interrupts(key), |unlock| unlock(key));
    }

    fn log_len(&self) -> usize {
        self.log_size
    }

    fn start_recorder(&self, len: usize, core: u8, names: u16) -> Result<(), Refusal> {
        let mut config = self.recorder;
        (config.core, config.names, config.this_core) = (core, names, None);
        // SAFETY: the header asks for a log that stays, and `len` is within it.
        match unsafe { firmware::start(self.log, len, &config, Mode::STREAM) } {
            0 => Ok(()),
            -1 => Err(Refusal::BadParameter),
            _ => Err(Refusal::Failure),
        }
    }

    fn write(&self, bytes: &[u8]) {
        self.write.inspect(|write| write(bytes.as_ptr(), bytes.len()));
    }

    fn version(&self) -> &[u8] {
        // SAFETY: the header asks for a string.
        unsafe { text(self.version) }.unwrap_or_default()
    }

    fn thread(&self) -> Option<u32> {
        self.thread.map(|thread| thread())
    }

    fn cycles(&self) -> Option<u64> {
        self.cycles.map(|cycles| cycles())
    }

    fn pmu_counters(&self) -> u32 {
        self.pmu_counters
    }

    fn reserve_pmu(&self, least: u32, most: u32, timeout_us: u32) -> u32 {
        self.reserve_pmu.map_or(most, |reserve| reserve(least, most, timeout_us))
    }

    fn select_pmu(&self, counter: u32, opcode: u32, stid: u32) -> bool {
        self.select_pmu.is_some_and(|select| select(counter, opcode, stid))
    }

    fn read_pmu(&self, counter: u32) -> u32 {
        self.read_pmu.map_or(0, |read| read(counter))
    }

    fn assign_stid(&self, stid: u32) -> Option<u32> {
        self.assign_stid.map(|assign| assign(stid)).filter(|&stid| stid != 0)
    }
}

/// # Safety
/// It is null or a C string.
unsafe fn text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn code(result: Result<(), Refusal>) -> c_int {
    result.err().map_or(0, |refusal| refusal as c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_dsp_start(port: Option<&'static CPort>) -> c_int {
    let is_whole = |port: &&CPort| {
        let has_pmu = port.select_pmu.is_some() && port.read_pmu.is_some();
        !port.log.is_null()
            && port.write.is_some()
            && port.recorder.lock.is_some() == port.recorder.unlock.is_some()
            && (has_pmu || port.pmu_counters == 0)
    };
    code(port.filter(is_whole).ok_or(Refusal::BadParameter).and_then(|port| {
        // SAFETY: the header asks for one call, and for a sound lock.
        unsafe { AGENT.set_port(port) }.then_some(()).ok_or(Refusal::BadState)
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_dsp_receive(bytes: *const u8, len: usize) {
    if !bytes.is_null() {
        // SAFETY: the header asks for that many bytes, and for one call at a time.
        unsafe { AGENT.receive(core::slice::from_raw_parts(bytes, len)) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_dsp_tick() -> u32 {
    AGENT.tick()
}
