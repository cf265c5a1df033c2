// Files as people have them: dropped, in other encodings, large, or not CSV at all.
import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseFiles, eventually, says, shows, visit } from "./support.js";

const manyRows = (count, value) =>
  `id,value\n${Array.from({ length: count }, (_, row) => `${100_000 + row},${value(row)}\n`).join("")}`;

test("a dropped file of the same table becomes the next day", () =>
  visit({}, async (page) => {
    const dataTransfer = await page.evaluateHandle(() => {
      const header = "order_id,order_date,user_id,order_money,order_type,order_status,pay_id,update_time";
      const transfer = new DataTransfer();
      transfer.items.add(new File([`${header}\n30008,,,,,,,\n`], "more.csv"));
      return transfer;
    });
    await page.locator(".dropzone").dispatchEvent("drop", { dataTransfer });
    await says(page.locator(".result tbody tr").last(), /30008.*2026-03-04\s+9999-12-31/s);
    assert.equal(await page.locator(".result tbody tr").count(), 11);
  }));

test("GBK is refused as UTF-8 and read once it is chosen, and UTF-16 is known by its mark", () =>
  visit({}, async (page) => {
    const beijingInGbk = [0xb1, 0xb1, 0xbe, 0xa9];
    await chooseFiles(page, { "gbk.csv": [...Buffer.from("id,city\n1,"), ...beijingInGbk] });
    await says(page.getByRole("alert"), /gbk\.csv is not text in the chosen encoding/);
    await page.getByLabel("Encoding").selectOption("gb18030");
    await shows(page.locator(".result"), ["city"], ["北京"]);

    await chooseFiles(page, { "wide.txt": Buffer.from("\ufeffid\tcity\r\n1\t上海\r\n", "utf16le") });
    await shows(page.locator(".result"), ["city"], ["北京", "上海"]);
  }));

test("a workbook, and a file past the limit, are refused with the way out", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "orders.xlsx": "PK\x03\x04" });
    await says(page.getByRole("alert"), /orders\.xlsx is an Excel workbook.*CSV UTF-8/);

    const [, limit] = /(\d+) MiB/.exec(await page.locator(".dropzone").innerText());
    await page.locator("input[type=file]").evaluate(
      (input, bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "huge.csv"));
        input.files = transfer.files;
        input.dispatchEvent(new Event("change"));
      },
      limit * 2 ** 20 + 1,
    );
    await says(page.getByRole("alert"), new RegExp(`huge\\.csv is larger .* ${limit} MiB.*lalian merge`));
    assert.equal(await page.locator(".result tbody tr").count(), 10);
  }));

test("100,000 rows merge, come a page at a time, and are too many for a link", () =>
  visit({}, async (page) => {
    const result = page.locator(".result");
    await chooseFiles(page, {
      "20260501.csv": manyRows(100_000, () => "old"),
      "20260502.csv": manyRows(100_000, (row) => (row % 10 === 0 ? "new" : "old")),
    });
    await says(result, /1–50 of 110,000/);
    await says(page.locator(".summary"), /changed\s+10,000\s+unchanged\s+90,000/);
    await page.getByRole("button", { name: "Next page" }).click();
    await says(result, /51–100 of 110,000/);
    assert.equal(await result.locator("tbody tr").count(), 50);

    await page.getByRole("button", { name: "Share as a link" }).click();
    await says(page.getByRole("alert"), /too much data for a link/);
  }));

test("a very long paste becomes the load that was being edited", () =>
  visit({}, async (page) => {
    await page.getByRole("button", { name: "Start empty" }).click();
    await page.getByRole("radio", { name: "CSV text" }).click();
    await page.getByRole("textbox", { name: "CSV text" }).evaluate(
      (box, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
      },
      manyRows(30_000, String),
    );
    await says(page.locator(".result"), /of 30,000/);
    await eventually(() => page.locator(".days [aria-pressed]").count(), 1);
  }));
