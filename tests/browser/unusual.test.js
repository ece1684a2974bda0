import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { open, report, reportOn, shell } from "./harness.js";
import { button, cells, column, find, overflow, patches } from "./reading.js";
import { exported, frame, frames, pipeline, span } from "./traces.js";

const NARROW = { viewport: { width: 360, height: 700 } };
const DEADLINE = ["--deadline", "20ms"];

test("a step in latency is told above the plot, and a steady run has no such line", async (t) => {
  const stepped = frames(200, (id) => (id < 120 ? 8 : 24), "camera");
  const page = await open(t, report("stepped", stepped, ...DEADLINE));
  assert.match(await page.innerText("#shapes"), /^Latency steps up at 12.0 s \(frame 120\): p50/);
  const steady = await open(t, report("steady", pipeline(), ...DEADLINE));
  assert.ok(await steady.isHidden("#shapes"));
});

test("names that look like markup stay text", async (t) => {
  const [infer, decode] = ["</script><img src=x onerror=alert(1)>", "<!--<script>"];
  const [run, thread] = ["</script><!-- <img src=y>", "</SCRIPT><img src=z><!--"];
  const events = [
    { ph: "M", name: "thread_name", pid: 1, tid: 1, args: { name: thread } },
    ...pipeline({ run, decode, infer }),
    ...frames(3, () => 1, "other", 2),
  ];
  const file = report("<b>&amp;", events, ...DEADLINE);
  const page = await open(t, file);
  assert.equal(await page.innerText("h1"), "<b>&amp;.json");
  assert.deepEqual(await column(page, "spans"), [infer, decode, "infer"]);
  assert.equal((await column(page, "causes"))[0], `${infer} ran long`);
  assert.equal((await column(page, "tracks"))[0], thread);
  assert.equal(await page.textContent("#run :checked"), `${run} (3 late)`);
  assert.ok((await page.innerText("#story")).includes(`The stage ${infer} took`));
  const [{ x, y }] = await patches(page, "latency", "late");
  await page.mouse.move(x, y);
  assert.ok((await page.innerText("#latency .tip")).includes(decode));
  assert.equal(await page.locator("img, b").count(), 0);
  assert.deepEqual(fs.readFileSync(file, "utf8").match(/<\/script|<!--/gi), [
    "</script",
    "</script",
  ]);
});

test("very long names do not widen a narrow page", async (t) => {
  const [run, decode, infer] = ["r", "d", "i"].map((letter) => letter.repeat(5000));
  const events = [...pipeline({ run, decode, infer }), ...pipeline({ tid: 2 })];
  const page = await open(t, report("n".repeat(200), events, ...DEADLINE), NARROW);
  for (const index of [0, 1]) {
    await page.selectOption("#run", { index });
    assert.equal(await overflow(page), 0);
  }
});

test("a trace with no frames says so, and pages and filters its spans", async (t) => {
  const events = Array.from({ length: 500 }, (_, at) => span(`op_${at}`, at * 1000, at + 1));
  const page = await open(t, report("spans", events), NARROW);
  assert.equal(await page.isVisible("#no-frames"), true);
  assert.equal(await page.isVisible("#frames"), false);
  assert.equal(await overflow(page), 0);
  await button(page, "spans", "Show more").click();
  const longest = Array.from({ length: 110 }, (_, at) => `op_${499 - at}`);
  assert.deepEqual(await column(page, "spans"), longest);
  await page.fill("#spans input", "OP_499");
  assert.deepEqual(await column(page, "spans"), ["op_499"]);
});

test("with no deadline, slow frames are outliers", async (t) => {
  const page = await open(t, report("outliers", pipeline()));
  assert.deepEqual((await cells(page, "#figures > div"))[1], ["Late", "–", "no deadline"]);
  assert.equal(await page.innerText("#late h2"), "Outliers");
  assert.deepEqual(await column(page, "late"), ["50", "30", "70"]);
  assert.doesNotMatch(await page.innerText("#frames"), /deadline|\blate\b/i);
});

