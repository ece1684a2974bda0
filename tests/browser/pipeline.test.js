import assert from "node:assert/strict";
import { test } from "node:test";

import { notebook, open, painted, report } from "./harness.js";
import { button, cells, column, find, overflow, patches, zoom } from "./reading.js";
import { pipeline, span } from "./traces.js";

const file = report("camera", [...pipeline(), span("flush", 20, 5, {}, 2)], "--deadline", "20ms");

test("the first screen gives the figures, the causes and the worst frame", async (t) => {
  const page = await open(t, file);
  assert.equal(await page.innerText("h1"), "camera.json");
  assert.deepEqual(await cells(page, "#figures > div"), [
    ["Frames", "101", "finished"],
    ["Late", "3", "3.0% over 20.0 ms"],
    ["Dropped", "0", ""],
    ["p50", "10.0 ms", ""],
    ["p99", "40.0 ms", ""],
    ["Max", "50.0 ms", ""],
    ["Throughput", "10.0", "frames a second"],
  ]);
  assert.deepEqual(await cells(page, "#causes tbody tr"), [
    ["infer ran long", "2", "2 frames", "50.0 ms"],
    ["decode ran long", "1", "1 frame", "40.0 ms"],
  ]);
  const story = await page.innerText("#story");
  assert.match(story, /^Frame 50 took 50\.0 ms, 30\.0 ms over its deadline\./);
  assert.match(await page.innerText("#warnings"), /^1 warning: Chrome JSON/);
  assert.equal(await page.locator("#operators, #counters, #drops").count(), 0);
});

test("the page forbids itself the network", async (t) => {
  const page = await open(t, file);
  const policy = await page.getAttribute("[http-equiv=Content-Security-Policy]", "content");
  assert.match(policy ?? "", /^default-src 'none';/);
  assert.doesNotMatch(policy ?? "", /[:*]|'self'/);
});

test("the distribution counts the frames, and the breakdown times each stage", async (t) => {
  const page = await open(t, file);
  assert.notEqual((await patches(page, "distribution", "late")).length, 0);
  const [{ x, y }] = await patches(page, "distribution", "on-time");
  await page.mouse.move(x + 2, y + 2);
  assert.match(await page.innerText("#distribution .tip"), /^98 frames from /);
  assert.deepEqual((await cells(page, ".stage:not(.note)")).map((row) => [row[0], row[2]]), [
    ["decode", "2.00 ms / 2.00 ms"],
    ["infer", "8.00 ms / 28.0 ms"],
  ]);
});

test("both waterfalls and their deadlines are on one scale", async (t) => {
  const page = await open(t, file);
  /** @param {string} selector */
  const boxes = (selector) =>
    page.$$eval(selector, (bars) =>
      bars.map((bar) => {
        const lane = (bar.parentElement ?? bar).getBoundingClientRect();
        const { left, width } = bar.getBoundingClientRect();
        return [left - lane.left, width].map((pixels) => Math.round((50 * pixels) / lane.width));
      }),
    );
  assert.deepEqual(await boxes("#waterfalls .run"), [[0, 2], [2, 48], [0, 2], [2, 8]]);
  assert.deepEqual(await boxes("#waterfalls .limit"), Array(4).fill([20, 0]));
  const widths = await page.$$eval("#waterfalls .lane", (all) => all.map((it) => it.clientWidth));
  assert.equal(new Set(widths).size, 1);
  assert.deepEqual(await cells(page, ".notable"), [["infer", "48.0 ms", "8.00 ms", ""]]);
});

test("a frame is named on hover and chosen by a click", async (t) => {
  const page = await open(t, file, { deviceScaleFactor: 2 });
  const late = await patches(page, "latency", "late");
  assert.equal(late.length, 3);
  await page.mouse.move(late[0].x, late[0].y);
  assert.match(await page.innerText("#latency .tip"), /^Frame 30 took 40\.0 ms\.\nCause: decode/);
  await page.mouse.click(late[0].x, late[0].y);
  assert.match(await page.innerText("#story"), /^Frame 30 took 40\.0 ms/);
});

