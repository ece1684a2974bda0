/* global data, report, addTable, element, select, duration, number, percent, threeDigits */
/* exported showHealth */

function showLosses() {
  const rows = report.health.losses.map((loss, at) => ({ ...loss, words: data.loss_labels[at] }));
  addTable("losses", "Lost events", rows, [
    { title: "track", value: (it) => it.words[0] },
    { title: "events", value: (it) => it.events, format: number },
    { title: "how", value: (it) => it.kind },
    { title: "when", value: (it) => it.words[1] },
  ]);
}

function showHealth() {
  showLosses();
  const { health, traces, duration_ns } = report;
  const list = element("dl");
  /** @param {string} term @param {string} text */
  const add = (term, text) => list.append(element("dt", "", term), element("dd", "", text));

  if (traces.length > 1) add("Traces", traces.join(", "));
  add("Events", number(health.events));
  add("Lost events", health.lost_events === null ? "unknown" : number(health.lost_events));
  if (health.discarded_events > 0) add("Discarded events", number(health.discarded_events));
  if (health.unfinished_spans > 0) add("Unfinished spans", number(health.unfinished_spans));
  if (health.surplus_ends > 0) add("Surplus ends", number(health.surplus_ends));
  const size = health.trace_bytes === null ? "" : `, ${number(health.trace_bytes)} bytes`;
  add("File", (health.intact ? "whole" : "not whole") + size);
  for (const { source, hertz, domain, reference, error_ns, drift_ppm } of health.clocks) {
    const fit = error_ns ? `, within ${duration(error_ns)} of ${reference}` : "";
    const rate = `${source === "firmware" ? domain : source} at ${threeDigits(hertz / 1e6)} MHz`;
    const drift = drift_ppm
      ? `, drifting ${drift_ppm > 0 ? "+" : ""}${drift_ppm.toFixed(1)} ppm`
      : "";
    add("Clock", rate + (error_ns === null ? ", unaligned" : fit) + drift);
  }
  if (health.cost) {
    const { events_ns, span_ns, frame_ns, setup_ns, drain_cpu_ns } = health.cost;
    const share = duration_ns ? ` (${percent(events_ns / duration_ns)} of one core)` : "";
    const frame = frame_ns === null ? "" : ` and ${duration(frame_ns)} a frame`;
    const each = `${threeDigits(span_ns)} ns a span${frame}`;
    add("Recording cost", `about ${duration(events_ns)}${share}, at ${each}`);
    add("Set-up", duration(setup_ns));
    add("Drain's CPU time", duration(drain_cpu_ns));
  }
  const warnings = health.warnings.map((text) => element("li", "", text));
  select("#health").append(list, element("ul", "", ...warnings));
}
