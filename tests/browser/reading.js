// Reads and works the page as a reader does: by its text and its pixels.

/** @typedef {import("playwright-core").Page} Page */

/** The text of each child of each match. @param {Page} page @param {string} selector */
export function cells(page, selector) {
  return page.$$eval(selector, (rows) =>
    rows.map((row) => Array.from(row.children, (cell) => cell.textContent ?? "")),
  );
}

/** @param {Page} page @param {string} table */
export async function column(page, table, at = 0) {
  return (await cells(page, `#${table} tbody tr`)).map((row) => row[at]);
}

/** @param {Page} page @param {string} within @param {string} name */
export function button(page, within, name) {
  return page.locator(`#${within}`).getByRole("button", { name, exact: true });
}

/** @param {Page} page @param {string} id */
export async function find(page, id) {
  await page.fill("#id", id);
  await page.press("#id", "Enter");
}

/**
 * Where a chart has one of the style sheet's colours: a point in the window for each run of
 * neighbouring columns, from the left.
 * @param {Pick<Page, "locator">} page @param {string} chart @param {string} colour
 */
export function patches(page, chart, colour) {
  return page.locator(`#${chart} canvas`).evaluate((element, colour) => {
    const canvas = /** @type {HTMLCanvasElement} */ (element);
    const { width, height } = canvas;
    // Chromium warns of a canvas that is read twice, so this reads a copy.
    const copy = new OffscreenCanvas(width, height).getContext("2d");
    if (!copy) throw new Error("no canvas");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, width, height);
    const hex = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    /** @param {number} at */
    const matches = (at) =>
      data[at + 3] > 128 && wanted.every((value, it) => Math.abs(data[at + it] - value) < 8);

    const box = canvas.getBoundingClientRect();
    const found = [];
    for (let x = 0, last = -Infinity; x < width; x++) {
      let y = 0;
      while (y < height && !matches(4 * (y * width + x))) y++;
      if (y === height) continue;
      const [left, top] = [x, y].map((pixel) => pixel / devicePixelRatio);
      if (x - last > 1) found.push({ x: box.left + left, y: box.top + top });
      last = x;
    }
    return found;
  }, colour);
}

/** @param {Page} page @param {{x: number, y: number}} around @param {number} reach */
export async function zoom(page, { x, y }, reach) {
  await page.mouse.move(x - reach, y);
  await page.mouse.down();
  await page.mouse.move(x + reach, y);
  await page.mouse.up();
}

/** By how many pixels the page scrolls sideways. @param {Page} page */
export function overflow(page) {
  return page.$eval("html", (root) => root.scrollWidth - root.clientWidth);
}
