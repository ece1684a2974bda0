// What the reader has chosen, which every view follows.
/* global runs, worstFrame */
/* exported choice, firstChoice, choose, chooseRun, onChoice, hasChanged */

/**
 * @typedef {object} Choice
 * @property {Run} run
 * @property {number | null} at A place in the run's columns.
 * @property {bigint | null} absentId The id that was asked for, where the columns lack it.
 * @property {number | null} cause A place in `report.causes`.
 * @property {[number, number] | null} zoom In whole nanoseconds.
 * @property {string} filter On the names of spans.
 */

/** What the page opens with. @param {Run[]} among @returns {Choice} */
function firstChoice(among) {
  const frame = worstFrame(among) ?? { run: among[0], at: null };
  return { ...frame, absentId: null, cause: null, zoom: null, filter: "" };
}

const choice = firstChoice(runs);

/** @type {((last: Choice) => void)[]} */
const followers = [];

/** @param {(last: Choice) => void} follow */
function onChoice(follow) {
  followers.push(follow);
}

/** @param {Choice} last @param {...keyof Choice} parts */
function hasChanged(last, ...parts) {
  return parts.some((part) => last[part] !== choice[part]);
}

/** @param {Partial<Choice>} change */
function choose(change) {
  const last = { ...choice };
  Object.assign(choice, "at" in change ? { absentId: null } : {}, change);
  if (!("zoom" in change)) choice.zoom = zoomAfter(last);
  for (const follow of followers) follow(last);
}

/** The zoom slides to a frame that is chosen outside it. @param {Choice} last */
function zoomAfter(last) {
  const { run, at, cause, zoom } = choice;
  if (!zoom || run !== last.run || (cause !== null && cause !== last.cause)) return null;
  const [low, high] = zoom;
  if (at === null || at === last.at || (run.starts[at] >= low && run.starts[at] <= high)) {
    return zoom;
  }
  const [[first, end], width] = [run.extent(), high - low];
  const from = Math.max(first, Math.min(Math.round(run.starts[at] - width / 2), end - width));
  return /** @type {[number, number]} */ ([from, from + width]);
}

/** @param {Run} run */
function chooseRun(run) {
  choose(worstFrame([run]) ?? { run, at: null });
}
