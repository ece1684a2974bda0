//! Has the kernel copy a running thread's registers and stack as it uses CPU time.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use lateframe_pool::timer_samples::STACK_LEN;
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::{bindings as abi, ioctls, perf_event_open};

use super::memory::word_at;
use super::unwind::{Copied, Registers};
use crate::linux::status::ThreadId;

/// The CPU time between copies, for a stage that is on time and for one that is late.
const PERIOD_NS: [u64; 2] = [3_000_000, 800_000];
/// Where time in the kernel cannot be sampled, a copy is also made at one page fault in this many.
const FAULTS: u64 = 1024;
/// Each ring is locked memory, of which an ordinary user has 8 MiB.
const RING_LEN: usize = 256 << 10;
const MOST_SAMPLERS: usize = 16;
/// As the kernel numbers them: the frame pointer, on AArch64 the link register, the stack pointer and the program counter.
const REGISTERS: u64 = if cfg!(target_arch = "x86_64") { 0b111 << 6 } else { 0b1111 << 29 };

/// The right to open samplers.
pub(super) struct Perf {
    sees_kernel: bool,
    /// The machine's first event takes tens of milliseconds to open, so one stays open. Each sampler has a reference.
    first: Rc<OwnedFd>,
}

fn open(
    thread: ThreadId,
    (event, period): (u32, u64),
    sees_kernel: bool,
    leader: Option<&OwnedFd>,
) -> Option<OwnedFd> {
    let mut attributes = abi::perf_event_attr {
        type_: abi::PERF_TYPE_SOFTWARE,
        size: abi::PERF_ATTR_SIZE_VER5,
        config: event.into(),
        sample_type: u64::from(
            abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER,
        ),
        sample_regs_user: REGISTERS,
        sample_stack_user: STACK_LEN as u32,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.sample_period = period;
    attributes.set_use_clockid(1);
    attributes.set_disabled(leader.is_none().into());
    attributes.set_exclude_kernel((!sees_kernel).into());
    attributes.set_exclude_hv(1);
    let (leader, flags) = (leader.map_or(-1, AsRawFd::as_raw_fd), abi::PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: the call only reads the attributes, and a descriptor that comes back is new.
    unsafe {
        let found = perf_event_open(&mut attributes, thread as libc::pid_t, -1, leader, flags);
        (found >= 0).then(|| OwnedFd::from_raw_fd(found))
    }
}

impl Perf {
    /// `None` where perf events are refused.
    pub(super) fn probe() -> Option<Self> {
        let probe = |sees_kernel| {
            let first = open(0, (abi::PERF_COUNT_SW_TASK_CLOCK, PERIOD_NS[0]), sees_kernel, None)?;
            Some(Self { sees_kernel, first: Rc::new(first) })
        };
        probe(true).or_else(|| probe(false))
    }

    /// How many more samplers there may be.
    pub(super) fn room(&self) -> usize {
        (MOST_SAMPLERS + 1).saturating_sub(Rc::strong_count(&self.first))
    }

    pub(super) fn open(&self, thread: ThreadId) -> Option<Sampler> {
        let clock =
            open(thread, (abi::PERF_COUNT_SW_TASK_CLOCK, PERIOD_NS[0]), self.sees_kernel, None)?;
        // SAFETY: the call has no arguments to get wrong.
        let page_len = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let ring = MmapOptions::new().len(page_len + RING_LEN).map_raw(&clock).ok()?;
        let faults = (!self.sees_kernel)
            .then(|| open(thread, (abi::PERF_COUNT_SW_PAGE_FAULTS, FAULTS), false, Some(&clock)))
            .flatten();
        if let Some(faults) = &faults {
            // SAFETY: both descriptors are open events.
            unsafe { ioctls::SET_OUTPUT(faults.as_raw_fd(), clock.as_raw_fd()) };
        }
        Some(Sampler {
            clock,
            _faults: faults,
            ring,
            period_ns: None,
            _counted: Rc::clone(&self.first),
        })
    }
}

pub(super) struct Sampler {
    clock: OwnedFd,
    _faults: Option<OwnedFd>,
    ring: MmapRaw,
    /// `None` while it is paused.
    period_ns: Option<u64>,
    _counted: Rc<OwnedFd>,
}

impl Sampler {
    pub(super) fn run(&mut self, is_urgent: bool) {
        let period_ns = PERIOD_NS[usize::from(is_urgent)];
        let before = self.period_ns.replace(period_ns);
        if before != Some(period_ns) {
            before.is_none().then(|| self.take(u64::MAX));
            // SAFETY: the descriptor is an open event, and the first call reads only the period.
            unsafe {
                libc::ioctl(self.clock.as_raw_fd(), abi::PERIOD as _, &raw const period_ns);
                before.is_none().then(|| ioctls::ENABLE(self.clock.as_raw_fd(), 0));
            }
        }
    }

    pub(super) fn pause(&mut self) {
        if self.period_ns.take().is_some() {
            // SAFETY: the descriptor is an open event.
            unsafe { ioctls::DISABLE(self.clock.as_raw_fd(), 0) };
        }
    }

    /// Empties the ring, and gives the copies from `since_ns` on.
    pub(super) fn take(&mut self, since_ns: u64) -> Vec<Copied> {
        let page = self.ring.as_mut_ptr().cast::<abi::perf_event_mmap_page>();
        // SAFETY: the mapping is that page and then the ring, where the kernel leaves alone all that
        // lies between the tail and the head.
        let (head, tail, data) = unsafe {
            let [head, tail] = [&raw mut (*page).data_head, &raw mut (*page).data_tail]
                .map(|it| AtomicU64::from_ptr(it));
            (head.load(Acquire), tail, self.ring.as_ptr().add(self.ring.len() - RING_LEN))
        };
        let bytes = |from: u64, len: usize| {
            let start = from as usize % RING_LEN;
            let first_len = len.min(RING_LEN - start);
            // SAFETY: as above. No record is longer than the ring.
            unsafe {
                [(start, first_len), (0, len - first_len)]
                    .map(|(at, len)| std::slice::from_raw_parts(data.add(at), len))
                    .concat()
            }
        };
        let word = |at: u64| word_at(&bytes(at, 8), 0).unwrap_or(0);
        let (mut at, mut copies, count) =
            (tail.load(Acquire), Vec::new(), u64::from(REGISTERS.count_ones()));
        while at < head {
            let (kind, len) = (word(at) as u32, (word(at) >> 48).max(8));
            // The header, the time, the kind of registers, those, the stack's room, the stack and its length.
            if kind == abi::PERF_RECORD_SAMPLE
                && word(at + 8) >= since_ns
                && word(at + 16) == u64::from(abi::PERF_SAMPLE_REGS_ABI_64)
            {
                let [fp, lr, sp, pc] =
                    [0, 1, count - 2, count - 1].map(|place| word(at + 24 + 8 * place));
                let stack_len =
                    word(at + len - 8).min(word(at + 24 + 8 * count)).min(STACK_LEN as u64);
                let stack = Some(bytes(at + 32 + 8 * count, stack_len as usize));
                copies.push(Copied { registers: Registers { pc, sp, fp: Some(fp), lr }, stack });
            }
            at += len;
        }
        tail.store(head, Release);
        copies
    }
}
