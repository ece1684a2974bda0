/* global unitOf, number */
/* exported Axis */

/** Maps values to CSS pixels and back. */
class Axis {
  /** @param {[number, number]} values @param {[number, number]} pixels */
  constructor([low, high], [start, end], isLog = false) {
    this.low = low;
    this.high = high;
    this.start = start;
    this.end = end;
    this.isLog = isLog;
    this.origin = this.warp(low);
    this.slope = (end - start) / (this.warp(high) - this.origin);
  }

  /** @param {number} value */
  warp(value) {
    return this.isLog ? Math.log10(Math.max(value, this.low)) : value;
  }

  /** @param {number} value */
  pixel(value) {
    return this.start + (this.warp(value) - this.origin) * this.slope;
  }

  /** @param {number} pixel */
  value(pixel) {
    const warped = this.origin + (pixel - this.start) / this.slope;
    return this.isLog ? 10 ** warped : warped;
  }

  /** Round values, about `spacing` pixels apart or more. @param {number} spacing */
  ticks(spacing) {
    const least = spacing / Math.abs(this.slope);
    const ticks = [];
    if (this.isLog) {
      const multiples = least < 0.3 ? [1, 2, 5] : [1];
      for (let power = Math.floor(this.origin); 10 ** power <= this.high; ) {
        ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
        power += Math.ceil(least);
      }
    } else {
      const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
      const step = power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
      const first = Math.ceil(this.low / step);
      for (let at = 0; at <= (this.high - this.low) / step; at++) ticks.push((first + at) * step);
    }
    return ticks.filter((tick) => tick >= this.low && tick <= this.high);
  }

  /**
   * These keep every digit, since three would not tell the ticks of a zoomed axis apart.
   * @param {number} spacing
   * @returns {[number, string][]}
   */
  timeTicks(spacing) {
    return this.ticks(spacing).map((ns) => {
      const [size, unit] = unitOf(this.isLog ? ns : this.high);
      return [ns, ns === 0 ? "0" : `${Number((ns / size).toFixed(9))} ${unit}`];
    });
  }

  /** @param {number} spacing @returns {[number, string][]} */
  countTicks(spacing) {
    return this.ticks(spacing).map((count) => [count, number(count)]);
  }
}
