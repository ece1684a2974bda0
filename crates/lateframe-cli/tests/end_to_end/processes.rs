//! Forks, children and siblings.

use std::os::unix::process::CommandExt;

use lateframe::{Run, span};

use crate::harness::{
    Sandbox, await_success, await_that, command, fork, on_signal, rendezvous, run, spans, tests,
};

tests![
    a_forked_child_has_its_own_pool_and_names,
    forked_children_share_a_runs_numbering,
    forking_is_safe_while_other_threads_record,
    a_childs_first_event_may_be_in_a_signal_handler,
    a_raw_clone_stays_out_of_its_parents_pool,
    spans_open_at_exec_do_not_adopt_the_new_programs,
    a_daemon_takes_over_the_drain_from_its_parent,
    a_fork_as_the_drain_starts_inherits_no_lock,
    siblings_given_one_output_share_it,
];

fn a_forked_child_has_its_own_pool_and_names(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let shared = || drop(span!("shared"));
        spans("parent only", 1);
        shared();
        let mut around = Some(span!("around"));
        let child = fork(|| {
            around.take();
            (0..20_000).for_each(|_| shared());
            await_success(fork(|| spans("grandchild", 7)));
        });
        (0..20_000).for_each(|_| shared());
        await_success(child);
    });
    report.assert_whole();
    let counts = ["parent only", "shared", "around", "grandchild"].map(|name| report.count(name));
    assert_eq!(counts, [1, 40_001, 1, 7]);
    assert_eq!(report.list("/domains/0/tracks").len(), 3);
    assert_eq!((sandbox.files(), sandbox.pools()), (vec!["trace.lft".into()], vec![]));
}

fn forked_children_share_a_runs_numbering(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let server = Run::new("server");
        let serve = || (0..100).for_each(|_| server.begin_frame().finish());
        [fork(serve), fork(serve), fork(serve)].into_iter().for_each(await_success);
        assert_eq!(server.begin_frame().id(), 300);
    });
    assert_eq!((report.list("/runs").len(), report.at("/frames/count")), (1, 300));
}

fn forking_is_safe_while_other_threads_record(sandbox: &Sandbox) {
    let mut application = sandbox.application(|| {
        let worker = std::thread::spawn(|| spans("worker", 100_000));
        (0..100).for_each(|_| await_success(fork(|| spans("child", 10))));
        worker.join().unwrap();
    });
    run(application.env("LATEFRAME_OUTPUT", "trace.lft").env("LATEFRAME_POOL_SIZE", "1MB"))
        .expect(0);
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!((report.count("worker"), report.count("child")), (100_000, 1000));
    assert!(sandbox.pools().is_empty());
}

fn a_childs_first_event_may_be_in_a_signal_handler(sandbox: &Sandbox) {
    extern "C" fn handler(_: i32) {
        let _span = span!("handler");
    }

    let mut application = sandbox.application(|| {
        on_signal(libc::SIGUSR1, handler);
        await_success(fork(|| {
            let before = crate::limits::allocations();
            crate::harness::kill(std::process::id(), libc::SIGUSR1);
            assert_eq!(crate::limits::allocations(), before);
        }));
    });
    run(application.env("LATEFRAME_OUTPUT", "trace.lft")).expect(0);
    assert_eq!(sandbox.report("trace.lft").count("handler"), 1);
}

fn a_raw_clone_stays_out_of_its_parents_pool(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        spans("parent", 1);
        // SAFETY: with these flags it is a fork, of a process that has one thread.
        #[cfg(target_os = "linux")]
        match unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } {
            0 => {
                spans("clone", 20_000);
                // SAFETY: it does not return.
                unsafe { libc::_exit(0) }
            }
            child => await_success(child as i32),
        }
        spans("parent", 1);
    });
    report.assert_whole();
    assert_eq!((report.count("parent"), report.at("/health/events")), (2, 4));
}

fn spans_open_at_exec_do_not_adopt_the_new_programs(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let _stage = lateframe::stage!("launch", Run::new("launcher").begin_frame());
        panic!("{}", command(|| spans("after", 5)).exec());
    });
    assert_eq!((report.count("after"), report.at("/health/unfinished_spans")), (5, 1));
    assert!(report.span("after").0["stage"].is_null());
}

fn a_daemon_takes_over_the_drain_from_its_parent(sandbox: &Sandbox) {
    let mut application = sandbox.application(|| {
        spans("parent", 3);
        fork(|| {
            rendezvous();
            // More than the pool holds, so it takes a drain.
            for round in 1..=10 {
                spans("daemon", 20_000);
                await_that(|| {
                    std::fs::metadata("trace.lft").unwrap().len() > round * 120_000 - 10_000
                });
            }
            std::process::exit(0);
        });
    });
    application.env("LATEFRAME_OUTPUT", "trace.lft").env("LATEFRAME_POOL_SIZE", "512KiB");
    assert!(application.status().unwrap().success());
    std::fs::write(sandbox.path("go"), "").unwrap();
    await_that(|| sandbox.pools().is_empty());
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!((report.count("parent"), report.count("daemon")), (3, 200_000));
}

fn a_fork_as_the_drain_starts_inherits_no_lock(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        for micros in 0..300 {
            let recording =
                lateframe::Options::new().pool_size(512 << 10).start("trace.lft").unwrap();
            crate::harness::spin(micros);
            await_success(fork(|| {
                let links = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
                let mut files = links.filter_map(|link| link.path().read_link().ok());
                let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
                if files.any(|file| file.ends_with("drain")) || maps.contains("/drain\n") {
                    std::process::abort();
                }
            }));
            recording.finish().unwrap();
        }
    }))
    .expect(0);
}

fn siblings_given_one_output_share_it(sandbox: &Sandbox) {
    let mut first = sandbox.application(|| {
        spans("first", 1);
        rendezvous();
        spans("first", 1);
    });
    let mut first = first.env("LATEFRAME_OUTPUT", "trace.lft").spawn().unwrap();
    sandbox.await_file("ready");
    let mut second = sandbox.application(|| spans("second", 3));
    run(second.env("LATEFRAME_OUTPUT", sandbox.path("trace.lft"))).expect(0);
    std::fs::write(sandbox.path("go"), "").unwrap();
    assert!(first.wait().unwrap().success());
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!((report.count("first"), report.count("second")), (2, 3));
}
