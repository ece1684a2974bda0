// Chrome trace events, from times in milliseconds.

/** @param {string} name @param {number} start @param {number} length @param {object} args */
export function span(name, start, length, args = {}, tid = 1) {
  return { ph: "X", name, pid: 1, tid, ts: start * 1000, dur: length * 1000, args };
}

/**
 * 101 frames, 100 ms apart: 2 ms of `decode` and then 8 ms of `infer`. In frame 30 `decode` takes
 * 32 ms, in frame 50 `infer` takes 48 ms, and in frame 70 it takes 28 ms.
 */
export function pipeline({ run = "camera", decode = "decode", infer = "infer", tid = 1 } = {}) {
  return Array.from({ length: 101 }, (_, id) => {
    const [first, second] = { 30: [32, 8], 50: [2, 48], 70: [2, 28] }[id] ?? [2, 8];
    const args = { run, frame_id: id };
    return [
      span(decode, id * 100, first, args, tid),
      span(infer, id * 100 + first, second, args, tid),
    ];
  }).flat();
}

/**
 * Frames of one span each, 100 ms apart, which are never all in memory.
 * @param {number} count @param {(id: number) => number} latency
 */
export function* frames(count, latency, run = "camera", tid = 1) {
  for (let id = 0; id < count; id++) {
    yield span("infer", id * 100, latency(id), { run, frame_id: id }, tid);
  }
}

/** A frame of `camera`. @param {number} id @param {number} start @param {number} length */
export function frame(id, start, length, args = {}) {
  const own = { run: "camera", frame_id: id, ...args };
  return { ...span(`frame ${id}`, start, length, own), cat: "lateframe.frame" };
}

/** As lateframe's own export, which alone may have frames. @param {Iterable<object>} events */
export function exported(events) {
  return JSON.stringify({ otherData: { exporter: "lateframe" }, traceEvents: [...events] });
}
