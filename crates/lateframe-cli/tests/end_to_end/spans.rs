//! Spans, markers, counters and kernels on one thread.

use lateframe::{DeviceTrack, begin, end, now_ns, span};

use crate::harness::{Sandbox, run, spans, spin, tests};

tests![
    a_span_lasts_as_long_as_the_system_clock_says,
    self_time_leaves_out_what_nests_inside,
    every_way_of_naming_a_span_gives_one_row,
    guards_may_be_dropped_in_any_order,
    an_end_without_a_guard_finds_its_own_begin,
    a_pause_skips_new_spans_and_keeps_the_ends_of_open_ones,
    a_panic_ends_the_spans_that_it_unwinds,
    long_waits_between_events_keep_their_length,
    counters_and_markers_are_summed_up,
    a_kernel_lies_inside_the_span_around_it,
    overlapping_kernels_count_once_towards_utilisation,
];

fn a_span_lasts_as_long_as_the_system_clock_says(sandbox: &Sandbox) {
    for options in ["", "--monotonic-clock"] {
        let mut recorder = sandbox.recorder(options, || {
            let outside = now_ns();
            let span = span!("work");
            let inside = now_ns();
            spin(20_000);
            let inside = now_ns() - inside;
            drop(span);
            println!("{inside} {}", now_ns() - outside);
        });
        let printed = run(&mut recorder).expect(0).stdout;
        let bounds: Vec<u64> = printed.split_whitespace().map(|ns| ns.parse().unwrap()).collect();
        let report = sandbox.report("trace.lft");
        let slack = 2 * report.at("/health/clocks/0/error_ns");
        let measured = report.span("work").at("/total_ns");
        assert!(
            (bounds[0] - slack..=bounds[1] + slack).contains(&measured),
            "{measured} {bounds:?}"
        );
        assert!(options.is_empty() || report.0["health"]["clocks"][0]["source"] == "monotonic");
        assert!(report.at("/health/cost/events_ns") > 0);
    }
}

fn self_time_leaves_out_what_nests_inside(sandbox: &Sandbox) {
    // The outer spans reach over many chunks.
    let report = sandbox.record("", || {
        let _outer = span!("outer");
        for _ in 0..300 {
            let _middle = span!("middle");
            spans("inner", 100);
        }
    });
    report.assert_whole();
    let [outer, middle, inner] = ["outer", "middle", "inner"].map(|name| report.span(name));
    assert_eq!([&outer, &middle, &inner].map(|row| row.at("/count")), [1, 300, 30_000]);
    assert_eq!(outer.at("/self_ns"), outer.at("/total_ns") - middle.at("/total_ns"));
    assert_eq!(middle.at("/self_ns"), middle.at("/total_ns") - inner.at("/total_ns"));
    assert_eq!(inner.at("/self_ns"), inner.at("/total_ns"));
    assert_eq!(report.at("/domains/0/busy_ns"), outer.at("/total_ns"));
}

fn every_way_of_naming_a_span_gives_one_row(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        drop(span!("conv_5"));
        drop(span!(format!("conv_{}", 5), index = 5));
        drop(lateframe::span("conv_5"));
        drop(lateframe::span(lateframe::Name::new("conv_5")));
        begin!("conv_5");
        end();
    });
    assert_eq!((report.list("/spans").len(), report.count("conv_5")), (1, 5));
}

fn guards_may_be_dropped_in_any_order(sandbox: &Sandbox) {
    // As two tasks on one thread do: neither is ever the innermost when it ends.
    let report = sandbox.record("", || {
        let (mut even, mut odd) = (span!("even"), span!("odd"));
        for _ in 0..5000 {
            drop(even);
            even = span!("even");
            drop(odd);
            odd = span!("odd");
        }
        drop(even);
        spin(300_000);
    });
    report.assert_whole();
    assert_eq!((report.count("even"), report.count("odd")), (5001, 5001));
    let [even, odd] = ["even", "odd"].map(|name| report.span(name).at("/total_ns"));
    assert!(odd > even + 190_000_000, "{even} {odd}");
    assert_eq!(report.at("/domains/0/busy_ns"), report.at("/duration_ns"));
}

fn an_end_without_a_guard_finds_its_own_begin(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        end();
        begin!("free");
        let guarded = span!("guarded");
        end();
        lateframe::marker!("between");
        std::mem::forget(guarded);
    });
    assert_eq!((report.count("free"), report.count("guarded")), (1, 0));
    assert_eq!((report.at("/health/surplus_ends"), report.at("/health/unfinished_spans")), (1, 1));
}

