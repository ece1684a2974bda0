// The words for frames that were counted and that the charts do not have.
/* global runs, measured, number, counted, shortened */
/* exported keptNote, absence, noTypicalNote */

/** Why the chart has fewer frames than the figures, or none. @param {Run} run */
function keptNote({ sifted, length, lateCount, figures: { late } }) {
  if (!sifted) return length > 0 ? "" : "No frame of this run finished, was dropped or was late.";
  const all = `this run's ${counted(sifted.frames, "frame")}`;
  const rest = "The figures and the distribution count them all.";
  if (sifted.kept === 0) return `The recording kept the detail of none of ${all}. ${rest}`;
  const some = `${number(lateCount)} of the ${number(late ?? 0)} that were late`;
  const ofLate = late ? `, and of ${lateCount === late ? "every late one" : some}` : "";
  const kept = `The recording kept the detail of ${number(sifted.kept)} of ${all}${ofLate}.`;
  return `${kept} ${length > 0 ? "The chart has only those." : "None has a latency."} ${rest}`;
}

/**
 * What is known of an id that the columns lack.
 * @param {Run} run @param {bigint} id
 * @returns {{text: string, state: "in the trace" | "not kept" | "none"}}
 */
function absence({ label, otherIds, sifted }, id) {
  const frame = `${id}${runs.length > 1 ? ` of ${shortened(label, 60)}` : ""}`;
  if (` ${otherIds}`.includes(` ${id} `)) {
    const why = "it was cancelled, has no end, or is only partly in the trace";
    return { text: `Frame ${frame} has no latency: ${why}.`, state: "in the trace" };
  }
  if (sifted && !sifted.ids) {
    const text = `If there was a frame ${frame}, it was counted, but its detail was not kept.`;
    return { text, state: "not kept" };
  }
  if (sifted?.ids && id >= BigInt(sifted.ids[0]) && id <= BigInt(sifted.ids[1])) {
    return { text: `Frame ${frame} was counted, but its detail was not kept.`, state: "not kept" };
  }
  return { text: `This report has no frame ${frame}.`, state: "none" };
}

/** Why no frame stands beside the chosen one. @param {Run} run */
function noTypicalNote({ keepsWorst, hasMeans, sifted, figures, onTimeName }) {
  if (measured(figures) <= (figures.late ?? 0)) {
    return "No frame of this run was on time, so none is typical.";
  }
  if (keepsWorst) {
    const means = " The typical times of spans come from its statistics of all frames.";
    return `The board kept its worst frames, so none of them is typical.${hasMeans ? means : ""}`;
  }
  return `No ${onTimeName} frame of this run ${sifted ? "was kept" : "is here"} to compare with.`;
}
