//! `record --metrics`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use lateframe::{Run, now_ns, stage};

use crate::harness::{
    Sandbox, await_that, await_uptime, command, frames, rendezvous, run, spans, tests,
};
use crate::live::{FRAMES, LATE_IDS, Running, hang, service};

tests![
    the_counts_are_those_of_explain,
    a_sifted_trace_changes_no_count,
    a_small_ring_changes_no_count,
    a_full_file_changes_no_count,
    a_hang_is_late_while_it_lasts_and_counts_once,
    a_late_token_counts_before_its_stream_ends,
    a_freeze_counts_once,
    a_deadlock_is_counted_as_a_lock,
    frames_that_are_often_a_little_late_keep_their_reason_when_sifted,
    the_frame_of_a_killed_worker_does_not_stay_stuck,
    a_frame_that_grows_for_ever_is_given_up_once,
    labels_are_escaped_and_capped,
    an_address_that_cannot_be_had_stops_the_command_from_starting,
    clients_that_never_ask_or_read_hold_nobody_up,
    a_daemon_keeps_its_metrics,
];

fn assert_counts(sandbox: &Sandbox, options: &str) -> u64 {
    let running = Running::start(sandbox, options, service);
    let found = running.await_sum("frames_total", &[], FRAMES);
    running.finish();
    let by_cause = [r#"run="camera""#, r#"stage="infer""#, r#"reason="repeats""#];
    assert_eq!(found.sum("late_frames_total", &by_cause), LATE_IDS.len() as u64, "{}", found.0);
    assert_eq!(found.sum("frames_total", &[r#"outcome="dropped""#]), FRAMES / 100);
    assert_eq!(found.sum("dropped_frames_total", &[r#"reason="busy""#]), FRAMES / 100);
    assert_eq!(
        found.sum("milestone_seconds_count", &[r#"milestone="token""#, r#"kind="first""#]),
        FRAMES
    );
    assert_eq!(found.sum("analysis_gaps_total", &[]) + found.sum("frames_in_flight", &[]), 0);
    assert_eq!(
        found.sum("lost_events_total", &[r#"place="file""#]) > 0,
        options.contains("max-size")
    );
    found.sum("late_frames_total", &[])
}

fn the_counts_are_those_of_explain(sandbox: &Sandbox) {
    assert_eq!(
        assert_counts(sandbox, ""),
        sandbox.explain("trace.lft").list("/late_frames").len() as u64
    );
}

fn a_sifted_trace_changes_no_count(sandbox: &Sandbox) {
    assert_eq!(
        assert_counts(sandbox, "--keep-late 200kB"),
        sandbox.report("trace.lft").at("/frames/late")
    );
}

fn a_small_ring_changes_no_count(sandbox: &Sandbox) {
    assert_counts(sandbox, "--ring --pool-size 512KiB");
}

fn a_full_file_changes_no_count(sandbox: &Sandbox) {
    assert_counts(sandbox, "--max-size 64kB");
}

fn a_hang_is_late_while_it_lasts_and_counts_once(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", hang);
    let found = running.await_sum("late_frames_total", &[r#"stage="infer""#], 1);
    assert_eq!(
        ["frames_stuck", "frames_in_flight", "frames_total"].map(|it| found.sum(it, &[])),
        [1, 1, 19]
    );
    running.tell("go");
    let found = running.await_sum("frames_total", &[], 20);
    assert_eq!(["frames_stuck", "late_frames_total"].map(|it| found.sum(it, &[])), [0, 1]);
    running.finish();
}

fn a_late_token_counts_before_its_stream_ends(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", || {
        await_uptime(60);
        let chat = Run::new("chat").with_milestone("token", Some(Duration::from_secs(10)), None);
        let frame = chat.begin_frame_at(now_ns() - 10_001_000_000);
        (0..5).for_each(|_| frame.milestone("token"));
        rendezvous();
        (0..5).for_each(|_| frame.milestone("token"));
        frame.finish();
        await_that(|| std::fs::exists("end").unwrap());
    });
    let names = ["late_frames_total", "late_milestones_total", "frames_stuck", "frames_total"];
    let found = running.await_sum("milestone_seconds_count", &[], 5);
    assert_eq!(names.map(|it| found.sum(it, &[])), [1, 1, 0, 0]);
    running.tell("go");
    let found = running.await_sum("frames_total", &[], 1);
    assert_eq!(
        (names.map(|it| found.sum(it, &[])), found.sum("milestone_seconds_count", &[])),
        ([1, 1, 0, 1], 10)
    );
    running.finish();
}

fn a_freeze_counts_once(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", || {
        let (camera, start_ns) =
            (Run::new("camera").with_deadline(Duration::from_millis(160)), now_ns());
        for id in (0..80).chain(130..200) {
            let due_ns = start_ns + id * 20_000_000;
            std::thread::sleep(Duration::from_nanos(due_ns.saturating_sub(now_ns())));
            let frame = camera.frame(id).begin_at(due_ns);
            drop(stage!("infer", frame));
            frame.finish();
        }
        rendezvous();
    });
    let live = running.await_sum("frames_total", &[], 150).sum("freezes_total", &[]);
    running.finish();
    // A busy machine may add freezes, and one among the last frames is not yet confirmed.
    let report = sandbox.report("trace.lft");
    let confirmed = report
        .list("/holes")
        .iter()
        .filter(|it| it["freeze"] == true && it["id"].as_u64() < Some(168));
    assert!(live >= 1 && live == confirmed.count() as u64, "{live}");
}

fn a_deadlock_is_counted_as_a_lock(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", || {
        let camera = Run::new("camera").with_deadline(Duration::from_millis(100));
        let (sender, receiver) = std::sync::mpsc::channel();
        (0..50).for_each(|_| sender.send(()).unwrap());
        std::thread::spawn(move || (rendezvous(), drop(sender)));
        for _ in 0..=50 {
            let frame = camera.begin_frame();
            drop((
                stage!("infer", frame),
                std::thread::sleep(Duration::from_millis(10)),
                receiver.recv(),
            ));
            frame.finish();
        }
    });
    let found = running.await_sum("late_frames_total", &[r#"reason="lock""#], 1);
    // So `rate` sees the first collection too.
    assert_eq!(found.series("late_frames_total", &[r#"reason="gc""#, r#"stage="infer""#]).len(), 1);
    running.finish();
}

fn frames_that_are_often_a_little_late_keep_their_reason_when_sifted(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "--keep-late 1MB", || {
        let camera = Run::new("camera").with_deadline(Duration::from_millis(8));
        for id in 0..400 {
            let frame = camera.begin_frame();
            drop((
                stage!("infer", frame),
                std::thread::sleep(Duration::from_millis(if id % 10 < 3 { 16 } else { 2 })),
            ));
            frame.finish();
        }
        rendezvous();
    });
    let found = running.await_sum("frames_total", &[], 400);
    running.finish();
    assert!(found.sum("late_frames_total", &[r#"reason="sleep""#]) > 120 / 2, "{}", found.0);
}

fn the_frame_of_a_killed_worker_does_not_stay_stuck(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", || {
        let mut worker = command(hang).spawn().unwrap();
        await_that(|| std::fs::exists("ready").unwrap());
        drop((worker.kill(), worker.wait()));
        rendezvous();
    });
    let found = running.await_sum("frames_total", &[r#"outcome="unfinished""#], 1);
    assert_eq!(["frames_stuck", "frames_in_flight"].map(|it| found.sum(it, &[])), [0, 0]);
    running.finish();
}

fn a_frame_that_grows_for_ever_is_given_up_once(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", || {
        let _stage = stage!(
            "stream",
            Run::new("session").with_deadline(Duration::from_nanos(1)).begin_frame()
        );
        for _ in 0..8 {
            spans("packet", 50_000);
            std::thread::sleep(Duration::from_millis(300));
        }
        frames(5);
        rendezvous();
    });
    let found = running.await_sum("frames_total", &[r#"run="camera""#], 5);
    assert_eq!(
        ["frames_total", "late_frames_total"].map(|it| found.sum(it, &[r#"run="session""#])),
        [1, 1]
    );
    running.finish();
}

pub(crate) fn many_names() {
    let odd = Run::new("a \"b\" \\ c\nd");
    for number in 0..1000 {
        let frame = if number == 0 {
            odd.begin_frame()
        } else {
            Run::new(format!("run {number}")).begin_frame()
        };
        drop(stage!(format!("stage {number}"), frame));
        frame.discard(format!("reason {number}").as_str());
    }
    rendezvous();
}

fn labels_are_escaped_and_capped(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", many_names);
    let found = running.await_sum("frames_total", &[], 1000);
    assert_eq!(found.sum("frames_total", &[r#"run="a \"b\" \\ c\nd""#]), 1);
    assert_eq!(found.sum("frames_total", &[r#"run="(other)""#]), 900);
    assert_eq!(found.sum("dropped_frames_total", &[r#"reason="(other)""#]), 800);
    assert_eq!(found.series("stage_busy_seconds_total", &[]).len(), 501);
    running.finish();
}

fn an_address_that_cannot_be_had_stops_the_command_from_starting(sandbox: &Sandbox) {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (given, words) in [
        (&*address, "Address already in use"),
        (":9464", "give an address"),
        ("9464", "give an address"),
    ] {
        run(&mut sandbox.lateframe(&format!("record --metrics {given} -- touch started")))
            .expect(2)
            .says(words);
    }
    assert!(sandbox.files().is_empty() && sandbox.pools().is_empty());
}

fn clients_that_never_ask_or_read_hold_nobody_up(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", hang);
    let connect = |number: u32| {
        let mut stream = TcpStream::connect(&running.address).unwrap();
        number
            .is_multiple_of(2)
            .then(|| stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap());
        stream
    };
    let idle: Vec<_> = (0..100).map(connect).collect();
    running.await_sum("frames_total", &[], 19);
    assert!(running.scrape().sum("failed_scrapes_total", &[]) >= 100 - 16);
    running.finish();
    drop(idle);
    sandbox.report("trace.lft").assert_whole();
}

fn a_daemon_keeps_its_metrics(sandbox: &Sandbox) {
    let mut running = Running::start(sandbox, "", || {
        let mut daemon = command(|| {
            frames(3);
            rendezvous();
            frames(4);
            await_that(|| std::fs::exists("end").unwrap());
        });
        drop(daemon.stderr(std::process::Stdio::null()).spawn());
        await_that(|| std::fs::exists("ready").unwrap());
    });
    assert!(running.wait().contains("left a process running"));
    running.tell("go");
    running.await_sum("frames_total", &[], 7);
    running.tell("end");
    await_that(|| TcpStream::connect(&running.address).is_err());
}
