// The report's own tables.
/* global data, Table, report, runs, select, duration, number, percent, threeDigits,
   showCounters */
/* exported addTable, timeColumns, showTables */

/**
 * Leaves out a table with no rows.
 * @template Row
 * @param {string} id @param {string} title @param {Row[]} rows @param {Column<Row>[]} columns
 * @param {{sortBy?: string, hasFilter?: boolean}} [options]
 */
function addTable(id, title, rows, columns, options) {
  if (rows.length === 0) return null;
  const table = new Table(id, title, rows, columns, options);
  select("#tables").append(table.section);
  return table;
}

/**
 * @template Row
 * @param {(row: Row) => Times} times @param {Statistic[]} statistics
 * @returns {Column<Row>[]}
 */
function timeColumns(times, statistics, prefix = "") {
  return statistics.map((statistic) => ({
    title: prefix + statistic.replace("p999", "p99.9"),
    value: (row) => times(row)[`${statistic}_ns`],
    format: duration,
  }));
}

/** @type {Column<{domain: string}>} */
const DOMAIN = { title: "domain", value: (row) => row.domain };
/** @type {Column<{run: string | null}>} */
const RUN = {
  title: "run",
  value: ({ run }) => (data.has_unlike_runs ? run : null),
  isOptional: true,
};
/** @type {Column<{count: number}>} */
const COUNT = { title: "count", value: (row) => row.count, format: number };
/** @type {Column<{total_ns: number}>} */
const TOTAL = { title: "total", value: (row) => row.total_ns, format: duration };
/** @param {string} title @returns {Column<{name: string}>} */
const named = (title) => ({ title, value: (row) => row.name });

function showTables() {
  addTable("drops", "Dropped frames", report.frames.drop_reasons, [
    { title: "reason", value: (row) => row.reason || null },
    COUNT,
  ]);
  showMilestones();
  const wait = runs.some((run) => run.keepsWorst) ? "kept frames' wait " : "wait ";
  addTable("stages", "Stages", report.stages, [
    named("stage"),
    RUN,
    DOMAIN,
    COUNT,
    ...timeColumns((/** @type {StageRow} */ row) => row, ["mean", "p50", "p99", "max"]),
    ...timeColumns((/** @type {StageRow} */ row) => row.wait, ["p50", "p99"], wait),
  ]);
  showBatches();
  showSpans();
  showOperators();
  showTracks();
  showCounters();
  addTable("markers", "Markers", report.markers, [named("marker"), COUNT]);
}

function showMilestones() {
  const rows = report.milestones.flatMap(({ run, name, first, gap }) => [
    { run, name: `${name}, first`, ...first },
    ...(gap.count > 0 ? [{ run, name: `${name}, gap`, ...gap }] : []),
  ]);
  addTable("milestones", "Milestones", rows, [
    named("milestone"),
    RUN,
    COUNT,
    { title: "deadline", value: (row) => row.deadline_ns, format: duration },
    { title: "late", value: (row) => row.late, format: number },
    ...timeColumns((/** @type {LegRow} */ row) => row, ["p50", "p90", "p99", "max"]),
  ]);
}

function showBatches() {
  const rows = report.stages.flatMap(({ run, name, batches }) =>
    batches ? { run, name, ...batches } : [],
  );
  addTable("batches", "Batches", rows, [
    named("stage"),
    RUN,
    COUNT,
    { title: "mean size", value: (row) => row.size.mean, format: threeDigits },
    { title: "largest", value: (row) => row.size.max, format: number },
    ...timeColumns((/** @type {{fill: Times}} */ row) => row.fill, ["p50", "p99"], "wait to fill "),
  ]);
}

function showSpans() {
  /** @type {Column<SpanRow>[]} */
  const columns = [
    named("span"),
    DOMAIN,
    { title: "stage", value: (row) => row.stage, isOptional: true },
    COUNT,
    { title: "self", value: (row) => row.self_ns, format: duration },
    TOTAL,
    ...timeColumns((/** @type {SpanRow} */ row) => row, ["p50", "p99", "max"]),
  ];
  const title = `Spans${data.with_apart}`;
  addTable("spans", title, report.spans, columns, { sortBy: "self", hasFilter: true });

  const metered = report.spans.flatMap(({ name, thread }) => (thread ? { name, ...thread } : []));
  /** @type {Column<ThreadUse>[]} A board has no pages, and may not say why it switches. */
  const counts = data.is_board
    ? [
        { title: "waits", value: (row) => row.blocks, format: number, isOptional: true },
        { title: "switches", value: (row) => row.switches, format: number, isOptional: true },
      ]
    : [
        { title: "waits", value: (row) => row.blocks, format: number },
        { title: "page faults", value: (it) => it.minor_faults + it.major_faults, format: number },
      ];
  /** @type {Column<ThreadUse & {name: string}>[]} */
  const uses = [
    named("stage"),
    { title: "metered", value: (row) => row.count, format: number },
    { title: "CPU", value: (row) => row.cpu_ns, format: duration },
    { title: "off it", value: (row) => row.off_cpu_ns, format: duration },
    { title: "preemptions", value: (row) => row.preemptions + row.switches, format: preemptions },
    ...counts,
  ];
  addTable("cpu", "Stages on the CPU", metered, uses);
}

/** Any switch of unknown kind may have been one. @param {number} most @param {ThreadUse} row */
function preemptions(most, { preemptions: known }) {
  if (known === most) return number(known);
  return `${known > 0 ? number(known) : "up"} to ${number(most)}`;
}

function showOperators() {
  const all = report.operators.reduce((sum, row) => sum + row.total_ns, 0) || 1;
  /** @type {Column<Figures["operators"][number]>[]} */
  const columns = [
    named("operator"),
    DOMAIN,
    { title: "layers", value: (row) => row.layers, format: number },
    COUNT,
    TOTAL,
    { title: "share", value: (row) => row.total_ns / all, format: percent },
  ];
  addTable("operators", "Operators", report.operators, columns, { sortBy: "total" });
}

function showTracks() {
  const tracks = report.domains.flatMap(({ name, tracks }) =>
    tracks.map((track) => ({ ...track, domain: name })),
  );
  addTable("tracks", "Tracks", tracks, [
    named("track"),
    DOMAIN,
    { title: "process", value: (row) => row.process, isOptional: true },
    { title: "spans", value: (row) => row.spans, format: number },
    { title: "busy", value: (row) => row.busy_ns, format: duration },
    { title: "utilisation", value: (row) => row.utilisation, format: percent },
  ]);
}
