//! Interrupts that record lose nothing and disorder nothing, and masking is why.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::run::{Run, UART};

const BOARDS: [Board; 2] = [Board::Microbit, Board::VersatilePb];
/// Far longer than any span of the program, and far shorter than a wrap of its clock.
const LONGEST_NS: u64 = 2_000_000;

pub(super) fn loses_nothing(rig: &Rig) -> Result<()> {
    let mut text = String::new();
    for board in BOARDS {
        for (features, masking) in [(&[][..], "the recorder"), (&["lock"], "a lock")] {
            let run = rig.build("storm", board, features)?.run()?;
            let places = judge(&run, Storm::of(&run)?)?;
            text += &format!("{}, masked by {masking}: {places}\n", board.name());
        }
    }
    rig.build("storm", BOARDS[0], &[])?.expect(&text)
}

pub(super) fn fails_without_masking(rig: &Rig) -> Result<()> {
    for board in BOARDS {
        let mut image = rig.build("storm", board, &["unmasked"])?;
        image.time_limit = Duration::from_secs(60);
        let run = image.run()?;
        // Only a fault in what was recorded counts: there must be a storm, and a trace to read.
        let storm = Storm::of(&run)?;
        run.lateframe(&["report", UART])?;
        let fault = judge(&run, storm).err();
        eprintln!("{}, unmasked: {:.200}", board.name(), fault.context("it passed")?.to_string());
    }
    Ok(())
}

/// A span, or a counter's sample.
struct Row {
    track: String,
    start_ns: u64,
    end_ns: u64,
    /// A span's depth, or a sample's value.
    number: u64,
}

impl Row {
    fn holds(&self, inner: &Self) -> bool {
        self.track == inner.track && self.start_ns <= inner.start_ns && inner.end_ns <= self.end_ns
    }
}

/// Each name's rows, in no order.
fn table(run: &Run, table: &str) -> Result<BTreeMap<String, Vec<Row>>> {
    let csv = run.lateframe(&["export", "--format", "csv", "--table", table, "-o", "-", UART])?;
    let mut lines = csv.stdout.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let (columns, mut rows) = (lines.next().unwrap_or_default(), BTreeMap::<_, Vec<_>>::new());
    for line in lines {
        let cell = |names: &[&str]| line.get(columns.iter().position(|it| names.contains(it))?);
        let text = |name| cell(&[name]).unwrap_or(&"").to_string();
        let number = |names| cell(names).and_then(|it| it.parse().ok()).unwrap_or(0.0) as u64;
        let start_ns = number(&["start_ns", "time_ns"]);
        let (end_ns, number) = (start_ns + number(&["duration_ns"]), number(&["depth", "value"]));
        let row = Row { track: text("track"), start_ns, end_ns, number };
        rows.entry(text("name")).or_default().push(row);
    }
    Ok(rows)
}

/// What the program counted.
struct Storm {
    loops: usize,
    irqs: usize,
    fiqs: usize,
    events: usize,
}

impl Storm {
    fn of(run: &Run) -> Result<Self> {
        let counts = run.console.lines().filter_map(|line| line.split_once(' ')?.1.parse().ok());
        let Ok([loops, irqs, fiqs]) = <[usize; 3]>::try_from(counts.collect::<Vec<_>>()) else {
            anyhow::bail!("it printed {:?}", run.console);
        };
        // Every other call of a handler adds the two switches of its track.
        let events = 5 * loops + 3 * (irqs + fiqs) + 2 * (irqs / 2 + fiqs / 2);
        ensure!(
            events >= 100_000 && irqs >= 5000,
            "{events} events and {irqs} interrupts are no storm"
        );
        Ok(Self { loops, irqs, fiqs, events })
    }
}

/// Compares the trace with what the program counted, and returns each span's track and name.
fn judge(run: &Run, Storm { loops, irqs, fiqs, events }: Storm) -> Result<String> {
    let health = &run.lateframe(&["report", "--format", "json", UART])?.json()?["health"];
    ensure!(health["events"] == events, "{} events were read, of {events}", health["events"]);
    for fault in ["lost_events", "unfinished_spans", "surplus_ends"] {
        ensure!(health[fault] == 0, "{fault} is {}", health[fault]);
    }
    ensure!(health["intact"] == true, "it is not intact: {}", health["warnings"]);

    let (spans, counters) = (table(run, "spans")?, table(run, "counters")?);
    let samples = |name: &str, count: usize| {
        let rows = rows(&counters, name, count)?;
        ensure!(rows.iter().map(|row| row.number).eq(0..count as u64), "{name} is out of order");
        Ok(rows)
    };
    let (outer, inner) = (rows(&spans, "outer", loops)?, rows(&spans, "inner", loops)?);
    for ((outer, inner), sample) in outer.iter().zip(inner).zip(samples("loop", loops)?) {
        let is_nested = outer.holds(inner) && (outer.number, inner.number) == (0, 1);
        let is_in_order = outer.holds(sample) && inner.end_ns <= sample.start_ns;
        ensure!(is_nested && is_in_order, "loop {} is out of shape", sample.number);
    }
    for (name, calls) in [("irq", irqs), ("fiq", fiqs)] {
        let nested = rows(&spans, &format!("{name}_nested"), calls.div_ceil(2))?;
        let apart = rows(&spans, &format!("{name}_apart"), calls / 2)?;
        for (call, sample) in samples(name, calls)?.into_iter().enumerate() {
            let span = [&nested, &apart][call % 2][call / 2];
            let is_placed = (span.track == name && span.number == 0) == (call % 2 == 1);
            ensure!(is_placed && span.holds(sample), "call {call} of {name} is out of shape");
        }
    }
    eprintln!("{events} events, with {irqs} IRQs and {fiqs} FIQs");
    let places: BTreeSet<_> = spans
        .iter()
        .flat_map(|(name, rows)| rows.iter().map(move |row| format!("{}/{name}", row.track)))
        .collect();
    Ok(Vec::from_iter(places).join(" "))
}

/// The `count` rows of a name, by time.
fn rows<'a>(all: &'a BTreeMap<String, Vec<Row>>, name: &str, count: usize) -> Result<Vec<&'a Row>> {
    let mut rows: Vec<_> = all.get(name).into_iter().flatten().collect();
    rows.sort_by_key(|row| row.start_ns);
    ensure!(rows.len() == count, "{name} is there {} times, and not {count}", rows.len());
    ensure!(rows.is_sorted_by(|one, next| one.end_ns <= next.start_ns), "{name} overlaps itself");
    ensure!(rows.iter().all(|row| row.end_ns - row.start_ns < LONGEST_NS), "{name} is too long");
    Ok(rows)
}
