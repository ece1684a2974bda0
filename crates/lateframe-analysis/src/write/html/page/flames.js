/* global data, runs, element, select, clipped, duration */
/* exported showFlames */

/** A call's width is its time in the delays. The part that on-time frames have too is blue. */
function showFlames() {
  const roots = data.flames.filter((flame) => flame.depth === 0);
  const total = roots.reduce((sum, flame) => sum + flame.late_ns, 0);
  if (total === 0) return;
  const graph = select("#flame-graph");
  for (const { name, depth, start_ns, late_ns, on_time_ns } of data.flames) {
    const label = clipped(name);
    label.title += `: ${duration(late_ns)} when late, ${duration(on_time_ns)} when on time`;
    const flame = element("div", "flame", label);
    flame.style.left = `${(100 * start_ns) / total}%`;
    flame.style.width = `${(100 * late_ns) / total}%`;
    flame.style.setProperty("--usual", `${Math.min(100, (100 * on_time_ns) / (late_ns || 1))}%`);
    while (graph.children.length <= depth) graph.append(element("div", "flames"));
    graph.children[depth].append(flame);
  }
  if (runs.some((run) => run.lacksLate)) select("#flames h2").append(" that were kept");
  select("#flames").hidden = false;
}
