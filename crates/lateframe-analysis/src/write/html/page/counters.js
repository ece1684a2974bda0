// The tables of counters.
/* global report, addTable, duration, number, percent, threeDigits */
/* exported showCounters */

/** @type {[number, string][]} */
const PREFIXES = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
  [1e-3, "m"],
  [1e-6, "µ"],
];

/** A value with the prefix that suits its unit. @param {number} value @param {string} unit */
function amount(value, unit) {
  if (unit.startsWith("ns") && value >= 0) return duration(value) + unit.slice(2);
  const [base, size] = [unit.replace(/\/s$/, ""), Math.abs(value)];
  const isScaled = ["Hz", "B", "J", "W"].includes(base) || (base === "" && size >= 1e6);
  const [scale, prefix] = PREFIXES.find(([it]) => isScaled && size >= it * 0.9995) ?? [1, ""];
  const isWhole = scale === 1 && (Number.isSafeInteger(value) || (size >= 1e3 && size < 1e15));
  const digits = isWhole ? number(Math.round(value)) : threeDigits(value / scale);
  return `${digits}${prefix || (base && base !== "%") ? " " : ""}${prefix}${unit}`;
}

/**
 * @param {"min" | "mean" | "max" | "total" | "per_second" | "per_frame"} field
 * @returns {Column<CounterRow>}
 */
function counterColumn(field) {
  return {
    title: field.replace("per_", "a "),
    value: (row) => row[field] ?? null,
    format: (value, row) => amount(value, row.unit),
    isOptional: !["min", "mean", "max"].includes(field),
  };
}

function showCounters() {
  /** @type {Column<CounterRow>} */
  const counter = { title: "counter", value: (row) => row.name };
  /** @type {Column<CounterRow>[]} */
  const figures = /** @type {const} */ (["min", "mean", "max", "total"]).map(counterColumn);
  /** @type {Column<CounterRow>} */
  const status = {
    title: "status",
    value: ({ status, coverage }) =>
      ({ exact: null, scaled: `scaled from ${percent(coverage)}`, unavailable: status })[status],
    isOptional: true,
  };
  /** @type {Column<CounterRow>} */
  const domain = { title: "domain", value: (row) => row.domain };
  const groups = [{ name: "each frame", counters: report.frame_counters }, ...report.spans];
  const bySpan = groups.flatMap((it) => it.counters.map((row) => ({ ...row, span: it.name })));
  addTable(
    "span-counters",
    "Counters by span",
    bySpan,
    [{ title: "span", value: (row) => row.span }, domain, counter, ...figures, status],
    { hasFilter: true },
  );
  addTable("counters", "Counters", report.counters, [
    counter,
    domain,
    { title: "samples", value: (row) => row.count, format: number },
    ...figures,
    counterColumn("per_second"),
    counterColumn("per_frame"),
    status,
  ]);
}
