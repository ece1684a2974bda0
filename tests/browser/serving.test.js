// `serving.lft` was recorded from Python. Its run `chat` has 12 requests of 3 tokens: the third
// token of request 5 is late, and request 8 is cancelled. Its run `embed` has two batches of 2.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { open, reportOn } from "./harness.js";
import { cells, column } from "./reading.js";

test("a late token has its own waterfall, and each run its own figures", async (context) => {
  const page = await open(context, reportOn(path.resolve("traces/serving.lft")));
  const [frames, late] = await cells(page, "#figures > div");
  assert.deepEqual(frames, ["Frames of chat", "11", "and 1 cancelled"]);
  assert.equal(late[1], "1");
  assert.deepEqual(await column(page, "late"), ["5"]);
  assert.match(await page.innerText("#story"), /Its token 3 came .* request_id=r5/);
  assert.match(await page.innerText("#waterfalls"), /Frame 5, the wait for token 3/);
  assert.deepEqual(await column(page, "milestones"), ["token, first", "token, gap"]);
  assert.deepEqual(await column(page, "batches"), ["model"]);
  assert.match(await page.innerText("#breakdown"), /decode/);

  await page.selectOption("#run", { index: 1 });
  assert.equal((await cells(page, "#figures > div"))[0][0], "Frames of embed");
  assert.doesNotMatch(await page.innerText("#breakdown"), /decode/);
});
