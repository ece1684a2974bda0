// Keeps the choice in the fragment of the page's address, and follows the browser's history.
/* global runs, causeLabels, choice, firstChoice, choose, onChoice, hasChanged, parseId,
   NARROWEST_NS */
/* exported HAS_ADDRESS, addressOf, followAddress */

/** A notebook's iframe is `about:srcdoc`. Its links and its history would be the notebook's. */
const HAS_ADDRESS = location.protocol !== "about:";

/**
 * Names outlast places when a report is written again. One that repeats gets a number.
 * @param {string[]} labels
 */
function distinct(labels) {
  /** @type {Set<string>} */
  const keys = new Set();
  for (const label of labels) {
    let key = label;
    while (keys.has(key)) key += ` (${keys.size + 1})`;
    keys.add(key);
  }
  return [...keys];
}

const RUN_KEYS = distinct(runs.map((run) => run.label));
const CAUSE_KEYS = distinct(causeLabels);

/** @param {Pick<Choice, "run" | "at" | "absentId"> & Partial<Choice>} chosen */
function addressOf({ run, at, absentId, cause = null, zoom, filter }) {
  const fields = new URLSearchParams();
  if (runs.length > 1) fields.set("run", RUN_KEYS[runs.indexOf(run)]);
  if (at !== null) {
    fields.set("frame", String(run.ids[at]));
    const nth = run.placesOf(run.ids[at]).indexOf(at) + 1;
    if (nth > 1) fields.set("nth", String(nth));
  } else if (absentId !== null) {
    fields.set("frame", String(absentId));
  }
  if (cause !== null) fields.set("cause", CAUSE_KEYS[cause]);
  if (zoom) fields.set("zoom", zoom.join("_"));
  if (filter) fields.set("filter", filter);
  return `#${fields}`;
}

/** Whatever makes no sense for this report is left out. @param {string} fragment */
function choiceAt(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const named = runs[RUN_KEYS.findIndex((key) => key === fields.get("run"))];
  const found = firstChoice(named ? [named] : runs);
  const cause = CAUSE_KEYS.findIndex((key) => key === fields.get("cause"));
  found.cause = cause < 0 ? null : cause;
  // A field of one line cannot hold a line break, and would show another filter than is applied.
  found.filter = (fields.get("filter") ?? "").replace(/[\r\n]/g, "");
  // The frame and the zoom of an unknown run would mislead in any other.
  if (runs.length === 0 || (fields.has("run") && !named)) return found;

  const id = parseId(fields.get("frame") ?? "");
  if (id !== null) {
    const places = found.run.placesOf(id);
    found.at = places[Number(fields.get("nth")) - 1] ?? places[0] ?? null;
    found.absentId = found.at === null ? id : null;
  }
  found.zoom = parseZoom(fields.get("zoom") ?? "", found.run);
  return found;
}

/** @param {string} text @param {Run} run @returns {[number, number] | null} */
function parseZoom(text, run) {
  const ends = /^(-?\d+)_(-?\d+)$/.exec(text);
  if (!ends || run.length === 0) return null;
  const [first, end] = run.extent();
  const [low, high] = [Math.max(Number(ends[1]), first), Math.min(Number(ends[2]), end)];
  return high - low >= NARROWEST_NS ? [low, high] : null;
}

function followAddress() {
  if (!HAS_ADDRESS) return;
  Object.assign(choice, choiceAt(location.hash));
  let [shown, isTyping] = [addressOf(choice), false];
  addEventListener("hashchange", () => {
    const found = choiceAt(location.hash);
    [shown, isTyping] = [addressOf(found), false];
    choose(found);
  });
  onChoice((last) => {
    const address = addressOf(choice);
    if (address === shown) return;
    // A filter is one step back, however many keys it took.
    const isFilter = hasChanged(last, "filter");
    try {
      history[isFilter && isTyping ? "replaceState" : "pushState"](null, "", address);
    } catch {
      // Browsers refuse in some sandboxes, and when changes come fast. The view goes on without.
      return;
    }
    [shown, isTyping] = [address, isFilter];
  });
}
