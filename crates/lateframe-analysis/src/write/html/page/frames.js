// The data, with each run's columns decoded.
/* global select, duration */
/* exported data, report, causeLabels, runs, worstFrame, worstOfCause, describe, measured,
   parseId, NARROWEST_NS */

/** @type {PageData} */
const data = JSON.parse(select("#data").textContent ?? "");
const { report, cause_labels: causeLabels } = data;

/** No zoom is closer than this. */
const NARROWEST_NS = 1000;

const WARMUP_MARK = -2;
/** Why a frame is set apart, by its mark. */
const APART = new Map([
  [WARMUP_MARK, ", in warm-up"],
  [-3, ", sampled by a profiler"],
  [-4, ", held up by sampling"],
]);

/** How a frame ended, and the words for that before its latency. A finished frame is 0. */
const [DROPPED, DROPPED_LATE, UNFINISHED, CANCELLED] = [1, 2, 3, 4];
const ENDINGS = [
  "took",
  "was dropped after",
  "was dropped after",
  "never ended: it was still open after",
  "was cancelled after",
];

/** @typedef {{run: Run, at: number}} Frame `at` is its place in the run's columns. */

class Run {
  /** @param {RunColumns} columns @param {RunFigures} figures */
  constructor(columns, figures) {
    const { unit_ns: unit, latencies } = columns;
    this.figures = figures;
    this.label = columns.label;
    this.limit = columns.limit_ns;
    this.sifted = columns.sifted;
    this.keepsWorst = columns.keeps_worst;
    this.hasMeans = columns.has_means;
    this.otherIds = columns.other_ids;
    this.lateCount = columns.late.length;
    this.lacksLate = this.sifted !== null && this.lateCount !== figures.late;
    this.causes = columns.causes;
    this.length = latencies.length;
    this.typical = columns.typical === null ? null : data.stories[columns.typical];
    /** @type {Map<number, Story>} By place in the columns. */
    this.stories = new Map();

    const hasDeadline = figures.late !== null;
    this.hasDeadline = hasDeadline;
    this.limitName = figures.deadline_ns !== null ? "deadline" : "outliers above";
    this.lateName = hasDeadline ? "late" : "outlier";
    this.onTimeName = hasDeadline ? "on time" : "ordinary";

    this.ids = decodeIds(columns.id_steps, this.length);
    this.starts = new Float64Array(this.length);
    this.latencies = new Float64Array(this.length);
    for (let at = 0, start = 0; at < this.length; at++) {
      start += columns.start_steps[at];
      this.starts[at] = start * unit;
      this.latencies[at] = latencies[at] * unit;
    }
    this.endings = new Uint8Array(this.length);
    for (const at of columns.dropped) this.endings[at] = DROPPED;
    for (const at of columns.late_dropped) this.endings[at] = DROPPED_LATE;
    for (const at of columns.unfinished) this.endings[at] = UNFINISHED;
    for (const at of columns.cancelled) this.endings[at] = CANCELLED;
    this.hasDropsInTime = columns.dropped.length > columns.late_dropped.length;
    /** By how much each late frame missed its limit or a milestone's, and -1 for the others. */
    this.overs = new Float64Array(this.length).fill(-1);
    for (const [at, ns] of columns.late) this.overs[at] = ns;
  }

  /** @param {number} at */
  isWarmup(at) {
    return this.causes[at] === WARMUP_MARK;
  }

  /** Whether it is left out of the latency figures. @param {number} at */
  isApart(at) {
    return this.causes[at] <= WARMUP_MARK;
  }

  /** One that was past its deadline by then is a late frame. @param {number} at */
  isDroppedInTime(at) {
    return this.endings[at] === DROPPED;
  }

  /** @param {number} at @returns {string | null} */
  outcome(at) {
    return [null, "dropped", "dropped", "never ended", "cancelled"][this.endings[at]];
  }

  /** Whether the latency figures take it in. An open outlier has no latency. @param {number} at */
  isMeasured(at) {
    if (this.endings[at] === UNFINISHED) return this.hasDeadline;
    return !this.isDroppedInTime(at) && !this.isApart(at);
  }

  /** @param {number} at */
  isLate(at) {
    return this.overs[at] >= 0 && !this.isApart(at);
  }

