// The reason and the flame graph of a program that was really recorded.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

import { open, reportOn, shell } from "./harness.js";

const lacksGStreamer = spawnSync("gst-launch-1.0", ["--version"]).status !== 0;
const skip = lacksGStreamer && !process.env.CI && "there is no gst-launch-1.0";

test("a stage that sleeps has its reason and its stack on the page", { skip }, async (context) => {
  const pipeline = "fakesrc num-buffers=4 ! identity name=detect sleep-time=200000 ! fakesink";
  shell(`lateframe record --gstreamer -o slept.lft -- gst-launch-1.0 -q ${pipeline} 2>&1`);
  const page = await open(context, reportOn("slept.lft", "--deadline", "10ms"));
  assert.match(await page.innerText("#story"), /it slept .* in g_usleep/);
  const flame = page.locator("#flame-graph .flame", { hasText: "g_usleep" }).first();
  const [own, all] = [await flame.boundingBox(), await page.locator("#flame-graph").boundingBox()];
  assert.ok(own && all && own.width > 0.9 * all.width, JSON.stringify([own, all]));
});
