//! With `record --stack-timer`, each thread copies its own stack as it uses CPU time.
//!
//! The signal is `SIGURG`, which does nothing by default, so one that is pending across `exec` is
//! harmless. A program that handles it itself gets no timer.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, fence};
use std::{mem, ptr};

use lateframe_pool::timer_samples::{SLOTS, STACK_LEN, TimerSamples};
use lateframe_pool::{Pool, clock, os};

/// The kernel looks at such timers only at its tick, which may be slower.
const PERIOD_NS: libc::c_long = 2_000_000;

static SAMPLES: AtomicPtr<TimerSamples> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    /// The kernel's id of this thread's timer, with the id of the thread, since a fork keeps no timer.
    static TIMER: Cell<(u64, libc::c_int)> = const { Cell::new((0, 0)) };
}

/// It never allocates.
pub(super) fn start(pool: &Pool) {
    let (_errno, thread) = (os::KeptErrno::new(), os::thread_id());
    if TIMER.get().0 == thread || !install() {
        return;
    }
    pool.set_timer_samples_at(SAMPLES.load(Acquire).addr());
    // SAFETY: all zeros is a valid event and time, and the calls write only to `timer`.
    unsafe {
        let (mut event, mut times, mut timer): (libc::sigevent, libc::itimerspec, libc::c_int) =
            mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGURG);
        event.sigev_notify_thread_id = thread as libc::c_int;
        (times.it_value.tv_nsec, times.it_interval.tv_nsec) = (PERIOD_NS, PERIOD_NS);
        let clock = libc::CLOCK_THREAD_CPUTIME_ID;
        if libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut timer) == 0 {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const times, 0usize);
            TIMER.set((thread, timer));
        }
    }
}

pub(super) fn stop() {
    let (thread, timer) = TIMER.take();
    if thread != 0 && thread == os::thread_id() {
        // SAFETY: the timer is this thread's.
        unsafe { libc::syscall(libc::SYS_timer_delete, timer) };
    }
}

/// Whether this copy of the recorder has the signal.
fn install() -> bool {
    let handler = copy_stack as *const () as libc::sighandler_t;
    // SAFETY: all zeros is a valid action and valid samples, and the handler stays loaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGURG, ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_DFL {
            return action.sa_sigaction == handler;
        }
        let (len, access) = (size_of::<TimerSamples>(), libc::PROT_READ | libc::PROT_WRITE);
        let samples = libc::mmap(
            ptr::null_mut(),
            len,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if samples == libc::MAP_FAILED {
            return false;
        }
        if SAMPLES.compare_exchange(ptr::null_mut(), samples.cast(), Release, Relaxed).is_err() {
            libc::munmap(samples, len);
        }
        (action.sa_sigaction, action.sa_flags) =
            (handler, libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK);
        libc::sigaction(libc::SIGURG, &action, ptr::null_mut()) == 0
    }
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    let [pc, sp, fp] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| context.gregs[it as usize] as u64);
    [pc, sp, fp, 0]
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::mcontext_t) -> [u64; 4] {
    [context.pc, context.sp, context.regs[29], context.regs[30]].map(|it| it as u64)
}

extern "C" fn copy_stack(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    let (_errno, samples) = (os::KeptErrno::new(), SAMPLES.load(Acquire));
    // SAFETY: the samples are mapped for good before the handler is installed, and the count gives
    // this call a slot. The kernel copies the stack, and stops where that ends.
    unsafe {
        let number = AtomicU64::from_ptr(&raw mut (*samples).taken).fetch_add(1, Relaxed);
        let slot = &raw mut (*samples).slots[number as usize % SLOTS];
        let (stamp, registers) =
            (AtomicU64::from_ptr(&raw mut (*slot).stamp), registers(&(*context).uc_mcontext));
        stamp.store(0, Relaxed);
        fence(Release);
        let to = libc::iovec { iov_base: (&raw mut (*slot).stack).cast(), iov_len: STACK_LEN };
        let from = libc::iovec { iov_base: registers[1] as _, iov_len: STACK_LEN };
        let len = libc::syscall(
            libc::SYS_process_vm_readv,
            libc::getpid(),
            &raw const to,
            1usize,
            &raw const from,
            1usize,
            0usize,
        );
        ((*slot).thread, (*slot).at_ns) = (os::thread_id(), clock::now_ns());
        ((*slot).registers, (*slot).stack_len) = (registers, len.max(0) as u64);
        stamp.store(number + 1, Release);
    }
}
