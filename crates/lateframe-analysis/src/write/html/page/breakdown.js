/* global data, report, runs, choice, onChoice, element, select, clipped, bar, duration, number */
/* exported showBreakdown */

const STAGES_DRAWN = 10;

function showBreakdown() {
  const heading = [...select("#breakdown").childNodes];
  const show = () => {
    const isOwn = (/** @type {StageRow} */ { run }) => run === choice.run.figures.name;
    const rows = stageRows(data.has_unlike_runs ? report.stages.filter(isOwn) : report.stages);
    select("#breakdown").hidden = rows.length === 0;
    select("#breakdown").replaceChildren(...heading, ...rows);
  };
  show();
  onChoice(show);
}

/**
 * Waits and runs stand side by side and are not stacked, since percentiles do not add up.
 * @param {StageRow[]} stages
 */
function stageRows(stages) {
  /** @param {StageRow} stage */
  const reach = (stage) => Math.max(stage.p99_ns ?? 0, stage.wait.p99_ns ?? 0);
  const longest = stages.toSorted((a, b) => reach(b) - reach(a)).slice(0, STAGES_DRAWN);
  if (longest.length === 0) return [];
  const scale = reach(longest[0]) || 1;

  /** @param {Times} times @param {Kind} kind */
  const cell = ({ p50_ns, p99_ns }, kind) => {
    const lane = element("div", "lane");
    if (p99_ns) lane.append(bar(`${kind} pale`, 0, p99_ns / scale));
    if (p50_ns) lane.append(bar(kind, 0, p50_ns / scale));
    return element("div", "note", lane, `${duration(p50_ns)} / ${duration(p99_ns)}`);
  };
  const whose = runs.length > 1 && !data.has_unlike_runs ? "all runs" : "";
  const headings = [whose, "wait p50 / p99", "run p50 / p99"];
  const rows = stages
    .filter((stage) => longest.includes(stage))
    .map((stage) => [clipped(stage.name), cell(stage.wait, "queue"), cell(stage, "run")])
    .map((cells) => element("div", "stage", ...cells));

  const note = `The ${rows.length} longest of ${number(stages.length)} stages`;
  return [
    element("div", "stage note", ...headings.map((it) => element("span", "", it))),
    ...rows,
    ...(rows.length < stages.length ? [element("p", "note", note)] : []),
  ];
}
