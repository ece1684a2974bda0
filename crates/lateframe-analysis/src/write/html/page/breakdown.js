/* global data, report, runs, choice, onChoice, element, select, clipped, bar, duration, number */
/* exported showBreakdown */

const STAGES_DRAWN = 10;

function showBreakdown() {
  const heading = [...select("#breakdown").childNodes];
  const show = () => {
    const isOwn = (/** @type {StageRow} */ { run }) => run === choice.run.figures.name;
    const stages = data.has_unlike_runs ? report.stages.filter(isOwn) : report.stages;
    // A board that keeps its worst frames has no percentiles for its stages.
    const isRanked = stages.every((stage) => stage.p50_ns !== null);
    /** @type {[Statistic, Statistic]} */
    const [solid, pale] = isRanked ? ["p50", "p99"] : ["mean", "max"];
    const rows = stageRows(stages, solid, pale);
    select("#solid").textContent = `Solid to ${solid}, pale to ${pale}`;
    select("#breakdown").hidden = rows.length === 0;
    select("#breakdown").replaceChildren(...heading, ...rows);
  };
  show();
  onChoice(show);
}

/**
 * Waits and runs stand side by side and are not stacked, since percentiles do not add up.
 * @param {StageRow[]} stages @param {Statistic} solid @param {Statistic} pale
 */
function stageRows(stages, solid, pale) {
  /** @param {StageRow} stage */
  const reach = (stage) => Math.max(stage[`${pale}_ns`] ?? 0, stage.wait[`${pale}_ns`] ?? 0);
  const longest = stages.toSorted((a, b) => reach(b) - reach(a)).slice(0, STAGES_DRAWN);
  if (longest.length === 0) return [];
  const scale = reach(longest[0]) || 1;

  /** @param {Times} times @param {Kind} kind */
  const cell = (times, kind) => {
    const [usual, long] = [times[`${solid}_ns`], times[`${pale}_ns`]];
    const lane = element("div", "lane");
    if (long) lane.append(bar(`${kind} pale`, 0, long / scale));
    if (usual) lane.append(bar(kind, 0, usual / scale));
    return element("div", "note", lane, `${duration(usual)} / ${duration(long)}`);
  };
  const whose = runs.length > 1 && !data.has_unlike_runs ? "all runs" : "";
  const wait = runs.some((run) => run.keepsWorst) ? "kept frames' wait" : "wait";
  const headings = [whose, `${wait} ${solid} / ${pale}`, `run ${solid} / ${pale}`];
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
