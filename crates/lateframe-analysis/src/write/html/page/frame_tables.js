// The tables whose rows choose something: causes, late frames and runs.
/* global Table, addTable, timeColumns, data, report, runs, causeLabels, worstOfCause, choice,
   choose, chooseRun, onChoice, measured, select, duration, number, counted */
/* exported showFrameTables */

function showFrameTables() {
  const hasDeadline = runs.some((run) => run.hasDeadline);
  showCauses(hasDeadline);
  showLateFrames(hasDeadline);
  showRuns();
}

/** @param {boolean} hasDeadline */
function showCauses(hasDeadline) {
  /** @type {(Omit<CauseRow, "worst"> & {at: number})[]} */
  const rows = report.causes.map((cause, at) => ({ ...cause, at }));
  const rest = report.causes_not_kept;
  // It comes first, since the rows below it are then not the whole story.
  if (rest) rows.unshift({ ...rest, at: -1, occurrences: null, worst_latency_ns: null });
  if (rows.length === 0) return;
  const late = hasDeadline ? "late" : "outliers";
  // A recording counts no causes for the outliers that it discards.
  const outliers = `outliers${runs.some((run) => run.sifted) ? " that were kept" : ""}`;
  // The headline above is then of one run.
  const whose = data.has_unlike_runs ? ", in all runs" : "";
  const title = `${hasDeadline ? "Causes" : `Causes of ${outliers}`}${whose}`;
  const table = new Table("causes", title, rows, [
    {
      title: "cause",
      value: ({ at }) => causeLabels[at] ?? data.not_kept_label,
      canChoose: ({ at }) => at >= 0,
      choose: ({ at }) =>
        choose(choice.cause === at ? { cause: null } : { cause: at, ...worstOfCause(at) }),
      isChosen: ({ at }) => choice.cause === at,
    },
    { title: late, value: (it) => it.late, format: number, isOptional: true },
    { title: "dropped", value: (it) => it.dropped, format: number, isOptional: true },
    {
      title: "arose in",
      value: (it) => it.occurrences,
      format: (count) => counted(count, "frame"),
      isOptional: true,
    },
    { title: "worst", value: (it) => it.worst_latency_ns, format: duration, isOptional: true },
  ]);
  select("#overview").append(table.section);
  onChoice(() => table.markChosen());
}

/** @param {boolean} hasDeadline */
function showLateFrames(hasDeadline) {
  /** @type {Frame[]} */
  const rows = [];
  for (const run of runs) {
    for (let at = 0; at < run.length; at++) if (run.isLate(at)) rows.push({ run, at });
  }
  /** @type {Column<Frame>[]} */
  const columns = [
    {
      title: "frame",
      value: ({ run, at }) => run.ids[at],
      choose: (frame) => {
        choose(frame);
        select("#chosen").scrollIntoView({ block: "nearest" });
      },
      isChosen: ({ run, at }) => choice.run === run && choice.at === at,
    },
    { title: "cause", value: ({ run, at }) => run.causeLabel(at) },
    { title: "outcome", value: ({ run, at }) => run.outcome(at), isOptional: true },
    { title: "began at", value: ({ run, at }) => run.starts[at], format: duration },
    { title: "latency", value: ({ run, at }) => run.latencies[at], format: duration },
    { title: "over by", value: ({ run, at }) => run.overs[at], format: duration },
  ];
  if (runs.length > 1) columns.splice(1, 0, { title: "run", value: ({ run }) => run.label });
  const isPartial = runs.some((run) => run.lacksLate);
  const title = `${hasDeadline ? "Late frames" : "Outliers"}${isPartial ? " that were kept" : ""}`;
  const table = addTable("late", title, rows, columns, { sortBy: "latency" });
  onChoice(() => table?.markChosen());
}

function showRuns() {
  /** @type {Column<Run>} */
  const name = { title: "run", value: (run) => run.label };
  if (runs.length > 1) {
    name.isChosen = (run) => choice.run === run;
    name.choose = (run) => {
      chooseRun(run);
      select("#latency").scrollIntoView({ block: "nearest" });
    };
  }
  /** @param {Run} run */
  const latency = (run) => run.figures.latency;
  const table = addTable("runs", "Latency by run", runs, [
    name,
    {
      title: "workers",
      value: ({ figures }) => (figures.workers > 1 ? figures.workers : null),
      format: number,
      isOptional: true,
    },
    { title: "frames", value: (run) => measured(run.figures), format: number },
    { title: "late", value: (run) => run.figures.late, format: number },
    { title: "dropped", value: (run) => run.figures.dropped, format: number },
    { title: "cancelled", value: (run) => run.figures.cancelled, format: number, isOptional: true },
    { title: "deadline", value: (run) => run.figures.deadline_ns, format: duration },
    ...timeColumns(latency, ["min", "mean", "p50", "p90", "p99", "p999", "max"]),
    {
      title: "warm-up max",
      value: (run) => run.figures.warmup.latency.max_ns,
      format: duration,
      isOptional: true,
    },
    {
      title: "sampled max",
      value: (run) => run.figures.sampled.latency.max_ns,
      format: duration,
      isOptional: true,
    },
    {
      title: "device p50",
      value: (run) => run.figures.device.p50_ns,
      format: duration,
      isOptional: true,
    },
    {
      title: "overhang p99",
      value: (run) => run.figures.overhang.p99_ns,
      format: duration,
      isOptional: true,
    },
  ]);
  onChoice(() => table?.markChosen());
}