  /** @param {number} at @returns {string | null} */
  causeLabel(at) {
    return this.causes[at] < 0 ? null : causeLabels[this.causes[at]];
  }

  /** @param {number} from @param {1 | -1} step @returns {number | null} */
  nextLate(from, step) {
    for (let at = from + step; at >= 0 && at < this.length; at += step) {
      if (this.isLate(at)) return at;
    }
    return null;
  }

  /** There are several where the run used an id again. @param {bigint} id */
  placesOf(id) {
    const places = [];
    for (let at = this.ids.indexOf(id); at >= 0; at = this.ids.indexOf(id, at + 1)) places.push(at);
    return places;
  }

  /** The times that its chart covers with no zoom. @returns {[number, number]} */
  extent() {
    const [began, ended] = [this.starts[0] ?? 0, this.starts.at(-1) ?? 0];
    const margin = Math.max(Math.round((ended - began) / 100), NARROWEST_NS);
    return [began - margin, ended + margin];
  }

  /** How many frames began before a time. @param {number} ns */
  before(ns) {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.starts[middle] < ns) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** How many frames have a latency. @param {FrameFigures} frames */
function measured({ count, late_dropped, late_unfinished, late_cancelled }) {
  return count + late_dropped + late_unfinished + late_cancelled;
}

/** As people write one: `20000`, `20,000`, `#20000` or `frame 20 000`. @param {string} text */
function parseId(text) {
  const digits = /^(?:frame\s*|#)?(\d{1,20}|\d{1,3}(?:[,._'\s]\d{3}){1,6})$/i.exec(text.trim());
  return digits && BigInt(digits[1].replace(/\D/g, ""));
}

/** @param {string} text @param {number} length */
function decodeIds(text, length) {
  const [ids, steps] = [new BigUint64Array(length), text.split(" ")];
  for (let at = 0, id = 0n; at < length; at++) {
    // Nearly every step is 1, and parsing a BigInt is slow.
    id += steps[at] === "1" ? 1n : BigInt(steps[at]);
    ids[at] = id;
  }
  return ids;
}

const runs = data.runs.map((columns, at) => new Run(columns, report.runs[at]));
for (const story of data.stories) {
  runs[story.run].stories.set(story.at, story);
  runs[story.run].latencies[story.at] = story.latency_ns;
}

/**
 * The slowest late frame, or else the slowest that has a story.
 * @param {Run[]} among
 * @returns {Frame | null}
 */
function worstFrame(among) {
  /** @param {Frame} frame */
  const rank = ({ run, at }) => (run.isLate(at) ? 2 : run.isDroppedInTime(at) ? 0 : 1);
  /** @param {Frame} frame */
  const latency = ({ run, at }) => run.latencies[at];
  const told = among.flatMap((run) => Array.from(run.stories.keys(), (at) => ({ run, at })));
  return told.sort((a, b) => rank(b) - rank(a) || latency(b) - latency(a))[0] ?? null;
}

/**
 * Where that one's detail was not kept, the slowest of the cause's frames that was.
 * @param {number} cause @returns {Partial<Choice>}
 */
function worstOfCause(cause) {
  const { run: name, instance = 1, id } = report.causes[cause].worst;
  const run = runs.find(({ figures }) => figures.name === name && figures.instance === instance);
  if (!run) return {};
  // The id may have been rounded, in which case several frames match it.
  /** @param {number} at */
  const matches = (at) => Number(Number(run.ids[at]) === id);
  let worst = -1;
  for (let at = 0; at < run.length; at++) {
    if (run.causes[at] !== cause) continue;
    const lead = matches(at) - matches(worst) || run.latencies[at] - run.latencies[worst];
    if (worst < 0 || lead > 0) worst = at;
  }
  return worst < 0 ? { run, at: null, absentId: BigInt(id) } : { run, at: worst };
}

/** What the columns alone say of a frame, in sentences. @param {Frame} frame */
function describe({ run, at }) {
  const ending = ENDINGS[run.endings[at]];
  const note = APART.get(run.causes[at]) ?? "";
  const cause = run.causeLabel(at);
  const headline = `Frame ${run.ids[at]} ${ending} ${duration(run.latencies[at])}${note}.`;
  return cause === null ? [headline] : [headline, `Cause: ${cause}.`];
}
