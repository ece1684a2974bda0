//! `LatencyProfiler`. The tests run at once in one process, each on runs of its own.

use std::thread;
use std::time::Duration;

use lateframe::{DeviceTrack, Frame, Run, batch_stage, now_ns, stage};
use lateframe_analysis::{ReportFormat, Trace};
use lateframe_profiler::latency::{KernelInvocation, LatencyProfiler, Options, Report, Session};
use serde_json::{Value, json};

static NPU: DeviceTrack = DeviceTrack::new_static("MLA", "queue 0");
static COPIES: DeviceTrack = DeviceTrack::new_static("Memcpy", "dma");
const MS: u64 = 1_000_000;

fn attached(options: Options) -> (Run, LatencyProfiler) {
    let (run, mut profiler) = (Run::new("camera"), LatencyProfiler::new(options));
    profiler.attach(&run).unwrap();
    (run, profiler)
}

/// A frame with one kernel of `ns`.
fn pass(run: &Run, ns: u64) -> Frame {
    let frame = run.begin_frame();
    let stage = stage!("infer", frame);
    NPU.kernel("conv", 1000, 1000 + ns).bytes(10).record();
    drop(stage);
    frame.finish();
    frame
}

fn frame_ids(report: &Report) -> Vec<i64> {
    report.kernel_invocations.iter().map(|it| it.frame_id).collect()
}

