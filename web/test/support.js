// Opens the page for a test, and reads it as a visitor would.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import axe from "axe-core";
import { startSite } from "./browser.js";

/** Only a guard against hanging: no test asserts how long anything takes. */
const PATIENCE_MS = 60_000;

const site = await startSite();
after(site.stop);

/** Runs `steps` in a new browser profile. Any console error or request to another host fails the test. */
export async function visit({ path = "", ...settings }, steps) {
  const context = await site.browser.newContext({
    viewport: { width: 1440, height: 900 },
    locale: "en-GB",
    reducedMotion: "reduce",
    ...settings,
  });
  const faults = [];
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  context.on("weberror", (thrown) => faults.push(thrown.error().message));
  context.on("request", (request) => request.url().includes(site.address) || faults.push(request.url()));
  try {
    const page = await context.newPage();
    await page.goto(new URL(path, site.address).href);
    await page.locator(".result table").waitFor();
    await steps(page);
    assert.deepEqual(faults, []);
  } finally {
    await context.close();
  }
}

/** The page answers through a worker, so a reading is repeated until it is as expected. */
export async function eventually(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const actual = await read();
    try {
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(25);
  }
}

export const says = (locator, pattern) => eventually(() => locator.innerText(), pattern);

/** A table's rows, each as the values of the named columns with spaces between. `mark` is the row's tag. */
export function rowsOf(panel, ...columns) {
  return panel.locator("table.data").evaluate((table, columns) => {
    const names = Array.from(table.rows[0].cells, (cell) => (cell.matches(".mark") ? "mark" : cell.textContent));
    const value = (cell) => cell?.textContent.replace(cell.querySelector(".gloss")?.textContent ?? "", "").trim();
    const line = (row) => columns.map((name) => value(row.cells[names.indexOf(name)])).join(" ");
    return Array.from(table.tBodies[0].rows, (row) => line(row).trim());
  }, columns);
}

export const shows = (panel, columns, rows) => eventually(() => rowsOf(panel, ...columns), rows);

export async function assertAccessible(page, within = "html") {
  await page.evaluate(`if (!window.axe) { ${axe.source} }`);
  const { violations } = await page.evaluate(
    (within) => window.axe.run(within, { resultTypes: ["violations"] }),
    within,
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map(({ target, failureSummary }) => `${id} ${target} ${failureSummary}`)),
    [],
  );
}

export function paste(field, text) {
  return field.evaluate((field, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
  }, text);
}

export function chooseFiles(page, files) {
  const named = Object.entries(files).map(([name, bytes]) => ({ name, mimeType: "", buffer: Buffer.from(bytes) }));
  return page.locator("input[type=file]").setInputFiles(named);
}

export async function downloaded(page, buttonName) {
  const button = page.getByRole("button", { name: buttonName });
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return readFile(await download.path(), "utf8");
}
