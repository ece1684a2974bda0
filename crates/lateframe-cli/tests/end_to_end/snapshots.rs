//! Copies of a recording that goes on.

use std::fs;

use crate::harness::{Sandbox, rendezvous, run, spans, tests};

tests![
    a_command_from_outside_saves_a_running_recording,
    code_saves_its_own_ring,
    a_ring_is_copied_consistently_while_it_is_overwritten,
];

fn a_command_from_outside_saves_a_running_recording(_: &Sandbox) {
    for mode in ["", "--ring"] {
        let sandbox = Sandbox::new();
        let mut recorder = sandbox.recorder(mode, || {
            spans("before", 30_000);
            rendezvous();
            spans("after", 5);
        });
        let recorder = recorder.stderr(std::process::Stdio::piped()).spawn().unwrap();
        sandbox.await_file("ready");
        run(&mut sandbox.lateframe("snapshot trace.lft -o now.lft")).expect(0).says("30,000 spans");
        run(&mut sandbox.lateframe("snapshot trace.lft -o trace.lft")).expect(2);
        run(&mut sandbox.lateframe("recover trace.lft")).expect(2).says("still being recorded");
        sandbox.report("trace.lft").assert_warns("has not ended");
        fs::write(sandbox.path("go"), "").unwrap();
        assert!(recorder.wait_with_output().unwrap().status.success());

        for (name, after) in [("now.lft", 0), ("trace.lft", 5)] {
            let report = sandbox.report(name);
            report.assert_whole();
            assert_eq!((report.count("before"), report.count("after")), (30_000, after));
        }
        run(&mut sandbox.lateframe("snapshot trace.lft -o late.lft"))
            .expect(2)
            .says("all that there is");
    }
}

fn code_saves_its_own_ring(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let _recording =
            lateframe::Options::new().ring().pool_size(256 << 10).start("ring.lft").unwrap();
        spans("first", 100);
        lateframe::snapshot("early.lft").unwrap();
        spans("second", 100_000);
        lateframe::snapshot("late.lft").unwrap();
        assert!(fs::metadata("ring.lft").unwrap().len() < 1000);
    }))
    .expect(0);
    let (early, late) = (sandbox.report("early.lft"), sandbox.report("late.lft"));
    assert_eq!((early.count("first"), early.attempted()), (100, 200));
    assert_eq!((late.count("first"), late.attempted()), (0, 200_200));
}

fn a_ring_is_copied_consistently_while_it_is_overwritten(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let _recording =
            lateframe::Options::new().ring().pool_size(256 << 10).start("ring.lft").unwrap();
        let (sender, is_under_way) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for count in 0u64.. {
                let _outer = lateframe::span!("outer", text = "of some length");
                drop(lateframe::span!("inner"));
                (count == 2000).then(|| sender.send(()));
            }
        });
        is_under_way.recv().unwrap();
        for round in 0..30 {
            lateframe::snapshot(format!("{round}.lft")).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(3));
        }
    }))
    .expect(0);
    let reports: Vec<_> = (0..30).map(|round| sandbox.report(&format!("{round}.lft"))).collect();
    for report in &reports {
        assert!(report.0["health"]["intact"] == true && report.list("/spans").len() <= 2);
        assert_eq!(report.at("/health/surplus_ends"), 0);
    }
    assert!(reports.iter().any(|report| report.count("inner") > 1000));
}
