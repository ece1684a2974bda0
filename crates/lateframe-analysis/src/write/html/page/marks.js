// Reduces the frames in view to as many marks as the chart has room for, and draws them.
/* exported LAYERS, reduce, drawMarks */

/**
 * @typedef {object} Layer
 * @property {string} colour
 * @property {"●" | "▲" | "□" | "×"} shape A cross is a drop, which has no latency.
 */

/** @type {Layer[]} In the order of drawing, so that nothing covers a late frame. */
const LAYERS = [
  { colour: "on-time", shape: "●" },
  { colour: "warmup", shape: "□" },
  { colour: "warmup", shape: "×" },
  { colour: "queue", shape: "□" },
  { colour: "queue", shape: "×" },
  { colour: "dropped", shape: "×" },
  { colour: "late", shape: "▲" },
];

/** Above this many frames for each pixel, points would only cover one another. */
const CROWDED = 4;

/**
 * @typedef {object} Mark A frame, or all those of a layer in one column of pixels.
 * @property {Layer} layer
 * @property {boolean} isFaint Another cause is chosen.
 * @property {number} x
 * @property {number} fastest A place in the run's columns.
 * @property {number} slowest
 * @property {number} count
 */

/** @param {Run} run @param {number} at */
function layerOf(run, at) {
  if (run.isWarmup(at)) return run.isDroppedInTime(at) ? 2 : 1;
  if (run.isApart(at)) return run.isDroppedInTime(at) ? 4 : 3;
  if (run.isDroppedInTime(at)) return 5;
  return run.isLate(at) ? 6 : 0;
}

/**
 * Each layer is reduced apart from the others, so one late frame among a million keeps its mark.
 * @param {Choice} chosen @param {number} first @param {number} end @param {Axis} x
 */
function reduce({ run, cause }, first, end, x) {
  const isCrowded = end - first > CROWDED * (x.end - x.start);
  /** @type {Mark[][]} The faint layers, and then the others. */
  const groups = Array.from({ length: 2 * LAYERS.length }, () => []);
  for (let at = first; at < end; at++) {
    const layer = layerOf(run, at);
    const isFaint = cause !== null && run.causes[at] !== cause;
    const group = groups[isFaint ? layer : layer + LAYERS.length];
    const exact = x.pixel(run.starts[at]);
    const pixel = isCrowded ? Math.floor(exact) + 0.5 : exact;
    const last = isCrowded ? group.at(-1) : undefined;
    if (last?.x === pixel) {
      last.count++;
      if (run.latencies[at] < run.latencies[last.fastest]) last.fastest = at;
      if (run.latencies[at] > run.latencies[last.slowest]) last.slowest = at;
    } else {
      group.push({ layer: LAYERS[layer], isFaint, x: pixel, fastest: at, slowest: at, count: 1 });
    }
  }
  return groups.flat();
}

/** @param {Plot} plot @param {Mark[]} marks @param {(at: number) => number} heightOf */
function drawMarks(plot, marks, heightOf) {
  const { pen } = plot;
  const size = marks.length > plot.width / 2 ? 1.6 : 2.4;
  /** @type {Layer | undefined} */
  let inked;
  for (const { layer, isFaint, x, fastest, slowest, count } of marks) {
    if (layer !== inked) plot.ink((inked = layer).colour);
    pen.globalAlpha = isFaint ? 0.22 : 1;
    const y = heightOf(slowest);
    if (count > 1) pen.fillRect(x - 0.5, y - 0.5, 1, heightOf(fastest) - y + 1.5);
    if (count === 1 || layer.shape !== "●") drawShape(pen, layer.shape, x, y, size);
  }
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Layer["shape"]} shape
 * @param {number} x @param {number} y @param {number} size
 */
function drawShape(pen, shape, x, y, size) {
  const reach = size + 1.4;
  pen.beginPath();
  switch (shape) {
    case "●":
      pen.arc(x, y, size, 0, 2 * Math.PI);
      return pen.fill();
    case "▲":
      pen.moveTo(x, y - reach);
      pen.lineTo(x + reach, y + reach * 0.8);
      pen.lineTo(x - reach, y + reach * 0.8);
      return pen.fill();
    case "□":
      return pen.strokeRect(x - 2.5, y - 2.5, 5, 5);
    case "×":
      for (const slope of [-3, 3]) {
        pen.moveTo(x - 3, y - slope);
        pen.lineTo(x + 3, y + slope);
      }
      return pen.stroke();
  }
}