test("a frame is chosen by id, by stepping, and from the table", async (t) => {
  const page = await open(t, file);
  await find(page, "31");
  assert.match(await page.innerText("#story"), /^Frame 31 took 10\.0 ms/);
  await page.click("#previous");
  assert.equal(await page.inputValue("#id"), "30");
  assert.equal(await page.isDisabled("#previous"), true);
  await page.click("#next");
  assert.equal(await page.inputValue("#id"), "50");
  await button(page, "late", "70").click();
  for (const id of ["101", "-1", "seven", String(2n ** 64n + 3n)]) {
    await find(page, id);
    assert.equal(await page.locator("#id:invalid").count(), 1);
    assert.match(await page.innerText("#story"), /^Frame 70 took 30\.0 ms/);
  }
});

test("choosing a cause leaves only its frames in full colour, and shows its worst", async (t) => {
  const page = await open(t, file);
  const all = await patches(page, "latency", "late");
  await button(page, "causes", "decode ran long").click();
  assert.deepEqual(await patches(page, "latency", "late"), [all[0]]);
  assert.equal(await page.inputValue("#id"), "30");
  await button(page, "causes", "decode ran long").click();
  assert.deepEqual(await patches(page, "latency", "late"), all);
});

test("dragging zooms, the view follows the chosen frame, and a button resets it", async (t) => {
  const page = await open(t, file);
  await zoom(page, (await patches(page, "latency", "late"))[1], 30);
  assert.match(await page.innerText("#in-view"), /^(9|10) of 101 frames/);
  await page.click("#next");
  const [only, ...others] = await patches(page, "latency", "late");
  await page.mouse.move(only.x, only.y);
  assert.match(await page.innerText("#latency .tip"), /^Frame 70 /);
  assert.deepEqual(others, []);
  await page.click("#reset");
  assert.equal((await patches(page, "latency", "late")).length, 3);
});

test("tables sort from the keyboard, with nulls last either way", async (t) => {
  const page = await open(t, file);
  assert.deepEqual(await column(page, "late"), ["50", "30", "70"]);
  await button(page, "late", "frame").press("Enter");
  assert.deepEqual(await column(page, "late"), ["30", "50", "70"]);
  assert.equal(await page.innerText("#late [aria-sort=ascending]"), "frame");
  await page.keyboard.press("Space");
  assert.deepEqual(await column(page, "late"), ["70", "50", "30"]);
  assert.deepEqual(await page.locator("#late [aria-sort]").allInnerTexts(), ["frame"]);

  await button(page, "spans", "stage").click();
  assert.deepEqual(await column(page, "spans", 2), ["decode", "infer", "–"]);
  await button(page, "spans", "stage").click();
  assert.deepEqual(await column(page, "spans", 2), ["infer", "decode", "–"]);
});

test("the page and its charts follow the colour scheme", async (t) => {
  // Firefox cannot be told to change its scheme, but an iframe hands its own to the page inside.
  const page = await open(t, notebook(file, 'style="color-scheme: light"'), { colorScheme: null });
  const [, inside] = page.frames();
  const background = () => inside.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.$eval("iframe", (iframe) => (iframe.style.colorScheme = "dark"));
  await painted(page);
  await painted(inside);
  assert.equal(await background(), "rgb(20, 23, 27)");
  assert.equal((await patches(inside, "latency", "late")).length, 3);
});

test("a narrow window gets a sharp chart and no sideways scrolling", async (t) => {
  const page = await open(t, file, { deviceScaleFactor: 2 });
  await page.setViewportSize({ width: 360, height: 700 });
  await painted(page);
  assert.equal(await overflow(page), 0);
  // Firefox's scroll bar takes some of the window.
  const width = await page.$eval("html", (root) => root.clientWidth);
  assert.equal(await page.getAttribute("#latency canvas", "width"), String(2 * (width - 24)));
  assert.equal((await patches(page, "latency", "late")).length, 3);
});
