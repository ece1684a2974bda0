//! A large trace gives the same report on any number of cores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lateframe_analysis::{
    AnswerFormat, ExportFormat, Options, ReportFormat, Selection, Table, Trace,
};
use lateframe_core::format::{FrameRef, NameId, Outcome, Record, RunKey};
use serde_json::Value;

use crate::builder::{Builder, END, begin, chunk, name, spans};

const CHUNKS: u64 = 300;
const SPANS_A_CHUNK: u64 = 200;
const CHUNK_NS: u64 = 1_000_000;

/// `a` is open throughout. Each chunk is a frame with a stage `b`, with spans `c` that hold a `d` in it, and then
/// an `e`. `base` gives each chunk's time, or `None` to lose it.
fn trace(base: impl Fn(u64) -> Option<u64>) -> Vec<u8> {
    let (mut trace, mut random) = (Builder::new(), fastrand::Rng::with_seed(1));
    for (number, base) in (0..CHUNKS).filter_map(|number| Some((number, base(number)?))) {
        let outer = Record::Open { name: name('a'), age_ticks: base, frame: FrameRef::NONE };
        let frame = FrameRef { run: RunKey(1), id: number };
        let mut records = vec![
            (base, if number == 0 { begin('a') } else { outer }),
            (base, Record::FrameBegin { frame, at_ns: 0 }),
            (base, Record::Stage { name: name('b'), frame }),
        ];
        for start in (0..SPANS_A_CHUNK).map(|at| base + 1000 * at) {
            let inner_end = start + 10 + random.u64(..500);
            records.extend([(start, begin('c')), (start + 10, begin('d'))]);
            records.extend([(inner_end, END), (start + 900, END)]);
        }
        let late = base + CHUNK_NS / 2;
        records.extend([(late, END), (late, begin('e')), (late + number, END)]);
        records.push((
            late + number,
            Record::FrameEnd { frame, outcome: Outcome::FINISHED, reason: NameId::NONE },
        ));
        records.extend((number + 1 == CHUNKS).then_some((base + CHUNK_NS, END)));
        trace.events(1, number as u32, 0, &chunk(base, &records));
    }
    trace.close(CHUNKS * (4 * SPANS_A_CHUNK + 6) + 2)
}

/// The report, and how many more passes it took on two cores than on one.
fn report_on_any_cores(bytes: &[u8]) -> (Value, u64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let [one, two, five] = [1, 2, 5].map(|cores: usize| {
        let passes = Arc::new(AtomicU64::new(0));
        let counted = Arc::clone(&passes);
        let options = Options::new()
            .cores(cores.try_into().unwrap())
            .deadline(Duration::from_nanos(CHUNK_NS / 2 + CHUNKS - 5))
            .on_progress(move |_, done, _| _ = counted.fetch_add((done == 0).into(), Relaxed));
        let (trace, mut outputs) =
            (Trace::open(&file, &options).unwrap(), [const { Vec::new() }; 3]);
        let [report, explanation, table] = &mut outputs;
        trace.report().unwrap().write(ReportFormat::Json, report).unwrap();
        let (passes, all) = (passes.load(Relaxed), Selection::all());
        trace.explain(&all).unwrap().write(AnswerFormat::Json, explanation).unwrap();
        trace.export(ExportFormat::Parquet(Table::Spans), &all, table).unwrap();
        (outputs, passes)
    });
    assert!(two.0 == one.0 && five.0 == one.0);
    (serde_json::from_slice(&one.0[0]).unwrap(), two.1 - one.1)
}

#[test]
fn a_whole_trace() {
    let (report, further_passes) = report_on_any_cores(&trace(|number| Some(number * CHUNK_NS)));
    let (found, count) = (spans(&report), CHUNKS * SPANS_A_CHUNK);
    let last_ns = CHUNKS * (CHUNKS - 1) / 2;
    assert_eq!(found[0], ("a", 1, CHUNKS * CHUNK_NS, CHUNKS * CHUNK_NS / 2 - last_ns));
    assert_eq!(found[1].3, CHUNKS * CHUNK_NS / 2 - 900 * count);
    assert_eq!(found[2], ("c", count, 900 * count, 900 * count - found[3].2));
    assert_eq!(found[4], ("e", CHUNKS, last_ns, last_ns));
    assert_eq!([&report["health"]["lost_events"], &report["frames"]["late"]], [0, 4]);
    assert_eq!(further_passes, 0);
}

#[test]
fn one_that_lacks_chunks() {
    let bytes = trace(|number| (number % 50 != 49).then_some(number * CHUNK_NS));
    assert_eq!(spans(&report_on_any_cores(&bytes).0)[2].1, (CHUNKS - 6) * SPANS_A_CHUNK);
}

#[test]
fn one_whose_clock_goes_back() {
    let bytes = trace(|number| Some(number % 200 * CHUNK_NS));
    let (report, further_passes) = report_on_any_cores(&bytes);
    assert_eq!((spans(&report)[2].1, further_passes), (CHUNKS * SPANS_A_CHUNK, 1));
}