test("a freeze between frames is in the headline, with a table of holes", async (t) => {
  const events = [...frames(100, () => 8)].filter((_, id) => id < 45 || id >= 60);
  const page = await open(t, report("frozen", events, ...DEADLINE), NARROW);
  const skipped = ["Skipped periods", "15", "1 freeze, 15 missing ids"];
  assert.deepEqual((await cells(page, "#figures > div")).at(-1), skipped);
  assert.deepEqual(await column(page, "holes"), ["60"]);
  assert.deepEqual(await column(page, "intervals"), ["camera"]);
  assert.equal(await overflow(page), 0);
});

test("with no frame on time, none is typical", async (t) => {
  const page = await open(t, report("slow", pipeline(), "--deadline", "1ms"));
  assert.equal(await page.locator("#waterfalls figure").count(), 1);
  assert.match(await page.innerText("#waterfalls"), /No frame of this run was on time/);
});

test("a run may have one frame that takes no time, or none that finishes", async (t) => {
  const begun = { ...span("infer", 5, 0, { run: "stuck", frame_id: 0 }, 2), ph: "B" };
  const page = await open(t, report("bare", [...frames(1, () => 0), begun]));
  assert.match(await page.innerText("#story"), /^Frame 0 of camera took 0 ns/);
  assert.equal((await patches(page, "latency", "on-time")).length, 1);
  await page.selectOption("#run", "stuck");
  assert.equal(await page.innerText("#story"), "No frame is chosen.");
  assert.match(await page.innerText("#counted"), /^0 frames/);
});

test("warm-up and dropped frames are drawn apart, and left out of the distribution", async (t) => {
  const events = Array.from({ length: 20 }, (_, id) => {
    const outcome = id === 9 || id === 14 ? "dropped" : "finished";
    return frame(id, id * 100, id === 0 ? 90 : 10, { outcome, reason: "queue full" });
  });
  const page = await open(t, report("drops", exported(events), "--warmup", "1", ...DEADLINE));
  assert.match(await page.innerText("#counted"), /^17 frames/);
  assert.deepEqual(await cells(page, "#drops tbody tr"), [["queue full", "2"]]);
  assert.deepEqual(await patches(page, "latency", "late"), []);
  const drops = await patches(page, "latency", "dropped");
  assert.equal(drops.length, 2);
  await page.mouse.click(drops[1].x, drops[1].y);
  assert.match(await page.innerText("#story"), /^Frame 14 was dropped after 10\.0 ms/);
  await find(page, "0");
  assert.match(await page.innerText("#story"), /^Frame 0 took 90\.0 ms, in warm-up/);
});

test("frames that time out or never end are late, and losses have their times", async (t) => {
  /** @type {Record<number, [number, object]>} */
  const odd = { 3: [50, { outcome: "dropped" }], 7: [900, { outcome: "unfinished", age_ns: 9e8 }] };
  const events = Array.from({ length: 20 }, (_, id) => {
    const [length, ending] = odd[id] ?? [10, {}];
    return frame(id, id * 100, length, ending);
  });
  const loss = { ...span("lost", 0, 5, { events: 150 }), cat: "lateframe.loss" };
  const page = await open(t, report("hang", exported([...events, loss]), ...DEADLINE));
  const late = ["Late", "2", "10.0% over 20.0 ms, 1 never ended, 1 then dropped"];
  assert.deepEqual((await cells(page, "#figures > div"))[1], late);
  assert.match(await page.innerText("#counted"), /^20 frames/);
  assert.deepEqual(await column(page, "late"), ["7", "3"]);
  assert.equal((await patches(page, "latency", "late")).length, 2);
  assert.match(await page.innerText("#story"), /^Frame 7 never ended: it was still open after 900/);
  const losses = await cells(page, "#losses tbody tr");
  assert.deepEqual(losses[0], ["no known track", "150", "dropped", "at an unknown time"]);
});

