/* global Axis, Plot, LOG_ABOVE, choice, onChoice, runs, select, duration, counted, shortened */
/* exported Histogram */

const BIN_PIXELS = 7;

/** The chosen run's latencies. Counts are on a log scale, so that a bin of one frame shows. */
class Histogram {
  /** @type {Map<number, number>} Bin 0 ends at the limit, so none mixes late and on-time frames. */
  bins = new Map();
  /** The pixel at which bin 0 ends. */
  edge = 0;
  x = new Axis([0, 1], [0, 1]);
  plot = new Plot("#distribution", () => this.paint());

  constructor() {
    this.plot.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      const bin = this.binAt(offsetX);
      const count = this.bins.get(bin);
      if (!count) return this.plot.hideTip();
      const ends = [bin - 1, bin].map((it) => this.x.value(this.edge + it * BIN_PIXELS));
      const range = ends.map((ns) => duration(Math.max(ns, 0))).join(" to ");
      this.plot.showTip([`${counted(count, "frame")} from ${range}`], offsetX, offsetY);
    });
    onChoice((last) => {
      if (last.run !== choice.run) this.plot.draw();
    });
  }

  /** @param {number} pixel */
  binAt(pixel) {
    return Math.ceil((pixel - this.edge) / BIN_PIXELS);
  }

  /** @param {Run} run */
  latencyAxis({ limit, figures: { latency } }) {
    const least = Math.min(latency.min_ns ?? 0, limit ?? Infinity);
    const most = Math.max(latency.max_ns ?? 0, limit ?? 0);
    const isLog = most > LOG_ABOVE * (latency.p50_ns || Infinity);
    const margin = Math.max((most - least) / 30, most / 200, 1);
    /** @type {[number, number]} */
    const range = isLog
      ? [Math.max(least / 1.3, 1), most * 1.3]
      : [Math.max(least - margin, 0), most + margin];
    return new Axis(range, [66, this.plot.width - BIN_PIXELS], isLog);
  }

  /** @param {Run} run */
  fill(run) {
    this.bins.clear();
    /** @param {number} ns @param {number} frames */
    const add = (ns, frames) => {
      const bin = this.binAt(this.x.pixel(ns));
      this.bins.set(bin, (this.bins.get(bin) ?? 0) + frames);
    };
    if (run.sifted) {
      // The middle of a bucket may lie beyond every latency in it, and so off the axis.
      const { min_ns, max_ns } = run.figures.latency;
      for (const [ns, frames] of run.sifted.latencies) {
        add(Math.max(min_ns ?? ns, Math.min(ns, max_ns ?? ns)), frames);
      }
      return;
    }
    for (let at = 0; at < run.length; at++) {
      if (run.isMeasured(at)) add(run.latencies[at], 1);
    }
  }

  paint() {
    const { plot, bins } = this;
    const { run } = choice;
    const x = (this.x = this.latencyAxis(run));
    this.edge = run.limit === null ? x.end : x.pixel(run.limit);
    this.fill(run);
    const total = [...bins.values()].reduce((sum, count) => sum + count, 0);
    const whose = runs.length > 1 ? ` of ${shortened(run.label, 30)}` : "";
    select("#counted").textContent = `${counted(total, "frame")}${whose}, counted on a log scale`;
    if (total === 0) return;

    const floor = plot.height - 22;
    const y = new Axis([0.5, Math.max(10, ...bins.values())], [floor, 46], true);
    const counts = y.countTicks(20).filter(([count]) => count >= 1);
    plot.grid(x, x.timeTicks(64), y, counts);
    for (const [bin, count] of bins) {
      plot.ink(bin > 0 ? "late" : "on-time");
      const left = Math.floor(this.edge) + (bin - 1) * BIN_PIXELS + 1;
      plot.pen.fillRect(left, y.pixel(count), BIN_PIXELS - 1, floor - y.pixel(count));
    }

    const { p50_ns, p99_ns } = run.figures.latency;
    /** @type {[string, number | null][]} Each has a line of its own, since they may coincide. */
    const rules = [[run.limitName, run.limit], ["p99", p99_ns], ["p50", p50_ns]];
    rules.forEach(([name, ns], row) => {
      if (ns === null) return;
      const [pixel, height] = [x.pixel(ns), 7 + 14 * row];
      const side = pixel > plot.width - 150 ? -1 : 1;
      plot.ink(row === 0 ? "text" : "quiet");
      plot.line(pixel, height - 5, pixel, floor, row === 0);
      plot.label(`${name} ${duration(ns)}`, pixel + 5 * side, height, side < 0 ? 1 : 0);
    });
  }
}
