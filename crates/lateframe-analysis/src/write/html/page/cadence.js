// The tables of intervals and of holes.
/* global data, report, runs, addTable, timeColumns, duration, number */
/* exported showCadence */

function showCadence() {
  const rows = report.holes.map((hole, at) => ({ ...hole, words: data.hole_labels[at] }));
  addTable("holes", "Longest holes", rows, [
    { title: "run", value: (it) => (runs.length > 1 ? it.words.run : null), isOptional: true },
    { title: "before frame", value: (it) => it.words.id },
    { title: "at", value: (it) => it.start_ns, format: duration },
    { title: "length", value: (it) => it.ns, format: duration },
    { title: "skipped", value: (it) => it.skipped_periods, format: number },
    { title: "missing ids", value: (it) => it.missing_ids, format: number, isOptional: true },
    { title: "kind", value: (it) => it.words.kind },
    { title: "cause", value: (it) => it.words.cause },
  ]);

  /** @param {string} title @param {keyof Cadence} key @returns {Column<Run>} */
  const count = (title, key) => ({
    title,
    value: (run) => run.figures.cadence[key],
    format: number,
    isOptional: true,
  });
  /** @param {Run} run */
  const interval = (run) => run.figures.interval;
  const timed = runs.filter((run) => interval(run).count);
  addTable("intervals", "Intervals between frames", timed, [
    { title: "run", value: (run) => run.label },
    ...timeColumns(interval, ["min", "p50", "p99", "max"]),
    count("freezes", "freezes"),
    count("late wake-ups", "late_wake_ups"),
    count("skipped periods", "skipped_periods"),
    count("missing ids", "missing_ids"),
  ]);
}
