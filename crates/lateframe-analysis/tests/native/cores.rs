//! A large trace gives the same report on any number of cores.

use lateframe_analysis::{Options, ReportFormat, Trace};
use lateframe_core::format::{FrameRef, Record, RunKey};
use serde_json::Value;

use crate::builder::{Builder, END, begin, chunk, name, spans};

const CHUNKS: u64 = 300;
const SPANS_A_CHUNK: u64 = 200;
const CHUNK_NS: u64 = 1_000_000;

/// `a` is open throughout. Each chunk has a stage `b`, with spans `c` that hold a `d` in it, and then
/// an `e`. `base` gives each chunk's time, or `None` to lose it.
fn trace(base: impl Fn(u64) -> Option<u64>) -> Vec<u8> {
    let (mut trace, mut random) = (Builder::new(), fastrand::Rng::with_seed(1));
    for (number, base) in (0..CHUNKS).filter_map(|number| Some((number, base(number)?))) {
        let outer = Record::Open { name: name('a'), age_ticks: base, frame: FrameRef::NONE };
        let stage =
            Record::Stage { name: name('b'), frame: FrameRef { run: RunKey(1), id: number } };
        let mut records = vec![(base, if number == 0 { begin('a') } else { outer }), (base, stage)];
        for start in (0..SPANS_A_CHUNK).map(|at| base + 1000 * at) {
            let inner_end = start + 10 + random.u64(..500);
            records.extend([(start, begin('c')), (start + 10, begin('d'))]);
            records.extend([(inner_end, END), (start + 900, END)]);
        }
        let late = base + CHUNK_NS / 2;
        records.extend([(late, END), (late, begin('e')), (late + number, END)]);
        records.extend((number + 1 == CHUNKS).then_some((base + CHUNK_NS, END)));
        trace.events(1, number as u32, 0, &chunk(base, &records));
    }
    trace.close(CHUNKS * (4 * SPANS_A_CHUNK + 4) + 2)
}

fn report_on_any_cores(bytes: &[u8]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let [one, two, five] = [1, 2, 5].map(|cores: usize| {
        let (options, mut json) = (Options::new().cores(cores.try_into().unwrap()), Vec::new());
        let report = Trace::open(&file, &options).unwrap().report().unwrap();
        report.write(ReportFormat::Json, &mut json).unwrap();
        serde_json::from_slice::<Value>(&json).unwrap()
    });
    assert_eq!([&two, &five], [&one, &one]);
    five
}

#[test]
fn a_whole_trace() {
    let report = report_on_any_cores(&trace(|number| Some(number * CHUNK_NS)));
    let (found, count) = (spans(&report), CHUNKS * SPANS_A_CHUNK);
    let last_ns = CHUNKS * (CHUNKS - 1) / 2;
    assert_eq!(found[0], ("a", 1, CHUNKS * CHUNK_NS, CHUNKS * CHUNK_NS / 2 - last_ns));
    assert_eq!(found[1].3, CHUNKS * CHUNK_NS / 2 - 900 * count);
    assert_eq!(found[2], ("c", count, 900 * count, 900 * count - found[3].2));
    assert_eq!(found[4], ("e", CHUNKS, last_ns, last_ns));
    assert_eq!(report["health"]["lost_events"], 0);
}

#[test]
fn one_that_lacks_chunks() {
    let bytes = trace(|number| (number % 50 != 49).then_some(number * CHUNK_NS));
    assert_eq!(spans(&report_on_any_cores(&bytes))[2].1, (CHUNKS - 6) * SPANS_A_CHUNK);
}

#[test]
fn one_whose_clock_goes_back() {
    let bytes = trace(|number| Some(number % 200 * CHUNK_NS));
    assert_eq!(spans(&report_on_any_cores(&bytes))[2].1, CHUNKS * SPANS_A_CHUNK);
}
