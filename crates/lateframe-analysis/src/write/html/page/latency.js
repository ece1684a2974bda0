/* global Axis, Plot, LAYERS, reduce, drawMarks, choice, choose, chooseRun, onChoice, runs,
   hasChanged, keptNote, describe, element, select, duration, number, counted, shortened,
   NARROWEST_NS */
/* exported LatencyChart */

/** In pixels: how near a mark the pointer must be, and how far it must move to be a drag. */
const REACH = 24;
const DRAG = 5;
/** The axis turns logarithmic once it must reach this many times the median. */
const LOG_ABOVE = 20;

/** Latency over time, for the chosen run. */
class LatencyChart {
  /** @type {number | null} Where the pointer went down. */
  dragStart = null;
  /** @type {Mark[]} */
  marks = [];
  x = new Axis([0, 1], [0, 1]);
  y = new Axis([0, 1], [0, 1]);
  plot = new Plot("#latency", () => this.paint());
  brush = select("#brush");
  reset = select("#reset", HTMLButtonElement);
  picker = select("#run", HTMLSelectElement);

  constructor() {
    const { canvas } = this.plot;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("lostpointercapture", () => {
      this.dragStart = null;
      this.brush.hidden = true;
    });
    this.reset.addEventListener("click", () => choose({ zoom: null }));

    select("#run-label").hidden = runs.length < 2;
    for (const { label, figures } of runs) {
      const late = figures.late ? ` (${number(figures.late)} late)` : "";
      this.picker.add(new Option(shortened(label, 40) + late));
    }
    this.picker.addEventListener("change", () => chooseRun(runs[this.picker.selectedIndex]));
    this.introduceRun();
    onChoice((last) => this.follow(last));
  }

  introduceRun() {
    const { run } = choice;
    const { dropped, warmup, sampled, held_up } = run.figures;
    this.picker.selectedIndex = runs.indexOf(run);
    const names = [
      run.onTimeName,
      warmup.count > 0 && "warm-up",
      warmup.dropped > 0 && "dropped in warm-up",
      sampled.count > 0 && (held_up.count > 0 ? "sampled, or held up by that" : "sampled"),
      sampled.dropped > 0 && "sampled and dropped",
      dropped > 0 && "dropped",
      (run.limit !== null || run.hasDeadline) && run.lateName,
    ];
    const entries = LAYERS.flatMap(({ colour, shape }, at) => {
      const key = element("span", "", shape);
      key.style.color = `var(--${colour})`;
      return names[at] ? element("li", "", key, names[at]) : [];
    });
    if (run.limit !== null) {
      const limit = `${run.limitName} ${duration(run.limit)}`;
      entries.push(element("li", "", element("span", "dashes"), limit));
    }
    select("#latency-legend").replaceChildren(...entries);

    const note = keptNote(run);
    select("#kept").hidden = note === "";
    select("#kept").textContent = note;
    select("#chart").hidden = this.reset.hidden = run.length === 0;
  }

  /** @param {Choice} last */
  follow(last) {
    if (hasChanged(last, "run")) this.introduceRun();
    if (hasChanged(last, "run", "at", "cause", "zoom")) this.plot.draw();
  }

