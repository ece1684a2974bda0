//! Recordings that start from code or from the environment.

use std::fs;
use std::io::ErrorKind;

use lateframe::{Options, Recording, Run, span};

use crate::harness::{Sandbox, await_success, command, fork, run, spans, tests};

tests![
    nothing_happens_unless_a_recording_is_on,
    code_may_start_one_recording_after_another,
    recordings_may_end_under_threads_that_are_recording,
    finished_recordings_give_their_memory_back,
    a_recording_from_code_covers_children_and_ends_at_exit,
    only_one_recording_is_on_at_a_time,
    a_program_that_records_itself_gets_its_own_part_under_record,
    a_bad_environment_is_named_and_harms_nothing,
];

fn nothing_happens_unless_a_recording_is_on(sandbox: &Sandbox) {
    let ran = run(&mut sandbox.application(|| {
        let _span = span!("work", never = unreachable());
        Run::new("camera").begin_frame().finish();
        assert_eq!(lateframe::snapshot("snapshot.lft").unwrap_err().kind(), ErrorKind::NotFound);
    }));
    assert_eq!((ran.expect(0).stderr, sandbox.files()), (String::new(), vec![]));
}

fn unreachable() -> usize {
    panic!("an argument was evaluated with recording off")
}

fn code_may_start_one_recording_after_another(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let camera = Run::new("camera");
        let mut straddling = span!("straddling");
        for name in ["first", "second"] {
            let recording = Recording::start(format!("{name}.lft")).unwrap();
            spans(name, 2);
            drop(span!("both"));
            drop(std::mem::replace(&mut straddling, span!("straddling")));
            camera.begin_frame().finish();
            recording.finish().unwrap();
            spans("between", 1);
        }
    }))
    .expect(0);
    for name in ["first", "second"] {
        let report = sandbox.report(&format!("{name}.lft"));
        assert_eq!(
            (report.list("/spans").len(), report.count(name), report.count("both")),
            (2, 2, 1)
        );
        assert_eq!(report.row("/runs", "camera").at("/count"), 1);
        assert_eq!(
            (report.at("/health/unfinished_spans"), report.at("/health/surplus_ends")),
            (1, 0)
        );
    }
}

fn recordings_may_end_under_threads_that_are_recording(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        for _ in 0..2 {
            std::thread::spawn(|| {
                loop {
                    let _outer = span!("outer");
                    spans("inner", 3);
                }
            });
        }
        for round in 0..30 {
            let _recording =
                Options::new().pool_size(1 << 20).start(format!("{round}.lft")).unwrap();
            spans("own", 1);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }))
    .expect(0);
    for round in 0..30 {
        let report = sandbox.report(&format!("{round}.lft"));
        // The other threads may have filled the pool first.
        let is_counted = report.count("own") == 1 || report.at("/health/dropped_events") > 0;
        assert!(is_counted && report.0["health"]["intact"] == true);
        assert_eq!(
            (report.at("/health/surplus_ends"), report.at("/health/missing_events")),
            (0, 0)
        );
        assert!(report.list("/spans").len() <= 3);
    }
}

fn finished_recordings_give_their_memory_back(sandbox: &Sandbox) {
    let ran = run(&mut sandbox.application(|| {
        let mappings_after = |recordings| {
            for _ in 0..recordings {
                let _recording = Options::new().pool_size(1 << 20).start("trace.lft").unwrap();
                spans("work", 1);
            }
            fs::read_to_string("/proc/self/maps").map_or(0, |maps| maps.lines().count())
        };
        let (early, late) = (mappings_after(5), mappings_after(100));
        assert!(late < early + 10, "{early} mappings became {late}");
    }));
    ran.expect(0);
}

fn a_recording_from_code_covers_children_and_ends_at_exit(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let mut recording = Some(Recording::start("trace.lft").unwrap());
        await_success(fork(|| {
            spans("forked", 1);
            recording.take();
        }));
        run(recording.as_ref().unwrap().share_with(&mut command(|| spans("spawned", 1)))).expect(0);
        spans("own", 1);
        std::process::exit(3);
    }))
    .expect(3);
    assert!(sandbox.pools().is_empty());
    let report = sandbox.report("trace.lft");
    assert_eq!(["forked", "spawned", "own"].map(|name| report.count(name)), [1; 3]);
}

fn only_one_recording_is_on_at_a_time(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let _recording = Recording::start("trace.lft").unwrap();
        assert_eq!(Recording::start("other.lft").unwrap_err().kind(), ErrorKind::AlreadyExists);
        let mut second = std::process::Command::new(crate::harness::LATEFRAME);
        run(second.args(["record", "--", "true"]))
            .expect(2)
            .says("another recording is writing it");
        spans("work", 1);
    }))
    .expect(0);
    assert_eq!(
        (sandbox.report("trace.lft").count("work"), sandbox.files()),
        (1, vec!["trace.lft".into()])
    );
}

fn a_program_that_records_itself_gets_its_own_part_under_record(sandbox: &Sandbox) {
    let outer = sandbox.record("", || {
        let camera = Run::new("camera");
        let frames = |name, count| {
            spans(name, count);
            (0..count).for_each(|_| camera.begin_frame().finish());
        };
        frames("before", 1);
        let first = Recording::start("first.lft").unwrap();
        assert_eq!(Recording::start("other.lft").unwrap_err().kind(), ErrorKind::AlreadyExists);
        frames("first", 20);
        first.finish().unwrap();
        Recording::start("trace.lft").unwrap().finish().unwrap();
        std::mem::forget(Recording::start("second.lft").unwrap());
        frames("second", 300);
    });
    outer.assert_whole();
    let found = |report: crate::harness::Report| {
        (["before", "first", "second"].map(|name| report.count(name)), report.at("/frames/count"))
    };
    assert_eq!(found(outer), ([1, 20, 300], 321));
    assert_eq!(found(sandbox.report("first.lft")), ([0, 20, 0], 20));
    assert_eq!(found(sandbox.report("second.lft")), ([0, 0, 300], 300));
}

fn a_bad_environment_is_named_and_harms_nothing(sandbox: &Sandbox) {
    let with = |output: &str, variable: &str, value: &str| {
        let mut application = sandbox.application(|| spans("work", 1));
        run(application.env("LATEFRAME_OUTPUT", output).env(variable, value)).expect(0)
    };
    with("no/folder.lft", "LATEFRAME_RING", "").says("cannot record to no/folder.lft");
    with("/dev/null", "LATEFRAME_RING", "").says("not a regular file");
    with("trace.lft", "LATEFRAME_MAX_SIZE", "lots").says("LATEFRAME_MAX_SIZE is \"lots\"");
    with("trace.lft", "LATEFRAME_POOL_SIZE", "1kB").says("256 KiB to 1 GiB");
    assert!(sandbox.files().is_empty() && sandbox.pools().is_empty());
    assert_eq!(with("trace.lft", "LATEFRAME_MAX_SIZE", " 10 Mb ").stderr, "");
    assert_eq!(sandbox.report("trace.lft").count("work"), 1);
}
