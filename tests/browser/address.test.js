// The view is kept in the page's address, and frames link to each other.
import assert from "node:assert/strict";
import { test } from "node:test";

import { notebook, open, painted, report } from "./harness.js";
import { button, column, find, patches, zoom } from "./reading.js";
import { exported, frame, frames, pipeline, span } from "./traces.js";

/** @typedef {import("playwright-core").Page} Page */

const DEADLINE = ["--deadline", "20ms"];
const file = report("two", [...pipeline(), ...frames(20, () => 1, "lidar & co", 2)], ...DEADLINE);

/** 420 frames, 10 ms apart, of 4 ms each. Frame 411 takes 35 ms, and the next ones wait for it. */
function* queued() {
  for (let id = 0, free = 0; id < 420; id++) {
    const [start, length] = [Math.max(10 * id, free), id === 411 ? 35 : 4];
    free = start + length;
    yield frame(id, 10 * id, free - 10 * id);
    yield span("infer", start, length, { run: "camera", frame_id: id });
  }
}
const queue = report("queue", exported(queued()), ...DEADLINE);

/** All that a reader has chosen, as the page shows it. @param {Page} page */
async function view(page) {
  await painted(page);
  return page.evaluate(() => {
    /** @param {string} selector */
    const texts = (selector) => Array.from(document.querySelectorAll(selector), (it) =>
      it instanceof HTMLInputElement ? it.value : it.textContent,
    ).join("|");
    return {
      run: texts("#run :checked"),
      id: texts("#id"),
      story: texts("#story p:first-child").split(",")[0],
      inView: texts("#in-view").split(/[,.] /)[0],
      canReset: texts("#reset:enabled") !== "",
      cause: texts("#causes [aria-pressed=true]"),
      filter: texts("#spans input"),
      spans: texts("#spans td:first-child"),
    };
  });
}

const FIRST = {
  run: "camera (3 late)",
  id: "50",
  story: "Frame 50 of camera took 50.0 ms",
  inView: "101 frames",
  canReset: false,
  cause: "",
  filter: "",
  spans: "infer|decode",
};
const FRAME_30 = { ...FIRST, id: "30", story: "Frame 30 of camera took 40.0 ms" };

/**
 * Returns once the page has heard of the new fragment.
 * @param {Page} page @param {number | string} to Steps through the history, or a fragment.
 */
function go(page, to) {
  return page.evaluate((to) => {
    const heard = new Promise((done) => addEventListener("hashchange", () => done(null)));
    if (typeof to === "number") history.go(to);
    else location.hash = to;
    return heard;
  }, to);
}

test("a reload or a link shows the same frame, cause, zoom and filter", async (t) => {
  const page = await open(t, file);
  await button(page, "causes", "decode ran long").click();
  await zoom(page, (await patches(page, "latency", "late"))[0], 30);
  await page.fill("#spans input", "DEC");
  const chosen = await view(page);
  assert.match(chosen.inView, /^(9|10) of 101 frames/);
  const rest = { canReset: true, cause: "decode ran long", filter: "DEC", spans: "decode" };
  assert.deepEqual(chosen, { ...FRAME_30, ...rest, inView: chosen.inView });

  const fragment = await page.evaluate(() => location.hash);
  assert.match(fragment, /^#run=camera&frame=30&cause=decode\+ran\+long&zoom=\d+_\d+&filter=DEC$/);
  await page.reload();
  assert.deepEqual(await view(page), chosen);
  assert.deepEqual(await view(await open(t, file, { fragment })), chosen);
});

test("back and forward retrace the choices, and a typed filter is one of them", async (t) => {
  const page = await open(t, file);
  await find(page, "30");
  await page.locator("#spans input").pressSequentially("dec");
  await page.selectOption("#run", { index: 1 });
  const last = await view(page);
  assert.equal(last.run, "lidar & co");
  for (const expected of [{ ...FRAME_30, filter: "dec", spans: "decode" }, FRAME_30, FIRST]) {
    await go(page, -1);
    assert.deepEqual(await view(page), expected);
  }
  await go(page, 3);
  assert.deepEqual(await view(page), last);
});

test("whatever in an address makes no sense is left out", async (t) => {
  const page = await open(t, file, { fragment: "#%E0%A4%A&frame=seven&zoom=9_1&cause=__proto__" });
  assert.deepEqual(await view(page), FIRST);
  const absent = { ...FIRST, id: "101", story: "This report has no frame 101 of camera." };
  const zoomed = { ...FIRST, inView: "11 of 101 frames", canReset: true };
  /** @type {[string, object][]} */
  const cases = [
    ["run=radar&frame=3&zoom=0_1000000000", FIRST],
    [`frame=-1&zoom=${"9".repeat(400)}_${"9".repeat(400)}`, FIRST],
    ["frame=30&nth=0.5&zoom=NaN_Infinity", FRAME_30],
    ["frame=101", absent],
    ["zoom=-99999999999_1000000000", zoomed],
    ["filter=<img src=x>", { ...FIRST, filter: "<img src=x>", spans: "" }],
  ];
  for (const [fragment, expected] of cases) {
    await go(page, fragment);
    assert.deepEqual(await view(page), expected, fragment);
  }
});

test("a page with no frames keeps its filter", async (t) => {
  const spans = report("plain", [span("load", 0, 1), span("save", 5, 1)]);
  const page = await open(t, spans, { fragment: "#frame=3&zoom=0_9000&filter=sa" });
  assert.deepEqual(await column(page, "spans"), ["save"]);
});

test("the frame that another waited behind is a link", async (t) => {
  const page = await open(t, queue, { fragment: "#frame=412" });
  assert.match(await page.innerText("#story"), /^Frame 412 took 29\.0 ms.* behind frame 411/);
  assert.equal(await page.locator("#waterfalls a").first().getAttribute("href"), "#frame=411");
  await page.locator("#story").getByRole("link", { name: "frame 411" }).first().click();
  assert.match(await page.innerText("#story"), /^Frame 411 took 35\.0 ms/);
  await go(page, -1);
  assert.equal(await page.inputValue("#id"), "412");
});

test("in a notebook's iframe, choices and links work and leave the notebook alone", async (t) => {
  const page = await open(t, notebook(queue, 'sandbox="allow-scripts"'), { fragment: "#frame=3" });
  const address = () => page.evaluate(() => [location.href, history.length]);
  const [before, inside] = [await address(), page.frameLocator("iframe")];
  assert.equal(await inside.locator("#id").inputValue(), "411");
  await inside.locator("#id").fill("412");
  await inside.locator("#id").press("Enter");
  await inside.locator("#story").getByRole("button", { name: "frame 411" }).first().click();
  assert.match(await inside.locator("#story").innerText(), /^Frame 411 took 35\.0 ms/);
  assert.deepEqual(await address(), before);
});
