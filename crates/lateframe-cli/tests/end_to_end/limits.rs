//! Whatever runs out, the application is unharmed and every event is accounted for.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::process::Command;

use lateframe::{begin, end, span};

use crate::harness::{Sandbox, await_that, kill, limit, run, spans, tests};

tests![
    recording_never_allocates,
    a_stalled_drain_costs_only_counted_events,
    the_size_cap_holds_and_counts_what_it_leaves_out,
    a_ring_keeps_the_newest_and_the_spans_open_around_them,
    a_ring_under_a_cap_keeps_the_newest,
    a_rings_figures_cover_the_time_that_every_thread_still_has,
    spans_nested_too_deep_are_dropped_in_pairs,
    a_limit_on_file_size_does_not_kill_the_application,
    a_full_disk_leaves_a_trace_that_says_so,
    an_application_may_close_and_reuse_every_descriptor,
];

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// By this thread, so far.
pub(crate) fn allocations() -> u64 {
    ALLOCATIONS.get()
}

fn recording_never_allocates(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let (camera, npu) =
            (lateframe::Run::new("camera"), lateframe::DeviceTrack::new("npu", "0"));
        let before = allocations();
        lateframe::set_thread_name("worker");
        camera.end_warmup();
        for at in 0..5000 {
            let frame = camera.begin_frame();
            frame.ready_for("stage", "queue");
            let _stage = lateframe::stage!("stage", frame, at = at, kind = "text");
            drop(lateframe::span(["even", "odd"][at % 2]));
            lateframe::counter!("counter", at);
            npu.kernel("kernel", 1, 2).phase("run").record();
            frame.finish();
        }
        assert_eq!(allocations(), before);
    });
    assert_eq!(report.at("/health/events"), 5000 * 11);
}

fn a_stalled_drain_costs_only_counted_events(sandbox: &Sandbox) {
    let report = sandbox.record("--pool-size 256KiB", || {
        let drain = std::os::unix::process::parent_id();
        let outer = span!("outer");
        let cut_short = span!("its end is dropped");
        kill(drain, libc::SIGSTOP);
        let is_stopped = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("stat")).map_or(true, |stat| stat.contains(") T "))
        };
        let tasks = || fs::read_dir(format!("/proc/{drain}/task")).into_iter().flatten().flatten();
        await_that(|| tasks().all(is_stopped));
        spans("dense", 200_000);
        drop(cut_short);
        let dropped = span!("its begin is dropped", size = 1);
        begin!("its begin is dropped");
        let size = fs::metadata("trace.lft").unwrap().len();
        kill(drain, libc::SIGCONT);
        await_that(|| fs::metadata("trace.lft").unwrap().len() > size + 50_000);
        std::thread::sleep(std::time::Duration::from_millis(300));
        spans("afterwards", 10);
        end();
        drop((dropped, outer));
    });
    assert_eq!(report.attempted(), 2 * (200_000 + 10 + 4) + 1);
    assert_eq!(report.at("/health/lost_events"), report.at("/health/dropped_events"));
    let names = ["outer", "afterwards", "its end is dropped", "its begin is dropped"];
    assert_eq!(names.map(|name| report.count(name)), [1, 10, 0, 0]);
    assert_eq!(report.at("/health/surplus_ends"), 0);
    report.assert_warns("a pool was full");
}

fn the_size_cap_holds_and_counts_what_it_leaves_out(sandbox: &Sandbox) {
    let report = sandbox.record("--max-size 200kB", || {
        crate::harness::await_success(crate::harness::fork(|| spans("child", 20_000)));
        spans("parent", 100_000);
    });
    let size = fs::metadata(sandbox.path("trace.lft")).unwrap().len();
    assert!((160_000..=200_000).contains(&size), "{size}");
    assert_eq!(report.attempted(), 240_000);
    assert_eq!(report.at("/health/lost_events"), report.at("/health/unwritten_events"));
    report.assert_warns("size limit");
}

fn a_ring_keeps_the_newest_and_the_spans_open_around_them(sandbox: &Sandbox) {
    let report = sandbox.record("--ring --pool-size 256KiB", || {
        let frame = lateframe::Run::new("camera").begin_frame();
        let _stage = lateframe::stage!("stage", frame);
        spans("old", 10);
        crate::harness::spin(50_000);
        spans("filler", 200_000);
        spans("new", 1000);
    });
    assert_eq!(["old", "new", "stage"].map(|name| report.count(name)), [0, 1000, 1]);
    assert!(report.span("stage").at("/total_ns") > 50_000_000);
    assert_eq!(report.span("new").0["stage"], "stage");
    assert_eq!(report.attempted(), 1 + 2 * (1 + 10 + 200_000 + 1000));
    assert_eq!(report.at("/health/lost_events"), report.at("/health/overwritten_events"));
    assert!(report.at("/health/trace_bytes") < 256 << 10);
}

fn a_ring_under_a_cap_keeps_the_newest(sandbox: &Sandbox) {
    let report = sandbox.record("--ring --max-size 100kB", || {
        spans("filler", 100_000);
        spans("incident", 1);
    });
    assert_eq!((report.count("incident"), report.attempted()), (1, 200_002));
    assert!(report.at("/health/trace_bytes") <= 100_000);
}

