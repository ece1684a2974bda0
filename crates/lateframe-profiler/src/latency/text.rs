//! A report for a terminal.

use lateframe_analysis::in_process::{amount, duration, number, printable, text_table};

use super::{EndToEnd, Report, Times};

/// A longer table is cut. The report itself has every row.
const ROWS: usize = 40;

fn time(ns: Option<u64>) -> String {
    ns.map_or("-".into(), duration)
}

fn figures(times: &Times) -> [String; 5] {
    let [mean, p50, p99, max] = [times.mean_ns, times.p50_ns, times.p99_ns, times.max_ns].map(time);
    [number(times.count), mean, p50, p99, max]
}

fn size(bytes: u64) -> String {
    if bytes == 0 { "-".into() } else { amount(bytes as f64, "B") }
}

pub(super) fn warnings(report: &Report) -> Vec<String> {
    let counted = [
        (report.profiler_dropped, "Invocations that the ring dropped, and the aggregates include"),
        (report.backward_invocations, "Invocations left out, for ending before starting"),
        (
            report.end_to_end.unmeasured,
            "Frames with no latency, having no begin before their finish",
        ),
    ];
    let found = counted.into_iter().filter(|&(count, _)| count > 0);
    found.map(|(count, what)| format!("{what}: {}", number(count))).collect()
}

pub(super) fn render(report: &Report) -> String {
    let mut text = String::new();
    for (label, value) in [("", &report.description), ("Model: ", &report.model_path)] {
        text.extend((!value.is_empty()).then(|| format!("{label}{}\n", printable(value))));
    }
    let frames = &report.end_to_end;
    let dropped = frames.inputs_dropped.saturating_add(frames.outputs_dropped);
    let [finished, dropped, unfinished, warmup] =
        [frames.outputs_pulled, dropped, frames.unfinished, report.warmup_frames].map(number);
    text += &format!(
        "Frames: {finished} finished, {dropped} dropped, {unfinished} unfinished, {warmup} more in warm-up\n"
    );

    let latency = |it: &EndToEnd| {
        let Times { count, min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns, .. } =
            it.latency;
        let name = if it.run.is_empty() { "end to end" } else { &it.run };
        let counts = [name.into(), number(count), it.late.map_or("-".into(), number)];
        let times = [min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns].map(time);
        [&counts[..], &times].concat()
    };
    let runs = [frames].into_iter().chain(report.runs.iter().filter(|_| report.runs.len() > 1));
    let headings =
        ["<Latency", "frames", "late", "min", "mean", "p50", "p90", "p99", "p99.9", "max"];
    text += &text_table(&headings, runs.map(latency), ROWS);

    let stages = report.stages.iter().map(|it| {
        let more = [it.queue_wait.p50_ns, it.queue_wait.p99_ns, it.inter_arrival.mean_ns].map(time);
        [&[it.stage_name.clone()][..], &figures(&it.time), &more, &[size(it.bytes)]].concat()
    });
    let headings =
        ["<Stages", "count", "mean", "p50", "p99", "max", "wait p50", "wait p99", "every", "bytes"];
    text += &text_table(&headings, stages, ROWS);

    let kernels = report.kernel_aggregates.iter().map(|it| {
        let index = |index: i32| if index < 0 { "-".into() } else { index.to_string() };
        let names = [&it.kernel_name, &it.backend, &it.phase, &it.stage_name].map(String::clone);
        let [count, _, p50, p99, max] = figures(&it.time);
        let total = duration(it.time.total_ns);
        [
            &names[..],
            &[index(it.physical_input_index), index(it.output_slot), count, total, p50, p99, max],
        ]
        .concat()
    });
    let headings = [
        "<Kernels", "<backend", "<phase", "<stage", "in", "out", "count", "total", "p50", "p99",
        "max",
    ];
    text += &text_table(&headings, kernels, ROWS);

    let copies = report.memcpy_sites.iter().map(|it| {
        let totals = [duration(it.time.total_ns), size(it.total_bytes)];
        [&[it.site_name.clone()][..], &figures(&it.time), &totals].concat()
    });
    text += &text_table(
        &["<Copies", "count", "mean", "p50", "p99", "max", "total", "bytes"],
        copies,
        ROWS,
    );

    text += &format!("\nKernel invocations: {}\n", number(report.profiler_emits));
    text.extend(warnings(report).into_iter().map(|warning| warning + "\n"));
    text
}
