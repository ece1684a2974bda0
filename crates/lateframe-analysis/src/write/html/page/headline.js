/* global data, report, runs, choice, onChoice, element, select, duration, number, counted, percent,
   threeDigits, shortened, DASH */
/* exported showHeadline */

function showHeadline() {
  const { traces, spans, duration_ns } = report;
  const name = traces.length === 1 ? shortened(traces[0]) : counted(traces.length, "trace");
  document.title = `${name} · lateframe`;
  select("#trace").textContent = name;
  const total = spans.reduce((sum, row) => sum + row.count, 0);
  const within = runs.length > 1 ? `, in ${counted(runs.length, "run")}` : "";
  const extent = `${counted(total, "span")} over ${duration(duration_ns)}`;
  select("#extent").textContent = extent + within;
  if (runs.length > 0) {
    showFigures();
    onChoice(showFigures);
  }
  select("#shapes").hidden = data.shape_texts.length === 0;
  data.shape_texts.forEach((text) => select("#shapes").append(element("li", "", text)));
  showWarnings(report.health);
}

/** Unlike runs are not pooled: the figures are those of the chosen one. */
function showFigures() {
  const figures = data.has_unlike_runs
    ? headlineFigures(choice.run.figures, `Frames of ${shortened(choice.run.label, 20)}`)
    : headlineFigures(report.frames, "Frames");
  select("#figures").replaceChildren(...figures);
}

/** @param {FrameFigures} frames @param {string} title */
function headlineFigures(frames, title) {
  const { count, late, dropped, unfinished, deadline_ns, throughput_hz, latency } = frames;
  /** @param {string} term @param {string} value */
  const figure = (term, value, note = "", isBad = false) => {
    const texts = [element("dd", "value", value), element("dd", "note", note)];
    return element("div", isBad ? "bad" : "", element("dt", "", term), ...texts);
  };
  /** @param {number | null} ns */
  const isOver = (ns) => (ns ?? 0) > (deadline_ns ?? Infinity);

  const warmup = frames.warmup.count + frames.warmup.dropped;
  const sampled = frames.sampled.count + frames.sampled.dropped;
  const heldUp = frames.held_up.count;
  const apart = [
    ...(warmup > 0 ? [`${number(warmup)} in warm-up`] : []),
    ...(sampled > 0 ? [`${number(sampled)} sampled`] : []),
    ...(heldUp > 0 ? [`${number(heldUp)} held up by those`] : []),
    ...(unfinished > 0 ? [`${number(unfinished)} unfinished`] : []),
    ...(frames.cancelled > 0 ? [`${number(frames.cancelled)} cancelled`] : []),
  ];
  const hasOthers =
    frames.with_own_deadline > 0 || report.milestones.some((it) => it.first.late || it.gap.late);
  const limit = deadline_ns === null || hasOthers ? "their deadline" : duration(deadline_ns);
  const { late_dropped, late_unfinished, late_cancelled } = frames;
  const lateShare = [
    `${percent((late ?? 0) / (frames.with_deadline || 1))} over ${limit}`,
    ...(late_unfinished > 0 ? [`${number(late_unfinished)} never ended`] : []),
    ...(late_dropped > 0 ? [`${number(late_dropped)} then dropped`] : []),
    ...(late_cancelled > 0 ? [`${number(late_cancelled)} then cancelled`] : []),
  ].join(", ");
  // A frame that is set apart is never late, so the count alone could look all clear.
  const sampledMax = frames.sampled.latency.max_ns;
  const dropShare = dropped > 0 ? percent(dropped / (count + dropped + late_unfinished)) : "";
  const pace = throughput_hz === null ? DASH : threeDigits(throughput_hz);
  const { cadence } = frames;
  const holes = [
    ...(cadence.freezes ? [counted(cadence.freezes, "freeze")] : []),
    ...(cadence.late_wake_ups ? [counted(cadence.late_wake_ups, "late wake-up")] : []),
    ...(cadence.missing_ids ? [counted(cadence.missing_ids, "missing id")] : []),
  ];
  return [
    figure(title, number(count), apart.length > 0 ? `and ${apart.join(", ")}` : "finished"),
    late === null
      ? figure("Late", DASH, "no deadline")
      : figure("Late", number(late), lateShare, late > 0),
    figure("Dropped", number(dropped), dropShare, dropped > 0),
    figure("p50", duration(latency.p50_ns), "", isOver(latency.p50_ns)),
    figure("p99", duration(latency.p99_ns), "", isOver(latency.p99_ns)),
    figure("Max", duration(latency.max_ns), "", isOver(latency.max_ns)),
    ...(isOver(sampledMax)
      ? [figure("Sampled max", duration(sampledMax), "set apart, not counted as late", true)]
      : []),
    figure("Throughput", pace, "frames a second"),
    ...(holes.length > 0 || cadence.skipped_periods
      ? [figure("Skipped periods", number(cadence.skipped_periods ?? 0), holes.join(", "), true)]
      : []),
  ];
}

/** One line shows, and the rest unfold. @param {Health} health */
function showWarnings({ warnings, lost_events, intact }) {
  if (warnings.length === 0) return;
  const isPartial = lost_events === null ? !intact : lost_events > 0;
  const lead = isPartial
    ? "some events are lost, so these figures cover only part of what happened"
    : shortened(warnings[0], 200);
  select("#warnings").hidden = false;
  select("#warnings summary").textContent = `${counted(warnings.length, "warning")}: ${lead}`;
  select("#warnings ul").append(...warnings.map((text) => element("li", "", text)));
}
