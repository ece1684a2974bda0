/* global element, clipped, bar, duration, percent, shortened, linked, noTypicalNote */
/* exported waterfalls, kindsLegend */

/** @type {Record<Kind, string>} */
const KINDS = {
  run: "running",
  off_cpu: "off the CPU",
  queue: "queued behind a frame",
  other_work: "waiting for other work",
  gap: "no span, or short waits",
};

/** A limit beyond this many times the longer frame would squash both, so it is only named. */
const FARTHEST_LIMIT = 4;

function kindsLegend() {
  const kinds = Object.entries(KINDS);
  return kinds.map(([kind, text]) => element("li", "", element("span", kind), text));
}

/** A frame and its run's typical one, on one scale. @param {Run} run @param {Story} story */
function waterfalls(run, story) {
  const [typical, limit] = [story.milestone === null ? run.typical : null, story.limit_ns];
  const longer = Math.max(story.ns, typical?.ns ?? 0, 1);
  const scale = Math.max(longer, limit !== null && limit < FARTHEST_LIMIT * longer ? limit : 0);
  const chosen = waterfall("Frame", run, story, scale);
  if (story.milestone !== null) return [chosen];
  if (typical) return [chosen, waterfall("Typical: frame", run, typical, scale)];
  return [chosen, element("p", "note", noTypicalNote(run))];
}

/** @param {string} title @param {Run} run @param {Story} story @param {number} scale */
function waterfall(title, run, story, scale) {
  const limit = (story.limit_ns ?? Infinity) / scale;
  /** @param {string} className @param {(string | Node)[]} texts @param {Node} last */
  const row = (className, texts, last) =>
    element("div", `part ${className}`, ...texts.map((it) => element("div", "", it)), last);

  let start = 0;
  const rows = story.rows.map(({ label, kind, ns, typical_ns, is_notable }) => {
    const lane = element("div", "lane", bar(kind, start / scale, ns / scale));
    lane.title = KINDS[kind];
    if (limit <= 1) lane.append(bar("limit", limit, 0));
    start += ns;
    const name = element("span", "", ...linked(shortened(label), story));
    const texts = [name, duration(ns), duration(typical_ns)];
    return row(is_notable ? "notable" : "", texts, lane);
  });

  const ruler = element("div", "scale");
  if (story.limit_ns !== null) {
    const word = story.limit_ns === run.limit ? run.limitName : "deadline";
    const name = clipped(`${word} ${duration(story.limit_ns)}${limit > 1 ? " →" : ""}`);
    // Sliding by the same share of its own width keeps it over its line and within the lane.
    const share = Math.min(limit, 1) * 100;
    name.style.left = `${share}%`;
    name.style.translate = `-${share}%`;
    ruler.append(name);
  }
  const part = story.milestone === null ? "" : `, the wait for ${story.milestone}`;
  const caption = `${title} ${run.ids[story.at]}${part}, ${duration(story.ns)}`;
  const headings = row("note", ["", "time", "typical"], ruler);
  const devices = (story.devices ?? []).map((device) => deviceShare(device, story));
  return element("figure", "", element("figcaption", "", caption), headings, ...rows, ...devices);
}

/** @param {DeviceShare} device @param {Story} story */
function deviceShare({ domain, ns, share, overhang_ns }, { latency_ns }) {
  const meter = element("span", "meter", bar("share", 0, share));
  const time = `${duration(ns)} of the frame's ${duration(latency_ns)}`;
  const after = overhang_ns > 0 ? `, and went on until ${duration(overhang_ns)} after it` : "";
  const words = element("span", "", `${shortened(domain, 40)} worked for ${time}${after}`);
  return element("div", "device", meter, element("strong", "", percent(share)), words);
}
