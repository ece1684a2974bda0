//! Threads that come and go, and signal handlers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use lateframe::span;

use crate::harness::{Sandbox, on_signal, run, spans, tests};

tests![
    a_process_whose_main_thread_has_left_still_ends,
    threads_give_their_chunks_back_as_they_exit,
    a_thread_locals_destructor_may_record,
    threads_may_race_to_define_names,
    a_thread_may_still_be_recording_at_exit,
    signal_handlers_lose_nothing_and_nest_where_they_ran,
];

fn threads_give_their_chunks_back_as_they_exit(sandbox: &Sandbox) {
    // Four times as many threads as the pool has chunks.
    let report = sandbox.record("", || {
        let one = |_| thread::spawn(|| spans("short", 2)).join().unwrap();
        (0..20).for_each(|_| crate::harness::with_drain_keeping_up(|| (0..100).for_each(one)));
    });
    report.assert_whole();
    assert_eq!(report.count("short"), 4000);
}

fn a_thread_locals_destructor_may_record(sandbox: &Sandbox) {
    struct Records;

    impl Drop for Records {
        fn drop(&mut self) {
            spans("destructor", 1);
        }
    }

    thread_local!(static LOCAL: Records = const { Records });

    extern "C" fn key_destructor(_: *mut libc::c_void) {
        spans("key destructor", 1);
    }

    let report = sandbox.record("", || {
        let work = || {
            LOCAL.with(|_| spans("body", 1));
            let mut key = 0;
            // SAFETY: the key is ours, and its destructor ignores the value.
            unsafe {
                libc::pthread_key_create(&mut key, Some(key_destructor));
                libc::pthread_setspecific(key, std::ptr::dangling());
            }
        };
        thread::spawn(work).join().unwrap();
    });
    report.assert_whole();
    assert_eq!(["body", "destructor", "key destructor"].map(|name| report.count(name)), [1; 3]);
    assert_eq!(report.list("/domains/0/tracks").len(), 1);
}

fn threads_may_race_to_define_names(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let start = std::sync::Barrier::new(4);
        let work = || {
            start.wait();
            (0..2000).for_each(|at| drop(span!(format!("name {at}"))));
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    });
    report.assert_whole();
    assert_eq!(report.list("/spans").len(), 2000);
    assert!(report.list("/spans").iter().all(|row| row["count"] == 4));
}

fn a_thread_may_still_be_recording_at_exit(sandbox: &Sandbox) {
    let mut application = sandbox.application(|| {
        let (started, has_started) = std::sync::mpsc::channel();
        thread::spawn(move || {
            spans("busy", 1000);
            started.send(()).unwrap();
            spans("busy", u64::MAX);
        });
        has_started.recv().unwrap();
    });
    run(application.env("LATEFRAME_OUTPUT", "trace.lft")).expect(0);
    let report = sandbox.report("trace.lft");
    assert!(report.count("busy") >= 1000 && report.0["health"]["intact"] == true);
    assert!(sandbox.pools().is_empty());
}

fn signal_handlers_lose_nothing_and_nest_where_they_ran(sandbox: &Sandbox) {
    static HANDLED: AtomicU64 = AtomicU64::new(0);

    extern "C" fn handler(_: i32) {
        let _span = span!("handler");
        lateframe::marker(["even", "odd"][HANDLED.fetch_add(1, Relaxed) as usize % 2]);
    }

    let mut recorder = sandbox.recorder("--pool-size 64MiB", || {
        let every = |tv_usec| {
            let period = libc::timeval { tv_sec: 0, tv_usec };
            let timer = libc::itimerval { it_interval: period, it_value: period };
            // SAFETY: the call only reads `timer`.
            unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut()) };
        };
        on_signal(libc::SIGALRM, handler);
        let _outer = span!("outer");
        every(100);
        let mut count = 0;
        while HANDLED.load(Relaxed) < 2000 {
            drop(span!("loop"));
            count += 1;
        }
        every(0);
        println!("{count} {}", HANDLED.load(Relaxed));
    });
    let printed = run(&mut recorder).expect(0).stdout;
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!(printed, format!("{} {}\n", report.count("loop"), report.count("handler")));
    assert_eq!(report.list("/domains/0/tracks").len(), 1);
    let all_self = ["outer", "loop", "handler"].map(|name| report.span(name).at("/self_ns"));
    assert_eq!(all_self.iter().sum::<u64>(), report.span("outer").at("/total_ns"));
}

fn a_process_whose_main_thread_has_left_still_ends(sandbox: &Sandbox) {
    let mut application = sandbox.application(|| {
        let counters = lateframe::counters::Counters::of_process(Vec::new()).unwrap();
        std::mem::forget(std::sync::Arc::new(counters).sample_every(Duration::from_secs(600)));
        thread::spawn(|| {
            thread::sleep(Duration::from_millis(1500));
            spans("work", 10);
        });
        // SAFETY: as `pthread_exit` does at last, without unwinding through this.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    });
    let mut child = application.env("LATEFRAME_OUTPUT", "trace.lft").spawn().unwrap();
    crate::harness::await_that(|| child.try_wait().unwrap().is_some());
    assert_eq!(sandbox.report("trace.lft").count("work"), 10);
}
