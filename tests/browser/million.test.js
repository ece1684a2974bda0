import assert from "node:assert/strict";
import { test } from "node:test";

import { open, report } from "./harness.js";
import { button, column, find, patches, zoom } from "./reading.js";
import { frames } from "./traces.js";

const MOST_ELEMENTS = 2000;

test("one late frame in a million is drawn, and can be zoomed to and chosen", async (t) => {
  const events = frames(1e6, (id) => (id === 654_321 ? 21 : 10 + (id % 9)));
  const page = await open(t, report("lone", events, "--deadline", "20ms"));
  assert.match(await page.innerText("#in-view"), /^1,000,000 frames/);
  assert.equal((await patches(page, "distribution", "late")).length, 1);
  await find(page, "999999");
  assert.match(await page.innerText("#story"), /^Frame 999999 took 10\.0 ms/);
  await find(page, "654320");

  for (let zooms = 0; zooms < 3; zooms++) {
    const late = await patches(page, "latency", "late");
    assert.equal(late.length, 1);
    await zoom(page, late[0], 12);
  }
  assert.match(await page.innerText("#in-view"), /^\d\d of 1,000,000 frames/);
  const [{ x, y }] = await patches(page, "latency", "late");
  await page.mouse.click(x, y);
  assert.match(await page.innerText("#story"), /^Frame 654321 took 21\.0 ms/);
  assert.ok((await page.locator("*").count()) < MOST_ELEMENTS);
});

test("a million late frames sort, with few of them on the page", async (t) => {
  const latencies = new Map([[123_456, 90], [777, 80], [999_000, 21]]);
  const events = frames(1e6, (id) => latencies.get(id) ?? 30 + (id % 37));
  const page = await open(t, report("late", events, "--deadline", "20ms"));
  assert.equal(await page.innerText("#late .more span"), "10 of 1,000,000");
  assert.deepEqual((await column(page, "late")).slice(0, 4), ["123456", "777", "36", "73"]);
  await button(page, "late", "latency").click();
  assert.deepEqual((await column(page, "late")).slice(0, 3), ["999000", "0", "37"]);
  await button(page, "late", "began at").click();
  assert.deepEqual((await column(page, "late")).slice(0, 2), ["999999", "999998"]);
  assert.ok((await page.locator("*").count()) < MOST_ELEMENTS);
});
