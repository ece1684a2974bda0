//! Milestones, attributes, cancelled frames and frames with deadlines of their own.

use std::time::{Duration, SystemTime};

use lateframe::{Run, milestone, now_ns, stage};
use serde_json::json;

use crate::harness::{Sandbox, await_uptime, run, tests};

tests![
    a_late_stream_has_its_attributes_whole_and_its_time_of_day,
    sifting_keeps_the_figures_of_milestones_and_cancelled_frames,
];

const SECOND: u64 = 1_000_000_000;

fn long_text() -> String {
    "größe ".repeat(200)
}

/// Lateness comes from begins in the past, so a slow machine cannot change the counts.
fn streams() {
    await_uptime(10);
    let limit = Some(Duration::from_secs(5));
    let chat = Run::new("chat").with_milestone("token", limit, limit);
    for number in 0..2000 {
        let frame = chat.begin_frame_at(now_ns() - if number == 1500 { 7 * SECOND } else { 0 });
        frame.attribute("request", u64::MAX - number);
        frame.attribute("prompt", &*if number == 1500 { long_text() } else { "hello".into() });
        for _ in 0..3 {
            drop(stage!("decode", frame));
            milestone!("token", frame);
        }
        if number % 100 == 1 { frame.cancel() } else { frame.finish() }
    }
    let hurried = chat.begin_frame_at(now_ns() - SECOND);
    hurried.set_deadline(Duration::from_millis(500));
    hurried.finish();
    hurried.milestone("token");
}

const COUNTS: [(&str, u64); 7] = [
    ("/frames/count", 1981),
    ("/frames/late", 2),
    ("/frames/cancelled", 20),
    ("/milestones/0/first/count", 2000),
    ("/milestones/0/first/late", 1),
    ("/milestones/0/gap/count", 4000),
    ("/milestones/0/after_end", 1),
];

fn a_late_stream_has_its_attributes_whole_and_its_time_of_day(sandbox: &Sandbox) {
    let report = sandbox.record("", streams);
    assert_eq!(COUNTS.map(|(key, _)| (key, report.at(key))), COUNTS);
    let found = sandbox.explain(&format!("trace.lft --where request={}", u64::MAX - 1500));
    let [frame] = found.list("/late_frames") else { panic!("{}", found.0) };
    assert_eq!(frame["attributes"], json!({"request": u64::MAX - 1500, "prompt": long_text()}));

    let table = run(&mut sandbox.lateframe("export trace.lft --format csv --table frames -o -"));
    let row = table.stdout.lines().nth(1).unwrap();
    let begin = Duration::from_nanos(row.split(',').nth(16).unwrap().parse().unwrap());
    let ago = (SystemTime::UNIX_EPOCH + begin).elapsed().unwrap();
    assert!(ago < Duration::from_secs(600), "{row}");
}

fn sifting_keeps_the_figures_of_milestones_and_cancelled_frames(sandbox: &Sandbox) {
    let report = sandbox.record("--keep-late 200kB", streams);
    assert!(report.at("/health/discarded_events") > 0);
    assert_eq!(COUNTS.map(|(key, _)| (key, report.at(key))), COUNTS);
    assert_eq!(
        sandbox.explain("trace.lft").list("/late_frames")[0]["attributes"]["prompt"],
        long_text()
    );
}
