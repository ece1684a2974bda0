/* global report, runs, element, select, clipped, bar, duration, number */
/* exported showBreakdown */

const STAGES_DRAWN = 10;

/** Waits and runs stand side by side and are not stacked, since percentiles do not add up. */
function showBreakdown() {
  /** @param {StageRow} stage */
  const reach = (stage) => Math.max(stage.p99_ns ?? 0, stage.wait.p99_ns ?? 0);
  const longest = report.stages.toSorted((a, b) => reach(b) - reach(a)).slice(0, STAGES_DRAWN);
  if (longest.length === 0) return;
  const scale = reach(longest[0]) || 1;

  /** @param {Times} times @param {Kind} kind */
  const cell = ({ p50_ns, p99_ns }, kind) => {
    const lane = element("div", "lane");
    if (p99_ns) lane.append(bar(`${kind} pale`, 0, p99_ns / scale));
    if (p50_ns) lane.append(bar(kind, 0, p50_ns / scale));
    return element("div", "note", lane, `${duration(p50_ns)} / ${duration(p99_ns)}`);
  };
  const headings = [runs.length > 1 ? "all runs" : "", "wait p50 / p99", "run p50 / p99"];
  const rows = report.stages
    .filter((stage) => longest.includes(stage))
    .map((stage) => [clipped(stage.name), cell(stage.wait, "queue"), cell(stage, "run")])
    .map((cells) => element("div", "stage", ...cells));

  const section = select("#breakdown");
  section.hidden = false;
  section.append(element("div", "stage note", ...headings.map((it) => element("span", "", it))));
  section.append(...rows);
  if (rows.length < report.stages.length) {
    const note = `The ${rows.length} longest of ${number(report.stages.length)} stages`;
    section.append(element("p", "note", note));
  }
}
