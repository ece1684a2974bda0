/* global element, clipped, number, DASH, choice, choose, onChoice, hasChanged */
/* exported Table */

/** @typedef {string | number | bigint | null} Value */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Value} value
 * @property {(value: number, row: Row) => string} [format] A column with none is text, or ids.
 * @property {(row: Row) => void} [choose] Makes each cell a button.
 * @property {(row: Row) => boolean} [canChoose] Where only some rows can be chosen.
 * @property {(row: Row) => boolean} [isChosen]
 * @property {boolean} [isOptional] Left out where no row has anything but null or 0 in it.
 */

const COLLATOR = new Intl.Collator("en", { numeric: true });
const FIRST_ROWS = 10;
const MORE_ROWS = 100;

/** @param {Value} a @param {Value} b @param {number} direction */
function compareValues(a, b, direction) {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? 1 : -1;
  if (typeof a === "string" && typeof b === "string") return direction * COLLATOR.compare(a, b);
  return a < b ? -direction : direction;
}

/**
 * The first `count` of a stable sort, which one pass finds far sooner than sorting a million rows.
 * @template Row
 * @param {Row[]} rows @param {number} count
 * @param {(row: Row) => Value} value @param {number} direction
 */
function firstSorted(rows, count, value, direction) {
  /** @type {{row: Row, key: Value}[]} */
  const best = [];
  const trim = () => best.sort((a, b) => compareValues(a.key, b.key, direction)).splice(count);
  /** @type {Value | undefined} */
  let cutoff;
  for (const row of rows) {
    const key = value(row);
    if (cutoff !== undefined && compareValues(key, cutoff, direction) >= 0) continue;
    if (best.push({ row, key }) < 8 * count) continue;
    trim();
    cutoff = best[count - 1].key;
  }
  trim();
  return best.map(({ row }) => row);
}

/**
 * A sortable table that has elements only for the rows on show.
 * @template Row
 */
class Table {
  shown = FIRST_ROWS;
  direction = -1;
  body = element("tbody");
  tally = element("span", "note");
  more = element("button", "", "Show more");
  /** @type {(() => void)[]} */
  markers = [];

  /**
   * @param {string} id @param {string} title @param {Row[]} rows @param {Column<Row>[]} columns
   * @param {{sortBy?: string, hasFilter?: boolean}} options The filter is on the first column.
   */
  constructor(id, title, rows, columns, { sortBy, hasFilter } = {}) {
    this.rows = rows;
    this.columns = columns.filter((column) => !column.isOptional || rows.some(column.value));
    this.sorted = this.columns.find((column) => column.title === sortBy);
    this.headings = this.columns.map((column) => this.heading(column));
    this.more.addEventListener("click", () => {
      this.shown += MORE_ROWS;
      this.render();
    });

    const head = element("thead", "", element("tr", "", ...this.headings));
    const table = element("table", "", head, this.body);
    table.setAttribute("aria-label", title);
    const top = element("div", "bar", element("h2", "", title));
    if (hasFilter) top.append(this.filter(rows));
    this.foot = element("div", "more", this.more, this.tally);
    this.section = element("section", "", top, element("div", "scroller", table), this.foot);
    this.section.id = id;
    this.render();
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      this.direction = column === this.sorted ? -this.direction : column.format ? -1 : 1;
      this.sorted = column;
      this.render();
    });
    const cell = element("th", column.format ? "" : "text", button);
    cell.scope = "col";
    return cell;
  }

  /** @param {Row[]} all */
  filter(all) {
    const input = element("input");
    input.type = "search";
    input.placeholder = input.ariaLabel = "Filter by name";
    input.addEventListener("input", () => choose({ filter: input.value }));
    const apply = () => {
      if (input.value !== choice.filter) input.value = choice.filter;
      const [wanted, name] = [choice.filter.toLowerCase(), this.columns[0].value];
      this.rows = all.filter((row) => String(name(row)).toLowerCase().includes(wanted));
      this.shown = FIRST_ROWS;
    };
    apply();
    onChoice((last) => {
      if (!hasChanged(last, "filter")) return;
      apply();
      this.render();
    });
    return input;
  }

  render() {
    const { rows, columns, sorted, shown, direction } = this;
    const order = direction > 0 ? "ascending" : "descending";
    this.headings.forEach((cell, at) => (cell.ariaSort = columns[at] === sorted ? order : null));
    const page = sorted ? firstSorted(rows, shown, sorted.value, direction) : rows.slice(0, shown);
    this.markers = [];
    this.body.replaceChildren(
      ...page.map((row) => element("tr", "", ...columns.map((column) => this.cell(column, row)))),
    );
    this.markChosen();
    this.more.hidden = page.length === rows.length;
    this.foot.hidden = this.more.hidden && rows.length > 0;
    this.tally.textContent =
      rows.length > 0 ? `${number(page.length)} of ${number(rows.length)}` : "No name matches.";
  }

  /** Leaves the rows in place, so that the button just pressed keeps the focus. */
  markChosen() {
    for (const mark of this.markers) mark();
  }

  /** @param {Column<Row>} column @param {Row} row */
  cell({ value, format, choose, canChoose, isChosen }, row) {
    const found = value(row);
    if (format) return element("td", "", found === null ? DASH : format(Number(found), row));
    const text = clipped(String(found ?? DASH));
    if (!choose || canChoose?.(row) === false) return element("td", "text", text);
    const button = element("button", "", text);
    button.addEventListener("click", () => choose(row));
    if (isChosen) this.markers.push(() => (button.ariaPressed = String(isChosen(row))));
    return element("td", "text", button);
  }
}
