// Editing one's own data, and taking it away as files, commands or a link.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, chooseFiles, downloaded, eventually, paste, says, shows, visit } from "./support.js";

const PRICES = { "2026-05-01.csv": "sku,price\n茶,30\nrice,55\n", "2026-05-03.csv": "sku,price\n茶,32\n" };
const VERSION = ["sku", "price", "start_time", "end_time"];
const PRICE_HISTORY = ["rice 55 2026-05-01 9999-12-31", "茶 30 2026-05-01 2026-05-02", "茶 32 2026-05-03 9999-12-31"];

const click = (page, name) => page.locator("#own").getByRole("button", { name }).click();

const withPrices = (steps) =>
  visit({}, async (page) => {
    await chooseFiles(page, PRICES);
    await shows(page.locator(".result"), VERSION, PRICE_HISTORY);
    await steps(page, page.locator(".result"));
  });

test("a day and a row can be added, and a removed day comes back with Undo", () =>
  withPrices(async (page, result) => {
    await click(page, "Add a day");
    await says(page.locator(".days [aria-pressed=true]"), /2026-05-04/);
    await click(page, "Add a row");
    await page.keyboard.type("salt");
    const withSalt = PRICE_HISTORY.toSpliced(1, 0, "salt NULL 2026-05-04 9999-12-31");
    await shows(result, VERSION, withSalt);
    await click(page, "Remove this day");
    await shows(result, VERSION, PRICE_HISTORY);
    await click(page, "Undo");
    await shows(result, VERSION, withSalt);
  }));

test("a double click on Restore the example is undone by one Undo", () =>
  withPrices(async (page, result) => {
    await page.getByRole("button", { name: "Restore the example" }).dblclick();
    await says(result, /30007/);
    await click(page, "Undo");
    await shows(result, VERSION, PRICE_HISTORY);
  }));

test("cells from a spreadsheet spread over the grid, and become text if they outgrow it", () =>
  withPrices(async (page, result) => {
    await paste(page.getByLabel("sku, row 1"), 'salt\t1\t"fine"\r\nsoy\t\tdark\r\n');
    const latest = ['salt 1 "fine"', "soy NULL dark"];
    await shows(result, ["sku", "price", "column_3"], ["rice 55 NULL", ...latest, "茶 30 NULL"]);

    await paste(page.getByLabel("price, row 2"), '"two\nlines"\tlight\n');
    await eventually(() => page.getByRole("textbox", { name: "CSV text" }).inputValue(), /soy,"two\nlines",light/);
  }));

test("a time column keeps every version within a day", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "2026-05-01.csv": "id,status,at\n1,paid,2026-05-01 14:10\n1,new,2026-05-01 13:00\n" });
    await says(page.getByRole("alert"), /One key has differing rows/);
    await page.getByLabel("--interval").selectOption("half-open");
    await page.getByLabel("--changed-at").selectOption("at");
    await shows(
      page.locator(".result"),
      ["mark", "status", "start_time", "end_time"],
      ["+ added new 2026-05-01 13:00:00 2026-05-01 14:10:00", "+ added paid 2026-05-01 14:10:00 9999-12-31 23:59:59"],
    );
    await says(page.locator(".commands"), /--key id --changed-at at\n/);
    await page.getByRole("radio", { name: "As of a day" }).check();
    await page.locator(".result").getByRole("textbox").fill("2026-05-01 14:00");
    await shows(page.locator(".result"), ["status"], ["new"]);
  }));

test("conventions and snapshots reach the table, the download and the commands", () =>
  withPrices(async (page, result) => {
    await page.getByLabel("--interval").selectOption("half-open");
    await page.getByLabel("--day-format").selectOption("yyyyMMdd");
    await page.getByLabel("--open-end").fill("null");
    await page.getByLabel("The rows are").selectOption("snapshot");
    await page.getByText("More options").click();
    await page.getByLabel("--end-column").fill("it's over");
    await says(result, /it's over/);
    assert.equal(
      await downloaded(page, "Download CSV"),
      "sku,price,start_time,it's over\nrice,55,20260501,20260503\n茶,30,20260501,20260503\n茶,32,20260503,\n",
    );
    assert.deepEqual((await page.locator(".commands pre").innerText()).split("\n"), [
      "lalian merge my_zip day1.csv --date 2026-05-01 --key sku --interval half-open --day-format yyyyMMdd --open-end null --end-column 'it'\\''s over'",
      "lalian merge my_zip day2.csv --date 2026-05-03 --snapshot",
      "lalian show my_zip --all",
    ]);
    assert.equal(await downloaded(page, "day2.csv"), PRICES["2026-05-03.csv"]);

    await page.getByRole("radio", { name: "As of a day" }).check();
    await result.getByRole("textbox").fill("2026/5/2");
    await shows(result, ["sku", "price"], ["rice 55", "茶 30"]);
  }));

test("text that cannot be read stays as typed, beside the core's message", () =>
  withPrices(async (page, result) => {
    const text = page.getByRole("textbox", { name: "CSV text" });
    await page.getByRole("radio", { name: "CSV text" }).click();
    await text.fill("sku,price\nrice,56,extra\n");
    await says(page.getByRole("alert"), /2026-05-03\.csv, line 2/);
    await says(result, /1 load left out/);
    await page.getByRole("radio", { name: "Cells" }).click();
    await page.reload();
    assert.equal(await text.inputValue(), "sku,price\nrice,56,extra\n");

    await text.fill("sku\tprice\nrice\t56\n");
    await page.getByRole("radio", { name: "Cells" }).click();
    assert.equal(await page.getByLabel("price, row 1").inputValue(), "56");
  }));

test("cell text is never HTML, nor a formula in the download for Excel", () =>
  visit({}, async (page) => {
    const markup = "<img src=x><b>**bold**</b>";
    await chooseFiles(page, { "2026-05-01.csv": `id,<i>name</i>\n${markup},=1+1\n` });
    await shows(page.locator(".result"), ["id", "<i>name</i>"], [`${markup} =1+1`]);
    assert.match(await downloaded(page, "Download for Excel"), /^\ufeffid,.*"'=1\+1"/s);

    await chooseFiles(page, { "2026-05-02.csv": `id,<i>name</i>\n${markup},a\n${markup},b\n` });
    await says(page.getByRole("alert"), /<img src=x><b>\*\*bold/);
    assert.equal(await page.locator("#own :is(img, b, i)").count(), 0);
  }));

test("a link opens the same scenario in another browser", () =>
  withPrices(async (page) => {
    await page.getByLabel("--open-end").fill("9999-99-99");
    await click(page, "Share as a link");
    const path = await page.getByLabel("Link to this scenario").inputValue();
    await assertAccessible(page, "#own");
    await visit({ path }, async (other) => {
      const expected = PRICE_HISTORY.map((row) => row.replace("12-31", "99-99"));
      await shows(other.locator(".result"), VERSION, expected);
    });
    await visit({ path: path.slice(0, -20) }, async (other) => {
      await says(other.getByRole("alert"), /cut short or damaged/);
      await eventually(() => other.locator(".result tbody tr").count(), 10);
    });
  }));
