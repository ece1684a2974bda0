// Has the binary write a report, and opens it in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

/** @param {string} name A path, or a name to find on PATH. @param {string} remedy */
function program(name, remedy) {
  const folders = name.includes(path.sep) ? [""] : (process.env.PATH ?? "").split(path.delimiter);
  const files = folders.map((folder) => path.resolve(folder, name));
  const found = files.find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
  if (!found) throw new Error(`cannot find '${name}'; ${remedy}`);
  return found;
}

const binary = program(process.env.LATEFRAME ?? "", "set LATEFRAME to the built lateframe binary");
const browser = await chromium.launch({
  executablePath: program(process.env.CHROMIUM ?? "chromium", "install it, or set CHROMIUM"),
});
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lateframe-browser-"));
after(async () => {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
});

/** Runs a command line as a reader would, beside the traces. @param {string} line */
export function shell(line) {
  const script = `lateframe() { "$0" "$@"; }; ${line}`;
  return execFileSync("sh", ["-c", script, binary], { cwd: folder, encoding: "utf8" });
}

/** @param {string} file @param {Iterable<object>} events */
function writeEvents(file, events) {
  const trace = fs.openSync(file, "w");
  let [text, separator] = ["[", ""];
  for (const event of events) {
    text += separator + JSON.stringify(event);
    separator = ",\n";
    if (text.length < 1 << 20) continue;
    fs.writeSync(trace, text);
    text = "";
  }
  fs.writeSync(trace, `${text}]`);
  fs.closeSync(trace);
}

/**
 * Writes `NAME.json`, and returns the path of its report.
 * @param {string} name @param {Iterable<object> | string} trace Its events, or its whole text.
 * @param {...string} options
 */
export function report(name, trace, ...options) {
  const file = path.join(folder, `${name}.json`);
  if (typeof trace === "string") fs.writeFileSync(file, trace);
  else writeEvents(file, trace);
  const words = ["report", `${name}.json`, "--format", "html", "-o", `${name}.html`, ...options];
  execFileSync(binary, words, { cwd: folder, stdio: "pipe" });
  return path.join(folder, `${name}.html`);
}

/**
 * The test fails if the page logs anything, throws, or asks for anything but itself.
 * @param {import("node:test").TestContext} test @param {string} file
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function open(test, file, options = {}) {
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ viewport, offline: true, ...options });
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("request", (request) => request.url() === url || faults.push(request.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  await painted(page);
  return page;
}

/** Observers of size and colour scheme have run by the frame after next. @param {Page} page */
export function painted(page) {
  return page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
}
