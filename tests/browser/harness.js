// Has the binary write a report, and opens it in Chromium, or in Firefox if BROWSER says so.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const WIDE = { width: 1280, height: 900 };

/** @param {string} name A path, or a name to find on PATH. @param {string} remedy */
function program(name, remedy) {
  const folders = name.includes(path.sep) ? [""] : (process.env.PATH ?? "").split(path.delimiter);
  const files = folders.map((folder) => path.resolve(folder, name));
  const found = files.find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
  if (!found) throw new Error(`cannot find '${name}'; ${remedy}`);
  return found;
}

const binary = program(process.env.LATEFRAME ?? "", "set LATEFRAME to the built lateframe binary");
const { BROWSER, CHROMIUM = "chromium", FIREFOX = "firefox-esr" } = process.env;
const browser = await (BROWSER === "firefox"
  ? // This channel speaks WebDriver BiDi, so it needs no patched Firefox. Playwright 1.66 sends a
    // command that ESR 153 lacks, which is why package.json has 1.64.
    firefox.launch({
      channel: "moz-firefox",
      firefoxUserPrefs: { "dom.ipc.processPrelaunch.enabled": false },
      executablePath: program(FIREFOX, "install it, or set FIREFOX"),
    })
  : chromium.launch({ executablePath: program(CHROMIUM, "install it, or set CHROMIUM") }));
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

/** Returns the path of the trace's report. @param {string} trace @param {...string} options */
export function reportOn(trace, ...options) {
  const file = path.join(folder, `${path.parse(trace).name}.html`);
  execFileSync(binary, ["report", trace, "-o", file, ...options], { cwd: folder, stdio: "pipe" });
  return file;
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
  return reportOn(`${name}.json`, ...options);
}

/** A page that has a report in an iframe. @param {string} file @param {string} attributes */
export function notebook(file, attributes) {
  const text = fs.readFileSync(file, "utf8").replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  const iframe = `<iframe ${attributes} width="1200" height="800" srcdoc="${text}"></iframe>`;
  const outer = file.replace(/html$/, "notebook.html");
  fs.writeFileSync(outer, `<!doctype html><meta charset="utf-8">${iframe}`);
  return outer;
}

/** @type {Page[]} Tabs are used again, since a new one takes longer than most tests. */
const idle = [];
/** They wait here, so that each test loads its page anew. `about:blank` would cost a process. */
const blank = path.join(folder, "blank.html");
fs.writeFileSync(blank, '<!doctype html><meta charset="utf-8">');

/**
 * The test fails if the page logs anything, throws, or asks for anything but itself.
 * @param {import("node:test").TestContext} test @param {string} file
 * @param {import("playwright-core").BrowserContextOptions & {fragment?: string}} options
 * A tab that has more of these than `viewport` and `fragment` is the test's own.
 */
export async function open(test, file, { viewport = WIDE, fragment = "", ...options } = {}) {
  const isShared = Object.keys(options).length === 0;
  const page = (isShared && idle.pop()) || (await browser.newPage({ offline: true, ...options }));
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("request", (it) => it.url().split("#")[0] === url || faults.push(it.url()));
  test.after(async () => {
    for (const event of ["console", "pageerror", "request"]) page.removeAllListeners(event);
    if (isShared) await page.goto(pathToFileURL(blank).href).then(() => idle.push(page));
    else await page.close();
    assert.deepEqual(faults, []);
  });
  await page.setViewportSize(viewport ?? WIDE);
  await page.mouse.move(0, 0);
  await page.goto(url + fragment);
  await painted(page);
  return page;
}

/**
 * Observers of size and colour scheme have run by the frame after next.
 * @param {Page | import("playwright-core").Frame} page
 */
export function painted(page) {
  return page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
}
