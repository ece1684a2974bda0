// Frames whose detail was not kept, or that are set apart. The tests of `lateframe-analysis` that
// name `crowded.lft` and `worst_frames.bin` say what happened in those.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { open, report, reportOn } from "./harness.js";
import { cells, column, find, patches } from "./reading.js";
import { exported, frame, span } from "./traces.js";

const crowded = reportOn(path.resolve("traces/crowded.lft"));

test("a frame that was not kept is told from a typing mistake", async (t) => {
  const page = await open(t, crowded);
  const words = "Frame 20000 of camera was counted, but its detail was not kept.";
  await find(page, "20,000");
  assert.equal(await page.innerText("#story"), words);
  await page.reload();
  assert.equal(await page.innerText("#story"), words);

  for (const [id, why] of [
    ["21000", "This report has no frame 21000 of camera."],
    ["20,00", "An id is a whole number, such as 411."],
  ]) {
    await find(page, id);
    const refusal = (/** @type {HTMLInputElement} */ input) => input.validationMessage;
    assert.equal(await page.$eval("#id", refusal), why);
    assert.equal(await page.innerText("#story"), words);
  }

  const kept = (await column(page, "late")).map(Number);
  await page.click("#previous");
  const previous = Number(await page.inputValue("#id"));
  assert.ok(previous >= Math.max(...kept.filter((id) => id < 20_000)) && previous < 20_000);
});

test("with more late frames than fit, the causes and the notes add up", async (t) => {
  const page = await open(t, crowded);
  assert.equal((await cells(page, "#figures > div"))[1][1], "4,200");
  assert.deepEqual(await column(page, "causes"), ["b ran long", "a ran long"]);
  assert.deepEqual(await column(page, "causes", 1), ["3,000", "1,200"]);
  assert.match(await page.innerText("#counted"), /^21,000 frames of camera/);

  const [kept] = (await page.innerText("#in-view")).split(" kept frames");
  const [, late] = (await page.innerText("#late .more span")).split(" of ");
  const note = `${kept} of this run's 21,000 frames, and of ${late} of the 4,200 that were late.`;
  assert.ok((await page.innerText("#kept")).startsWith(`The recording kept the detail of ${note}`));
  assert.equal(await page.innerText("#late h2"), "Late frames that were kept");
});

test("a run none of whose frames was kept has its figures, and no plot", async (t) => {
  const page = await open(t, crowded, { fragment: "#run=boot&zoom=0_5000" });
  const figures = (await cells(page, "#figures > div")).map(([, value]) => value);
  assert.deepEqual(figures, ["3", "0", "0", "5.00 ms", "5.00 ms", "5.00 ms", "100"]);
  assert.equal(await page.innerText("#causes h2"), "Causes, in all runs");
  assert.ok(await page.isHidden("#latency canvas"));
  assert.match(await page.innerText("#kept"), /the detail of none of this run's 3 frames/);
  assert.match(await page.innerText("#counted"), /^3 frames of boot/);
  await page.selectOption("#run", "camera (4,200 late)");
  assert.notEqual((await patches(page, "latency", "late")).length, 0);
});

test("a board that keeps its worst frames has typical times and stages from all", async (t) => {
  const page = await open(t, reportOn(path.resolve("traces/worst_frames.bin")));
  assert.deepEqual(await cells(page, ".notable"), [["infer", "9.95 ms", "2.00 ms", ""]]);
  assert.match(await page.innerText("#waterfalls"), /come from its statistics of all frames/);
  assert.doesNotMatch((await page.textContent("main")) ?? "", /no frame of .* was on time/i);
  // 960 frames of 2 ms and 40 that average 9.48 ms.
  assert.deepEqual((await cells(page, ".stage")).map((row) => row[2]), [
    "run mean / max",
    "500 µs / 500 µs",
    "2.30 ms / 9.95 ms",
  ]);
  assert.deepEqual((await cells(page, "#causes tbody tr")).map((row) => row.slice(0, 2)), [
    ["unknown: their detail was not kept", "35"],
    ["infer ran long", "5"],
  ]);
  await find(page, "500");
  assert.match(await page.innerText("#story"), /^Frame 500 was counted, but its detail was not/);
});

test("a board that does not say why it switches has its switches, and no 0", async (t) => {
  // FreeRTOS in QEMU. In 4 frames `radio` takes the core from `infer` twice: to sleep, and to work.
  const page = await open(t, reportOn(path.resolve("traces/preempting_task.bin")));
  const [titles, , infer] = await cells(page, "#cpu tr");
  assert.deepEqual([titles.slice(-2), infer.slice(-2)], [
    ["preemptions", "switches"],
    ["up to 8", "8"],
  ]);
  const [[cause, late]] = await cells(page, "#causes tbody tr");
  assert.deepEqual([cause, late], ["preemption by radio, during conv", "4"]);
});

/** 120 frames of 5 ms against 80 ms. @param {Record<number, number>} sampled Lengths, by id. */
function model(sampled) {
  const events = Array.from({ length: 120 }, (_, id) => [
    frame(id, 2000 * id, sampled[id] ?? 5, { sampled: id in sampled, deadline_ns: 8e7 }),
    span("infer", 2000 * id, sampled[id] ?? 5, { run: "camera", frame_id: id }),
  ]);
  return exported(events.flat());
}

test("a sampled frame that is late beyond the profiler's cost has its waterfall", async (t) => {
  const page = await open(t, report("sampled", model({ 1: 30, 101: 1180 })));
  assert.equal((await cells(page, "#figures > div"))[1][1], "1");
  assert.match(await page.innerText("#story"), /^Frame 101 took 1\.18 s, 1\.10 s over/);
  assert.deepEqual(await cells(page, ".notable"), [["infer", "1.18 s", "5.00 ms", ""]]);
  assert.equal((await patches(page, "latency", "late")).length, 1);
});

test("where nothing shows that cost, the page still does not look all clear", async (t) => {
  const page = await open(t, report("sampled once", model({ 101: 1180 })));
  assert.deepEqual(await cells(page, "#figures > .bad"), [
    ["Sampled max", "1.18 s", "set apart, not counted as late"],
  ]);
  assert.match(await page.innerText("figcaption"), /^Frame 101, 1\.18 s/);
});
