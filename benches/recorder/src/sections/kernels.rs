//! What a kernel invocation costs, for a recording and for a `LatencyProfiler`.

use std::hint::black_box;

use anyhow::{Result, ensure};
use lateframe::{DeviceTrack, Frame, Name, Run};
use lateframe_profiler::latency::{KernelInvocation, LatencyProfiler};
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::job::Job;
use crate::recorders::baseline::Floor;
use crate::span_loop::{Load, Recorder, opaque};
use crate::spread::Spread;
use crate::table::{Table, verdict};

const BATCHES: u64 = 1000;
const MAX_RATIO: f64 = 2.0;

static NPU: DeviceTrack = DeviceTrack::new_static("MLA", "queue 0");
static NAMES: [Name; 5] = [
    Name::new_static("work"),
    Name::new_static("Run"),
    Name::new_static("inference"),
    Name::new_static("ifm"),
    Name::new_static("ofm"),
];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Form {
    Few,
    All,
    Strings,
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    floor_ns: f64,
    ns: f64,
    profiled: u64,
}

struct Interned<const ALL: bool> {
    frame: Frame,
    start_ns: u64,
}

impl<const ALL: bool> Recorder for Interned<ALL> {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        let ([name, phase, stage, input, output], start_ns) = (&NAMES, opaque(self.start_ns));
        let kernel = NPU.kernel(name, start_ns, start_ns + opaque(25_000)).frame(self.frame);
        if !ALL {
            return kernel.record();
        }
        let kernel = kernel.bytes(opaque(27_648)).request_id(opaque(77));
        let kernel = kernel.input_index(0).output_slot(1).phase(phase).stage(stage);
        kernel.in_segment(input).out_segment(output).record();
    }
}

struct Strings<'a>(&'a Run, KernelInvocation);

impl Recorder for Strings<'_> {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        black_box(&self.1).record(self.0);
    }
}

/// Runs in the child.
pub fn measure(form: Form, load: Load, is_profiled: bool) -> Result<Sample> {
    let floor_ns = load.time(&Floor).wall_ns;
    let (run, mut profiler) = (Run::new("camera"), LatencyProfiler::default());
    if is_profiled {
        profiler.attach(&run)?;
    }
    let (frame, start_ns) = (run.begin_frame(), lateframe::now_ns());
    let cost = match form {
        Form::Few => load.time(&Interned::<false> { frame, start_ns }),
        Form::All => load.time(&Interned::<true> { frame, start_ns }),
        Form::Strings => {
            let mut it = KernelInvocation::default();
            (it.start_ns, it.end_ns, it.frame_id) = (start_ns, start_ns + 25_000, 0);
            (it.bytes, it.request_id, it.physical_input_index, it.output_slot) = (27_648, 77, 0, 1);
            [it.backend, it.kernel_name, it.phase, it.stage_name, it.in_segment, it.out_segment] =
                ["MLA", "work", "Run", "inference", "ifm", "ofm"].map(String::from);
            load.time(&Strings(&run, it))
        }
    };
    frame.finish();
    Ok(Sample { floor_ns, ns: cost.wall_ns, profiled: profiler.finalize().profiler_emits })
}

pub fn run(bench: &Bench) -> Result<()> {
    let load = Load { threads: 1, batches: bench.scaled(BATCHES) };
    let mut table = Table::new(["Fields", "For", "ns", "× floor", "Target", "Kept"]);
    for (form, label) in [
        (Form::Few, "Name, times and frame, interned"),
        (Form::All, "All 13, interned"),
        (Form::Strings, "All 13, as plain strings"),
    ] {
        for is_profiled in [false, true] {
            eprintln!("kernels: {label}");
            let job = Job::Kernels { form, load, is_profiled };
            let (mut samples, mut fewest_kept) = (Vec::new(), u64::MAX);
            for _ in 0..bench.rounds {
                let trace = bench.trace_file()?;
                let sample: Sample =
                    if is_profiled { bench.run(&job)? } else { bench.record(&job, &trace.path)? };
                let kept = if is_profiled {
                    sample.profiled
                } else {
                    bench.report(&trace.path)?.kept.spans
                };
                fewest_kept = fewest_kept.min(kept);
                samples.push(sample);
            }
            ensure!(fewest_kept > 0, "{label} recorded nothing");
            let ratio = Spread::of(&samples, |sample| sample.ns / sample.floor_ns);
            let target = match form {
                Form::Strings => String::new(),
                _ => format!("≤ {MAX_RATIO}, {}", verdict(ratio.median <= MAX_RATIO)),
            };
            table.row([
                label,
                if is_profiled { "`LatencyProfiler`" } else { "A recording" },
                &Spread::of(&samples, |sample| sample.ns).show(1),
                &ratio.show(2),
                &target,
                &format!("{:.1}%", 100.0 * fewest_kept as f64 / load.total_spans() as f64),
            ]);
        }
    }
    println!("\n## Kernel invocations\n");
    println!("From Rust, with their times supplied. \"Kept\" is for the worst round.");
    println!("{table}");
    Ok(())
}