fn json_report(path: &std::path::Path) -> Value {
    let mut text = Vec::new();
    let report = Trace::open(path, &lateframe_analysis::Options::new()).unwrap().report().unwrap();
    report.write(ReportFormat::Json, &mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

#[test]
fn an_invocation_comes_back_with_every_field_and_is_drawn_with_them() {
    let (run, mut profiler) = attached(Options::new());
    let mut given = KernelInvocation::default();
    (given.start_ns, given.end_ns, given.frame_id) = (5_000_001, 7_500_002, 412);
    (given.physical_input_index, given.output_slot, given.request_id, given.bytes) =
        (0, 2, 77, 4096);
    [
        given.backend,
        given.phase,
        given.kernel_name,
        given.stage_name,
        given.in_segment,
        given.out_segment,
    ] = ["EV74", "Run", "\"</script>\u{1b}", "resize", "ifm", "ofm"].map(String::from);
    given.record(&run);
    KernelInvocation::default().record(&run);

    let report = profiler.finalize();
    given.run = "camera".into();
    assert_eq!(report.kernel_invocations[0], given);
    assert_eq!((given.duration_ms(), frame_ids(&report)), (Some(2.500001), vec![412, -1]));
    assert!(report.to_text().contains("\"</script>\\u{1b}"), "{}", report.to_text());

    let trace: Value = serde_json::from_str(&report.to_chrome_trace()).unwrap();
    let event = trace["traceEvents"].as_array().unwrap().iter().find(|it| it["ph"] == "X").unwrap();
    let drawn = ["name", "cat", "ts", "dur"].map(|key| &event[key]);
    assert_eq!(json!(drawn), json!([given.kernel_name, "EV74", 5000.001, 2500.001]));
    let arguments = json!({"frame_id": 412, "physical_input_index": 0, "output_slot": 2, "request_id": 77,
        "bytes": 4096, "run": "camera", "phase": "Run", "stage": "resize", "in_segment": "ifm", "out_segment": "ofm"});
    assert_eq!(event["args"], arguments);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, report.to_chrome_trace()).unwrap();
    let read_back = json_report(file.path());
    assert_eq!(
        json!([read_back["frames"]["count"], read_back["spans"][0]["domain"]]),
        json!([1, "EV74"])
    );
}

#[test]
fn aggregates_stay_exact_when_threads_overflow_the_ring_during_reports() {
    let (run, mut profiler) = attached(Options::new().ring_capacity(100));
    let mut reports = Vec::new();
    thread::scope(|scope| {
        let work =
            || (1..=50_000).for_each(|ns| NPU.kernel("conv", 7, 7 + ns).for_run(&run).record());
        let threads = [(); 20].map(|()| scope.spawn(work));
        while !threads.iter().all(|thread| thread.is_finished()) {
            reports.push(profiler.finalize());
        }
    });
    reports.push(profiler.finalize());
    let times = || reports.iter().flat_map(|it| &it.kernel_aggregates).map(|it| it.time);
    assert_eq!(times().map(|it| it.count).sum::<u64>(), 1_000_000);
    assert_eq!(times().map(|it| it.total_ns).sum::<u64>(), 20 * 50_000 * 50_001 / 2);
    assert_eq!(times().filter_map(|it| it.max_ns).max(), Some(50_000));
    assert!(reports.iter().all(|it| it.kernel_invocations.len() <= 100));
    let delivered = reports.iter().map(|it| it.kernel_invocations.len() as u64).sum::<u64>();
    let last = reports.last().unwrap();
    assert_eq!((last.profiler_emits, last.profiler_dropped), (1_000_000, 1_000_000 - delivered));
}

#[test]
fn a_full_ring_keeps_the_newest_and_a_second_report_has_only_newer_ones() {
    let (run, mut profiler) = attached(Options::new().ring_capacity(3));
    (1..=5).for_each(|count| _ = pass(&run, count * 1000));
    let first = profiler.finalize();
    assert_eq!((frame_ids(&first), first.profiler_dropped), (vec![2, 3, 4], 2));
    let (conv, time) = (&first.kernel_aggregates[0], first.kernel_aggregates[0].time);
    assert_eq!(
        (conv.stage_name.as_str(), conv.bytes, time.count, time.total_ns),
        ("infer", 50, 5, 15_000)
    );
    assert_eq!(
        [time.min_ns, time.p50_ns, time.p90_ns, time.max_ns],
        [1000, 3000, 4600, 5000].map(Some)
    );

    assert!(profiler.finalize().kernel_aggregates.is_empty());
    pass(&run, 1);
    let third = profiler.finalize();
    assert_eq!((frame_ids(&third), third.profiler_emits, third.profiler_dropped), (vec![5], 6, 2));
    assert_eq!(
        (third.end_to_end.latency.count, third.stages[0].time.count, third.stages[0].bytes),
        (6, 6, 60)
    );
}

#[test]
fn frames_pair_by_id_and_each_ending_is_counted() {
    let run = Run::new("camera").with_deadline(Duration::from_secs(15));
    let mut profiler = LatencyProfiler::default();
    profiler.attach(&run).unwrap();
    // The machine may have started a moment ago.
    let age = now_ns().min(20_000 * MS) - 1;
    let [old, new] = [(1 << 40, age), (7, 0)].map(|(id, ns)| run.frame(id).begin_at(now_ns() - ns));
    [new, old].into_iter().for_each(Frame::finish);
    run.frame(1).begin().discard("full");
    let staged = run.frame(2).begin();
    drop(stage!("infer", staged));
    staged.discard("stale");
    run.frame(3).begin();
    run.frame(4).finish();

    let frames = profiler.finalize().end_to_end;
    let counts = [
        frames.inputs_enqueued,
        frames.inputs_dropped,
        frames.outputs_dropped,
        frames.outputs_pulled,
    ];
    assert_eq!((counts, frames.unfinished, frames.unmeasured), ([5, 1, 1, 3], 1, 1));
    assert!(
        frames.latency.min_ns < Some(age / 2) && frames.latency.max_ns >= Some(age),
        "{frames:?}"
    );
    assert_eq!(frames.late, Some(u64::from(age > 15_000 * MS)));
}

#[test]
fn a_frame_past_its_deadline_is_late_although_it_is_discarded_or_still_open() {
    let [hurried, patient] = [1, 3_600_000]
        .map(|ms| Run::new(format!("{ms} ms")).with_deadline(Duration::from_millis(ms)));
    let mut profiler = LatencyProfiler::default();
    let frames = [&hurried, &patient].map(|run| {
        profiler.attach(run).unwrap();
        let [discarded, open] = [(); 2].map(|()| run.begin_frame_at(now_ns() - 300 * MS));
        discarded.discard("timeout");
        open
    });
    let counts = |report: &Report| {
        let each = report.runs.iter();
        Vec::from_iter(each.map(|it| (it.late, it.latency.count, it.unfinished, it.unmeasured)))
    };
    let report = profiler.finalize();
    assert_eq!(counts(&report), [(Some(2), 2, 1, 0), (Some(0), 0, 1, 0)]);
    assert!(report.end_to_end.latency.min_ns >= Some(300 * MS));

    frames.into_iter().for_each(Frame::finish);
    assert_eq!(counts(&profiler.finalize()), [(Some(2), 2, 0, 0), (Some(0), 1, 0, 0)]);
}

#[test]
fn stages_have_their_time_their_waits_and_their_pace() {
    let (run, mut profiler) = attached(Options::new());
    let pause = |ms| thread::sleep(Duration::from_millis(ms));
    for _ in 0..2 {
        let frames = [run.begin_frame(), run.begin_frame()];
        pause(3);
        frames.iter().for_each(|&frame| drop((stage!("inner", frame), stage!("nested", frame))));
        pause(200);
        frames.iter().for_each(|frame| frame.ready_for("batch", "queue"));
        thread::spawn(move || drop((batch_stage("batch", &frames), pause(5)))).join().unwrap();
        pause(2);
        frames.into_iter().for_each(Frame::finish);
    }
    let report = profiler.finalize();
    let counts = report
        .stages
        .iter()
        .map(|it| (&*it.stage_name, it.time.count, it.queue_wait.count, it.inter_arrival.count));
    assert_eq!(
        Vec::from_iter(counts),
        [("inner", 4, 4, 3), ("nested", 4, 0, 3), ("batch", 2, 4, 1)]
    );
    let batch = &report.stages[2];
    assert!(batch.time.min_ns >= Some(5 * MS) && batch.inter_arrival.min_ns >= Some(210 * MS));
    assert!(
        batch.queue_wait.min_ns < Some(200 * MS)
            && report.stages[0].queue_wait.min_ns >= Some(3 * MS)
    );
    let waits = report.input_stream;
    assert!(waits.push_wait.min_ns >= Some(3 * MS) && waits.pull_wait.min_ns >= Some(2 * MS));
}

#[test]
fn warm_up_by_count_leaves_out_those_frames_whenever_their_kernels_come() {
    let (run, mut profiler) = attached(Options::new().warmup_frames(2));
    NPU.kernel("load", 0, 9).for_run(&run).record();
    let frames = [(); 5].map(|()| pass(&run, 1));
    frames.iter().for_each(|&frame| NPU.kernel("late", 0, 1).frame(frame).record());
    let report = profiler.finalize();
    assert_eq!(frame_ids(&report), [2, 3, 4, 2, 3, 4]);
    assert_eq!(
        [report.frames_total, report.warmup_frames, report.end_to_end.latency.count],
        [5, 2, 3]
    );
}

#[test]
fn warm_up_by_call_forgets_all_so_far_and_the_frames_in_flight() {
    for by_run in [false, true] {
        let (run, mut profiler) = attached(Options::new().ring_capacity(1).warmup_frames(0));
        (0..3).for_each(|_| _ = pass(&run, 1));
        profiler.finalize();
        COPIES.kernel("copy", 0, 1).for_run(&run).record();
        let slow = run.begin_frame();
        if by_run {
            run.end_warmup()
        } else {
            profiler.mark_warmup_done()
        }
        drop(stage!("slow", slow));
        slow.finish();
        pass(&run, 1);
        let report = profiler.finalize();
        assert_eq!(
            (frame_ids(&report), report.profiler_emits, report.profiler_dropped),
            (vec![4], 1, 0)
        );
        let frames = &report.end_to_end;
        assert_eq!(
            [report.warmup_frames, frames.inputs_enqueued, frames.outputs_pulled],
            [4, 1, 1]
        );
        assert_eq!((report.stages.len(), report.memcpy_sites.len()), (1, 0));
    }
}

#[test]
fn the_options_choose_between_kernels_and_copies() {
    for (kernels, copies, expected) in
        [(true, true, [3, 2, 1]), (true, false, [1, 1, 0]), (false, true, [0, 0, 1])]
    {
        let (run, mut profiler) =
            attached(Options::new().capture_kernels(kernels).capture_memcpy(copies));
        pass(&run, 1);
        [30, 50]
            .into_iter()
            .for_each(|ns| COPIES.kernel("NV12_Y", 0, ns).bytes(640).for_run(&run).record());
        let report = profiler.finalize();
        let found = [
            report.kernel_invocations.len(),
            report.kernel_aggregates.len(),
            report.memcpy_sites.len(),
        ];
        assert_eq!(found, expected);
        for site in &report.memcpy_sites {
            assert_eq!(
                (site.time.count, site.time.total_ns, site.time.max_ns, site.total_bytes),
                (2, 80, Some(50), 1280)
            );
        }
    }
}

#[test]
fn an_invocation_that_ends_before_it_starts_is_flagged() {
    let (run, mut profiler) = attached(Options::new());
    [(10, 5), (10, 30)]
        .into_iter()
        .for_each(|(start, end)| NPU.kernel("conv", start, end).for_run(&run).record());
    let report = profiler.finalize();
    assert_eq!(
        (report.backward_invocations, report.kernel_invocations[0].duration_ms()),
        (1, None)
    );
    assert_eq!(report.kernel_aggregates[0].time.total_ns, 20);
    assert!(report.to_text().contains("for ending before starting: 1"));
    assert!(report.to_chrome_trace().contains("\"ends_before_it_starts\":true"));
}

#[test]
fn a_session_brings_its_runs_also_those_added_later() {
    let ([front, rear, other], session) =
        (["front", "rear", "other"].map(Run::new), Session::new());
    let mut profiler = LatencyProfiler::default();
    session.add(&front).unwrap();
    profiler.attach(&session).unwrap();
    profiler.attach(&front).unwrap();
    session.add(&rear).unwrap();
    [&front, &rear, &rear, &other].into_iter().for_each(|run| _ = pass(run, 1));
    drop(batch_stage("both", &[front.begin_frame(), rear.begin_frame()]));
    let report = profiler.finalize();
    let runs = report.runs.iter().map(|it| (&*it.run, it.latency.count));
    assert_eq!(Vec::from_iter(runs), [("front", 1), ("rear", 2)]);
    assert_eq!([report.kernel_aggregates[0].time.count, report.stages[1].time.count], [3, 1]);
}

#[test]
fn profilers_disturb_neither_each_other_nor_a_recording_and_detach_on_drop() {
    let folder = tempfile::tempdir().unwrap();
    let recording = lateframe::Recording::start(folder.path().join("trace.lft")).unwrap();
    let [(front, mut first), (rear, mut second)] =
        ["recorded front", "recorded rear"].map(|name| {
            let (run, mut profiler) = (Run::new(name), LatencyProfiler::default());
            profiler.attach(&run).unwrap();
            (run, profiler)
        });
    [&front, &rear, &rear].into_iter().for_each(|run| _ = pass(run, 1));
    first.mark_warmup_done();
    let open = stage!("across the drop", front.begin_frame(), size = 3);
    drop(first);
    let mut third = LatencyProfiler::default();
    third.attach(&rear).unwrap();
    drop(open);
    [&front, &rear].into_iter().for_each(|run| _ = pass(run, 1));
    assert_eq!(
        [frame_ids(&second.finalize()), frame_ids(&third.finalize())],
        [vec![0, 1, 2], vec![2]]
    );

    recording.finish().unwrap();
    let report = json_report(&folder.path().join("trace.lft"));
    let count = |list: &str, name: &str| {
        report[list].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["count"]
            .clone()
    };
    let counts = [
        count("runs", "recorded front"),
        count("runs", "recorded rear"),
        count("spans", "across the drop"),
    ];
    assert_eq!(counts, [2, 3, 1]);
}

#[test]
fn endless_names_and_frames_that_never_end_take_bounded_room() {
    let (run, mut profiler) = attached(Options::new());
    for at in 0..100_000 {
        run.begin_frame();
        NPU.kernel(&format!("kernel {at}"), 0, 1)
            .in_segment(&format!("{at:x}"))
            .for_run(&run)
            .record();
    }
    pass(&run, 1);
    let report = profiler.finalize();
    assert_eq!(
        (report.kernel_aggregates.len(), &*report.kernel_aggregates[0].kernel_name),
        (4097, "(too many names)")
    );
    assert_eq!(report.kernel_aggregates.iter().map(|it| it.time.count).sum::<u64>(), 100_001);
    assert_eq!((report.end_to_end.unfinished, report.end_to_end.latency.count), (100_000, 1));
}

#[test]
fn each_frame_counts_once_however_many_are_in_flight_and_however_often_it_ends() {
    let (run, mut profiler) = (Run::new("camera"), LatencyProfiler::default());
    profiler.attach(&run).unwrap();
    let frames: Vec<_> = (0..40_000).map(|_| run.begin_frame()).collect();
    frames.iter().for_each(|frame| frame.finish());
    frames[7].discard("again");
    let all = profiler.finalize().end_to_end;
    assert_eq!((all.outputs_pulled, all.unfinished, all.inputs_dropped), (40_000, 0, 0));
    assert!(all.unmeasured > 7000);
}

#[test]
fn a_stalled_branch_waits_from_the_fork_although_another_branch_ends_meanwhile() {
    let (run, mut profiler) = attached(Options::new());
    for id in 0..4 {
        let frame = run.begin_frame();
        drop(stage!("pre", frame));
        let flow = || thread::spawn(move || drop(stage!("flow", frame))).join().unwrap();
        let detect = stage!("detect", frame);
        (id < 3).then(flow);
        thread::sleep(Duration::from_millis(if id < 3 { 20 } else { 400 }));
        drop(detect);
        (id == 3).then(flow);
        frame.finish();
    }
    let report = profiler.finalize();
    let flow = report.stages.iter().find(|it| it.stage_name == "flow").unwrap();
    assert!(flow.queue_wait.max_ns >= Some(400 * MS), "{}", report.to_text());
}
