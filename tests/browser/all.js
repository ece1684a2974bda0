// Runs every file of tests in one process, so that the browser starts once.
import fs from "node:fs";
import { describe } from "node:test";

import "./harness.js";

// Node ends a run that has nothing pending, which without a suite it could be between two files.
describe(`the page in ${process.env.BROWSER ?? "chromium"}`, async () => {
  const files = fs.readdirSync(".").filter((name) => name.endsWith(".test.js"));
  for (const name of files.sort()) await import(`./${name}`);
});
