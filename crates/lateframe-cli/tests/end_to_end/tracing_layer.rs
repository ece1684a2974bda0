//! Code that is instrumented with `tracing`.

use tracing::{field, info, info_span};
use tracing_subscriber::prelude::*;

use crate::harness::{Sandbox, run, tests};

tests![spans_fields_frames_and_events_are_recorded];

fn spans_fields_frames_and_events_are_recorded(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        tracing_subscriber::registry().with(lateframe::tracing::layer()).init();
        let camera = lateframe::Run::new("camera");
        for id in 0..20 {
            let frame = camera.begin_frame();
            let stage = info_span!("infer", %frame, model = "yolo", boxes = field::Empty).entered();
            // As a future's, which is polled twice, the second time on another thread.
            let polled = info_span!("polled");
            polled.in_scope(|| info!("started"));
            std::thread::spawn(move || polled.in_scope(|| ())).join().unwrap();
            stage.record("boxes", id);
            info!("frame {id} is done");
            drop(stage);
            frame.finish();
        }
    });
    report.assert_whole();
    assert_eq!([report.row("/stages", "infer").at("/count"), report.count("polled")], [20, 40]);
    let markers =
        ["started", "frame 7 is done"].map(|name| report.row("/markers", name).at("/count"));
    assert_eq!((markers, report.list("/markers").len()), ([20, 1], 10));
    run(&mut sandbox.lateframe("export trace.lft --format chrome -o -"))
        .prints("\"model\":\"yolo\",\"boxes\":19");
}
