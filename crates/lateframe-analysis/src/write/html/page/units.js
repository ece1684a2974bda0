// Figures and names as the text report has them.
/* exported DASH, duration, unitOf, threeDigits, percent, number, counted, shortened */

const DASH = "–";
const THOUSANDS = new Intl.NumberFormat("en-US");

/** @param {number} ns @returns {[number, string]} */
function unitOf(ns) {
  if (ns < 999.5) return [1, "ns"];
  if (ns < 999_500) return [1e3, "µs"];
  return ns < 999_500_000 ? [1e6, "ms"] : [1e9, "s"];
}

/** @param {number | null} ns */
function duration(ns) {
  if (ns === null) return DASH;
  const [size, unit] = unitOf(ns);
  return `${size === 1 ? Math.round(ns) : threeDigits(ns / size)} ${unit}`;
}

/** @param {number} value */
function threeDigits(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 0.001 || size >= 1e9) return value.toExponential(2);
  return size < 99.95 ? value.toPrecision(3) : value.toFixed(0);
}

/** Never rounds a share that is above 0 down to it. @param {number} share */
function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** @param {number} count */
function number(count) {
  return THOUSANDS.format(count);
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Cuts from the middle, since names in a family tend to differ at either end.
 * @param {string} text
 */
function shortened(text, width = 100) {
  if (text.length <= width) return text;
  const start = Math.floor((width * 2) / 3);
  return `${text.slice(0, start)}…${text.slice(start + 1 - width)}`;
}
