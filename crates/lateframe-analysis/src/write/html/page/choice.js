// What the reader has chosen, which every view follows.
/* global runs, worstFrame */
/* exported choice, choose, chooseRun, onChoice */

/** @typedef {{run: Run, at: number | null, cause: number | null}} Choice */

/** @type {Choice} */
const choice = { run: runs[0], at: null, cause: null, ...worstFrame(runs) };

/** @type {((last: Choice) => void)[]} */
const followers = [];

/** @param {(last: Choice) => void} follow */
function onChoice(follow) {
  followers.push(follow);
}

/** @param {Partial<Choice>} change */
function choose(change) {
  const last = { ...choice };
  Object.assign(choice, change);
  for (const follow of followers) follow(last);
}

/** @param {Run} run */
function chooseRun(run) {
  choose(worstFrame([run]) ?? { run, at: null });
}