  paint() {
    const { plot } = this;
    const { run, at, zoom } = choice;
    const [low, high] = zoom ?? run.extent();
    this.reset.disabled = zoom === null;
    const [first, end] = [run.before(low), run.before(high + 1)];
    const x = (this.x = new Axis([low, high], [58, plot.width - 6]));
    this.marks = reduce(choice, first, end, x);
    const y = (this.y = this.latencyAxis());

    const spacing = 70 + 7 * Math.max(0, Math.log10(high / (high - low)));
    const xTicks = x.timeTicks(spacing).filter(([ns]) => ns >= 0);
    plot.grid(x, xTicks, y, y.timeTicks(26));
    if (this.hasDrops()) plot.label("dropped", x.start - 8, this.dropLane(), 1);
    drawMarks(plot, this.marks, (at) => this.heightOf(at));
    plot.ink("text");
    if (run.limit !== null) {
      const height = y.pixel(run.limit);
      plot.line(x.start, height, x.end, height, true);
    }
    if (at !== null && at >= first && at < end) {
      plot.pen.lineWidth = 1.5;
      plot.pen.beginPath();
      plot.pen.arc(x.pixel(run.starts[at]), this.heightOf(at), 7, 0, 2 * Math.PI);
      plot.pen.stroke();
    }
    const part = zoom ? `${number(end - first)} of ` : "";
    const noun = run.sifted ? "kept frame" : "frame";
    const scale = y.isLog ? ", on a log scale" : "";
    select("#in-view").textContent =
      `${part}${counted(run.length, noun)}${scale}. Drag to zoom, click to choose.`;
  }

  hasDrops() {
    return choice.run.hasDropsInTime;
  }

  dropLane() {
    return this.plot.height - 31;
  }

  latencyAxis() {
    const { latencies, limit, figures } = choice.run;
    let [least, most] = [limit ?? Infinity, limit ?? 0];
    for (const { layer, fastest, slowest } of this.marks) {
      if (layer.shape === "×") continue;
      least = Math.min(least, latencies[fastest]);
      most = Math.max(most, latencies[slowest]);
    }
    const isLog = most > LOG_ABOVE * (figures.latency.p50_ns || Infinity);
    const floor = this.plot.height - (this.hasDrops() ? 44 : 22);
    return new Axis([isLog ? Math.max(least / 2, 1) : 0, Math.max(most, 2)], [floor, 12], isLog);
  }

  /** @param {number} at */
  heightOf(at) {
    const { run } = choice;
    return run.isDroppedInTime(at) ? this.dropLane() : this.y.pixel(run.latencies[at]);
  }

  /** @param {PointerEvent} event @returns {number | null} */
  nearest({ offsetX, offsetY }) {
    let [found, least] = [/** @type {number | null} */ (null), REACH];
    for (const { x, fastest, slowest } of this.marks) {
      if (Math.abs(x - offsetX) > least) continue;
      const [high, low] = [this.heightOf(slowest), this.heightOf(fastest)];
      const distance = Math.hypot(x - offsetX, Math.max(high - offsetY, offsetY - low, 0));
      if (distance > least) continue;
      least = distance;
      found = offsetY <= (high + low) / 2 ? slowest : fastest;
    }
    return found;
  }

  /** The pixels that a drag covers, if this is one. @param {PointerEvent} event */
  dragged({ offsetX }) {
    if (this.dragStart === null || Math.abs(offsetX - this.dragStart) < DRAG) return null;
    const ends = [this.dragStart, offsetX].sort((a, b) => a - b);
    return ends.map((pixel) => Math.max(this.x.start, Math.min(pixel, this.x.end)));
  }

  /** @param {PointerEvent} event */
  move(event) {
    const pixels = this.dragged(event);
    this.brush.hidden = !pixels;
    if (pixels) {
      this.brush.style.left = `${pixels[0]}px`;
      this.brush.style.width = `${pixels[1] - pixels[0]}px`;
    }
    const at = pixels ? null : this.nearest(event);
    if (at === null) return this.plot.hideTip();
    const { run } = choice;
    const lines = [...describe({ run, at }), `It began at ${duration(run.starts[at])}.`];
    this.plot.showTip(lines, this.x.pixel(run.starts[at]), this.heightOf(at));
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (this.dragStart === null) return;
    const times = this.dragged(event)?.map((pixel) => Math.round(this.x.value(pixel)));
    if (times) {
      if (times[1] - times[0] >= NARROWEST_NS) choose({ zoom: [times[0], times[1]] });
      return;
    }
    const at = this.nearest(event);
    if (at !== null) choose({ at });
  }
}