fn a_pause_skips_new_spans_and_keeps_the_ends_of_open_ones(sandbox: &Sandbox) {
    let report = sandbox.record("--paused", || {
        spans("before", 3);
        lateframe::resume();
        begin!("outer");
        let open = span!("open");
        lateframe::pause();
        assert!(!lateframe::is_recording());
        drop(open);
        spans("paused", 3);
        lateframe::marker!("paused");
        begin!("straddling");
        lateframe::resume();
        end();
        spin(2000);
        end();
    });
    report.assert_whole();
    assert_eq!((report.count("open"), report.at("/health/events")), (1, 4));
    assert!(report.span("outer").at("/total_ns") > 1_900_000);
    report.assert_warns("1 pause");
}

fn a_panic_ends_the_spans_that_it_unwinds(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || {
        let _span = span!("doomed");
        panic!("on purpose");
    });
    run(&mut recorder).expect(101);
    assert_eq!(sandbox.report("trace.lft").count("doomed"), 1);
}

fn long_waits_between_events_keep_their_length(sandbox: &Sandbox) {
    // At a few gigahertz, these need the long and the extended forms.
    let report = sandbox.record("", || {
        let _outer = span!("outer");
        for millis in [1, 400, 2200] {
            let _span = span!(millis.to_string());
            std::thread::sleep(std::time::Duration::from_millis(millis));
        }
    });
    report.assert_whole();
    for millis in [1, 400, 2200] {
        assert!(report.span(&millis.to_string()).at("/total_ns") >= millis * 1_000_000);
    }
    assert!(report.span("outer").at("/total_ns") < 60_000_000_000);
}

fn counters_and_markers_are_summed_up(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        for value in [-3, 1, 8] {
            lateframe::counter!("depth", value);
            lateframe::marker!("tick");
        }
        lateframe::counter!("score", 0.25);
        lateframe::counter!("score", f64::NAN);
    });
    let expected = serde_json::json!([
        {"name": "depth", "count": 3, "min": -3.0, "mean": 2.0, "max": 8.0,
         "domain": "cpu", "mode": "raw", "unit": "", "total": null, "status": "exact", "coverage": 1.0},
        {"name": "score", "count": 1, "min": 0.25, "mean": 0.25, "max": 0.25,
         "domain": "cpu", "mode": "raw", "unit": "", "total": null, "status": "exact", "coverage": 1.0},
    ]);
    assert_eq!(report.0["counters"], expected);
    assert_eq!(report.row("/markers", "tick").at("/count"), 3);
    report.assert_warns("1 counter value");
}

fn a_kernel_lies_inside_the_span_around_it(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let npu = DeviceTrack::new("npu", "queue");
        for _ in 0..200 {
            let _submit = span!("submit");
            let start = now_ns();
            spin(500);
            npu.kernel("conv", start, now_ns()).record();
        }
    });
    let slack = report.at("/health/clocks/0/error_ns");
    assert!(slack < 100_000, "{slack}");
    let events = crate::export::events(sandbox);
    let [hosts, kernels] = ["submit", "conv"].map(|name| crate::export::slices(&events, name));
    assert_eq!((hosts.len(), kernels.len()), (200, 200));
    for (host, kernel) in hosts.iter().zip(kernels) {
        assert!(
            host.start <= kernel.start + slack && kernel.end <= host.end + slack,
            "{host:?} {kernel:?}"
        );
    }
    assert_eq!(report.span("conv").0["domain"], "npu");
}

fn overlapping_kernels_count_once_towards_utilisation(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let (npu, base) = (DeviceTrack::new("npu", "queue"), now_ns());
        for (start, end) in [(600, 1000), (0, 300), (100, 400), (150, 200), (900, 800)] {
            npu.kernel("conv", base + start, base + end).record();
        }
        npu.kernel("conv", base / 1000, base / 1000 + 5).record();
    });
    assert_eq!((report.count("conv"), report.span("conv").at("/total_ns")), (4, 1050));
    assert_eq!(report.at("/domains/0/busy_ns"), 800);
    assert_eq!(report.0["domains"][0]["utilisation"], 0.8);
    report.assert_warns("1 kernel invocation left out, for ending before");
    report.assert_warns("1 kernel invocation left out, for being stamped before the recording");
}
