//! A remote domain's side of itrace: one profiler, which a host opens and code here shares.
//!
//! It is generic over its port, so a program that has no agent links none of it.

mod counting;
mod list;
mod log;
mod queue;
mod sections;
mod serve;

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Release};

use counting::Counting;
pub use counting::{Event, MAX_EVENTS, Measured};
use queue::Queue;
pub use sections::Section;
use sections::Sections;
use serve::Inbox;

use super::word::AtomicPtr;
pub use crate::format::remote::Refusal;

/// The major number in the high 16 bits, as `itrace.h` has them.
pub const ITRACE_VERSION: u32 = 1;

/// What the processor's program supplies. `lateframe_dsp.h` says what each must do.
pub trait Port {
    fn lock(&self) -> u32;
    fn unlock(&self, key: u32);
    /// The most bytes that the log can have.
    fn log_len(&self) -> usize;
    /// Starts the firmware recorder as a stream, in the first `len` bytes of the log.
    fn start_recorder(&self, len: usize, core: u8, names: u16) -> Result<(), Refusal>;
    fn write(&self, bytes: &[u8]);
    fn version(&self) -> &[u8];
    fn thread(&self) -> Option<u32>;
    fn cycles(&self) -> Option<u64>;
    fn pmu_counters(&self) -> u32;
    fn reserve_pmu(&self, least: u32, most: u32, timeout_us: u32) -> u32;
    fn select_pmu(&self, counter: u32, opcode: u32, stid: u32) -> bool;
    fn read_pmu(&self, counter: u32) -> u32;
    fn assign_stid(&self, stid: u32) -> Option<u32>;
}

/// For static storage. All zeros is a new one, so it takes no flash.
pub struct Agent<P> {
    port: AtomicPtr<P>,
    /// A function of the port's or the user's is running, and must not reach the profiler.
    is_busy: UnsafeCell<bool>,
    profiler: UnsafeCell<Profiler>,
    inbox: UnsafeCell<Inbox>,
}

// SAFETY: the port's lock guards the first two cells, and `receive` has only one caller at a time.
unsafe impl<P: Sync> Sync for Agent<P> {}

struct Profiler {
    is_open: bool,
    domain: u32,
    queue: Queue,
    counting: Counting,
    sections: Sections,
}

impl<P: Port + 'static> Agent<P> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        let (queue, counting, sections) = (Queue::new(), Counting::new(), Sections::new());
        let profiler = Profiler { is_open: false, domain: 0, queue, counting, sections };
        Self {
            port: AtomicPtr::new(core::ptr::null_mut()),
            is_busy: UnsafeCell::new(false),
            profiler: UnsafeCell::new(profiler),
            inbox: UnsafeCell::new(Inbox::new()),
        }
    }

    /// False if it has a port already.
    ///
    /// # Safety
    /// Nothing else calls this meanwhile. The port's lock nests, and keeps out every other caller.
    pub unsafe fn set_port(&self, port: &'static P) -> bool {
        let is_first = self.port().is_err();
        if is_first {
            self.port.store(core::ptr::from_ref(port).cast_mut(), Release);
        }
        is_first
    }

    fn port(&self) -> Result<&'static P, Refusal> {
        // SAFETY: it is null, or was stored from a reference that lasts.
        unsafe { self.port.load(Acquire).as_ref() }.ok_or(Refusal::NotOpen)
    }

    fn locked<R>(
        &self,
        work: impl FnOnce(&mut Profiler, &P) -> Result<R, Refusal>,
    ) -> Result<R, Refusal> {
        let port = self.port()?;
        let key = port.lock();
        // SAFETY: the lock keeps other threads out, and the flag a second call on this one.
        let result = unsafe {
            match self.is_busy.get().replace(true) {
                true => Err(Refusal::BadState),
                false => {
                    let result = work(&mut *self.profiler.get(), port);
                    self.is_busy.get().write(false);
                    result
                }
            }
        };
        port.unlock(key);
        result
    }

    /// Runs `work` under the lock, if a host has the profiler open.
    fn with<R>(
        &self,
        work: impl FnOnce(&mut Profiler, &P) -> Result<R, Refusal>,
    ) -> Result<R, Refusal> {
        self.locked(|profiler, port| match profiler.is_open {
            true => work(profiler, port),
            false => Err(Refusal::NotOpen),
        })
    }

    /// Returns the length of the log.
    fn open(&self, domain: u32, wanted_len: u64) -> Result<usize, Refusal> {
        // A host that went away without closing leaves it open.
        if self.close().is_ok() {
            super::stop();
        }
        self.locked(|profiler, port| {
            let most = port.log_len().min(crate::format::board::Commit::MAX_BUFFER_LEN as usize);
            let len = if wanted_len == 0 { most } else { wanted_len.min(most as u64) as usize };
            port.start_recorder(len, domain as u8, (len / 128).clamp(16, 1024) as u16)?;
            (profiler.is_open, profiler.domain) = (true, domain);
            profiler.queue.reset();
            profiler.sections.reset();
            profiler.counting.reset();
            Ok(len)
        })
    }

    /// The recorder goes on, so that its log can be sent.
    fn close(&self) -> Result<(), Refusal> {
        self.deregister_events()?;
        self.with(|profiler, _| {
            profiler.is_open = false;
            Ok(())
        })
    }

    /// The number that the host opened it by.
    pub fn domain(&self) -> Result<u32, Refusal> {
        self.with(|profiler, _| Ok(profiler.domain))
    }

    pub fn version(&self) -> Result<&'static [u8], Refusal> {
        self.domain().and(self.port()).map(P::version)
    }
}