test("ids near 2^64 keep every digit", async (t) => {
  const first = 2n ** 64n - 101n;
  const trace = JSON.stringify(pipeline()).replace(/(?<="frame_id":)\d+/g, (id) =>
    String(first + BigInt(id)),
  );
  const page = await open(t, report("ids", trace, ...DEADLINE));
  assert.deepEqual(await column(page, "late"), [50n, 30n, 70n].map((id) => String(first + id)));
  await find(page, "18446744073709551615");
  assert.match(await page.innerText("#story"), /^Frame 18446744073709551615 took 10\.0 ms/);
  await button(page, "causes", "infer ran long").click();
  assert.equal(await page.inputValue("#id"), String(first + 50n));
});

test("one of hundreds of runs can be chosen", async (t) => {
  const runs = Array.from({ length: 300 }, (_, run) => [
    ...frames(9, (id) => (id === run % 9 ? 30 + run / 10 : 10), `cam${run}`, run),
  ]);
  const page = await open(t, report("fleet", runs.flat(), ...DEADLINE));
  assert.match(await page.innerText("#story"), /^Frame 2 of cam299 took 59\.9 ms/);
  await page.selectOption("#run", "cam100 (1 late)");
  assert.match(await page.innerText("#story"), /^Frame 1 of cam100 took 40\.0 ms/);
  assert.match(await page.innerText("#counted"), /^9 frames of cam100/);
});

test("a frame with no story gets a command that tells it", async (t) => {
  const events = [
    ...frames(3000, (id) => (id % 10 ? 30 + id / 1000 : 10), "Ann's camera"),
    ...frames(3, () => 1, "other", 2),
  ];
  const page = await open(t, report("two runs", events, "--deadline", "16666667ns"), NARROW);
  await find(page, "1");
  assert.equal(
    await page.innerText("#story p"),
    "Frame 1 took 30.0 ms. Cause: infer ran long.",
  );
  const command = await page.innerText("#story code");
  assert.equal(
    command,
    "lateframe explain 'two runs.json' --id 1 --run 'Ann'\\''s camera' --deadline 16.666667ms",
  );
  assert.match(shell(command), /^Frame 1 of Ann's camera took 30\.0 ms, 13\.3 ms over/);
  assert.equal(await overflow(page), 0);
});

test("counters have their units, and one that is unavailable has no value", async (t) => {
  shell("LATEFRAME_SYSFS=none lateframe record -o c.lft --counters memory,energy -- sleep .3 2>&1");
  const page = await open(t, reportOn("c.lft"));
  const [memory, energy] = await cells(page, "#counters tbody tr");
  assert.match(memory.join("|"), /^memory\|cpu\|\d\|.* [kM]B\|/);
  assert.equal(energy.join("|"), "energy|cpu|0|–|–|–|unavailable");
});

test("a frame has each device's share of its time, with overlaps counted once", async (t) => {
  // Two streams work from 2 to 5 ms and from 4 to 6 ms of 10, and in frame 1 one goes on to 12 ms.
  const events = [0, 1].flatMap((id) => {
    const kernels = [[2, 3], [4, id === 0 ? 2 : 8]].flatMap(([start, length], stream) => {
      const args = { correlation: 1 + 2 * id + stream };
      return [
        { ...span("cudaLaunchKernel", 100 * id + 1 + stream / 2, 0.25, args), cat: "cuda_runtime" },
        { ...span("gemm", 100 * id + start, length, args, 7 + stream), cat: "kernel", pid: 0 },
      ];
    });
    return [span("infer", 100 * id, 10, { frame_id: id }), ...kernels];
  });
  const page = await open(t, report("device", events), { fragment: "#frame=0" });
  const shares = async () => (await cells(page, "figure:first-child .device")).flat();
  const words = "device 0 worked for 4.00 ms of the frame's 10.0 ms";
  assert.deepEqual(await shares(), ["", "40.0%", words]);
  await find(page, "1");
  const longer = `${words.replace("4.00", "8.00")}, and went on until 2.00 ms after it`;
  assert.deepEqual(await shares(), ["", "80.0%", longer]);
});
