/* global element, select */
/* exported Plot */

/** A canvas that stays sharp and in the page's colours, with a grid and a tooltip. */
class Plot {
  /** @param {string} section @param {() => void} paint Draws in CSS pixels on a blank canvas. */
  constructor(section, paint) {
    this.canvas = select(`${section} canvas`, HTMLCanvasElement);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(this.canvas);
    this.paint = paint;
    this.width = 0;
    this.height = 0;
    this.tip = element("div", "tip");
    this.tip.hidden = true;
    this.canvas.after(this.tip);
    this.canvas.addEventListener("pointerleave", () => this.hideTip());

    // An observer reports once at the start, which is the first drawing.
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.followDensity();
  }

  /** A window that moves to another screen keeps its size in CSS pixels. */
  followDensity() {
    const redraw = () => {
      this.draw();
      this.followDensity();
    };
    const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
    density.addEventListener("change", redraw, { once: true });
  }

  draw() {
    const { canvas, pen } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    if (this.width < 100) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";
    this.hideTip();
    this.paint();
  }

  /** @param {string} colour A custom property of the style sheet. */
  ink(colour) {
    this.pen.fillStyle = this.pen.strokeStyle = this.style.getPropertyValue(`--${colour}`);
  }

  /** @param {number} x0 @param {number} y0 @param {number} x1 @param {number} y1 */
  line(x0, y0, x1, y1, isDashed = false) {
    const { pen } = this;
    pen.setLineDash(isDashed ? [5, 3] : []);
    pen.beginPath();
    pen.moveTo(Math.floor(x0) + 0.5, Math.floor(y0) + 0.5);
    pen.lineTo(Math.floor(x1) + 0.5, Math.floor(y1) + 0.5);
    pen.stroke();
    pen.setLineDash([]);
  }

  /**
   * Text within the canvas, on a blank patch so that it reads over lines.
   * @param {string} text @param {number} x @param {number} y
   * @param {number} anchor The share of its width that lies to the left of `x`.
   */
  label(text, x, y, anchor) {
    const { pen } = this;
    const { width } = pen.measureText(text);
    const left = Math.max(0, Math.min(x - anchor * width, this.width - width));
    pen.save();
    this.ink("page");
    pen.fillRect(left, y - 6, width, 12);
    pen.restore();
    pen.fillText(text, left, y);
  }

  /**
   * @param {Axis} x @param {[number, string][]} xTicks
   * @param {Axis} y @param {[number, string][]} yTicks
   */
  grid(x, xTicks, y, yTicks) {
    const floor = this.height - 22;
    this.ink("rule");
    this.line(x.start, floor, x.end, floor);
    for (const [tick] of yTicks) this.line(x.start, y.pixel(tick), x.end, y.pixel(tick));
    this.ink("quiet");
    for (const [tick, text] of yTicks) this.label(text, x.start - 8, y.pixel(tick), 1);
    for (const [tick, text] of xTicks) {
      this.line(x.pixel(tick), floor, x.pixel(tick), floor + 4);
      this.label(text, x.pixel(tick), floor + 13, 0.5);
    }
  }

  /** @param {string[]} lines @param {number} x @param {number} y */
  showTip(lines, x, y) {
    const { tip } = this;
    tip.textContent = lines.join("\n");
    tip.hidden = false;
    const above = y - tip.offsetHeight - 12;
    tip.style.left = `${Math.max(0, Math.min(x + 12, this.width - tip.offsetWidth))}px`;
    tip.style.top = `${above < 0 ? y + 16 : above}px`;
  }

  hideTip() {
    this.tip.hidden = true;
  }
}