fn a_rings_figures_cover_the_time_that_every_thread_still_has(sandbox: &Sandbox) {
    let report = sandbox.record("--ring --pool-size 256KiB", || {
        let frame = lateframe::Run::new("camera").begin_frame();
        let work = move || {
            frame.finish();
            std::thread::sleep(std::time::Duration::from_millis(500));
            let _busy = span!("busy");
            spans("filler", 200_000);
        };
        std::thread::spawn(work).join().unwrap();
    });
    assert_eq!((report.at("/frames/unfinished"), report.at("/frames/unmeasured")), (0, 1));
    assert!(report.at("/duration_ns") < report.span("busy").at("/total_ns"));
    assert_eq!(report.0["domains"][0]["utilisation"], 1.0);
}

fn spans_nested_too_deep_are_dropped_in_pairs(sandbox: &Sandbox) {
    fn guarded(depth: u32) {
        let _span = span!("guarded");
        if depth > 1 { guarded(depth - 1) } else { spans("bottom", 1) }
    }

    let report = sandbox.record("", || {
        guarded(500);
        (0..500).for_each(|_| begin!("free"));
        (0..500).for_each(|_| end());
    });
    assert_eq!(["guarded", "free", "bottom"].map(|name| report.count(name)), [128, 128, 0]);
    assert_eq!((report.attempted(), report.at("/health/unfinished_spans")), (2002, 0));
    report.assert_warns("128 deep");
}

fn a_limit_on_file_size_does_not_kill_the_application(sandbox: &Sandbox) {
    let application = || {
        let mut application = sandbox.application(|| spans("work", 300_000));
        application.env("LATEFRAME_OUTPUT", "trace.lft");
        application
    };
    run(limit(&mut application(), libc::RLIMIT_FSIZE as _, 1000)).expect(0).says("runs unrecorded");
    run(limit(&mut application(), libc::RLIMIT_FSIZE as _, 400_000)).expect(0);
    assert_eq!(sandbox.report("trace.lft").attempted(), 600_000);
}

/// Mounts a small file system in a namespace of its own, where the system allows that.
fn a_full_disk_leaves_a_trace_that_says_so(sandbox: &Sandbox) {
    let in_namespace = |script: &str| {
        let mut command = sandbox.inside(Command::new("unshare"));
        let script =
            format!("mkdir -p small && mount -t tmpfs -o size=300k none small && {script}");
        command.args([
            "--mount",
            "--map-root-user",
            "sh",
            "-c",
            &script,
            crate::harness::LATEFRAME,
        ]);
        command.args(crate::harness::command_line(|| {
            // With this before them, not even the first few events fit the last block of a disk.
            lateframe::Run::new("r".repeat(8000)).frame(0);
            spans("work", 200_000);
        }));
        command
    };
    if !in_namespace("true").output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("CI").is_none(), "cannot mount a small file system");
        return eprintln!("skipped the full disk: cannot mount a small file system with unshare");
    }
    for start in [r#""$0" record -o small/trace.lft --"#, "LATEFRAME_OUTPUT=small/trace.lft"] {
        let script = format!(r#"{start} "$@" && cp small/trace.lft ."#);
        run(&mut in_namespace(&script)).expect(0).says("No space left on device");
        let report = sandbox.report("trace.lft");
        assert_eq!(report.attempted(), 400_000);
        assert!(report.count("work") > 0 && report.0["health"]["intact"] == true);
        assert_eq!(report.at("/health/lost_events"), report.at("/health/unwritten_events"));
    }
    let fill = "{ cat /dev/zero > small/filler; truncate -s -4096 small/filler; }";
    let keeps_previous = format!(
        r#"echo old > small/t.lft && {fill}; "$0" record -o small/t.lft -- "$@"; cat small/t.lft"#
    );
    assert_eq!(run(&mut in_namespace(&keeps_previous)).says("left as it was").stdout, "old\n");
    let keeps_pools = format!(
        r#""$0" record --ring -o small/t -- sh -c 'kill -STOP $PPID; "$@"; kill -9 $PPID' sh "$@"; {fill}
           "$0" recover small/t; rm small/filler; "$0" report small/t"#
    );
    let ran = run(&mut in_namespace(&keeps_pools)).says("its pools are kept");
    assert!(ran.stdout.contains("200,000 spans"), "{ran:?}");

    let crowd = r#"mount -o remount,size=64m small && export LATEFRAME_POOL_DIR=small
        "$0" record -- sh -c 'for n in $(seq 16); do "$@" & done; wait' sh "$@""#;
    run(&mut in_namespace(crowd)).expect(0);
    assert_eq!(sandbox.report("trace.lft").attempted(), 16 * 400_000);
    // The folder has room for the control block, and for a pool's tables but few of its chunks.
    let little_room = r#"mount -o remount,size=600k small
        LATEFRAME_POOL_DIR=small "$0" record --ring -o little.lft -- "$@""#;
    run(&mut in_namespace(little_room)).expect(0);
    assert_eq!(sandbox.report("little.lft").attempted(), 400_000);
}

fn an_application_may_close_and_reuse_every_descriptor(sandbox: &Sandbox) {
    let mut application = sandbox.application(|| {
        spans("work", 100_000);
        await_that(|| fs::metadata("trace.lft").unwrap().len() > 500_000);
        // SAFETY: nothing of the application's own is open above standard error.
        (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        (0..8).for_each(|at| std::mem::forget(fs::File::create(format!("own {at}")).unwrap()));
        spans("work", 100_000);
        await_that(|| fs::metadata("trace.lft").unwrap().len() > 1_100_000);
    });
    run(application.env("LATEFRAME_OUTPUT", "trace.lft")).expect(0);
    assert!((0..8).all(|at| fs::read(sandbox.path(&format!("own {at}"))).unwrap().is_empty()));
    assert_eq!(sandbox.report("trace.lft").count("work"), 200_000);
}
