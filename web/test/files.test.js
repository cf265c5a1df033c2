// Files as people have them: dropped, in other encodings, large, or not CSV at all.
import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseFiles, eventually, paste, says, shows, visit } from "./support.js";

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

const inGbk = (before, ...bytes) => [...Buffer.from(before), ...bytes];
const BEIJING = [0xb1, 0xb1, 0xbe, 0xa9];
const SHANGHAI = [0xc9, 0xcf, 0xba, 0xa3];
const days = (page) => page.locator(".days [aria-pressed]");

test("a file in another encoding holds its place, and the encoding is its alone", () =>
  visit({}, async (page) => {
    const result = page.locator(".result");
    await chooseFiles(page, {
      "day1.csv": "id,city\n1,广州\n",
      "day2.csv": inGbk("id,city\n1,", ...BEIJING),
      "day3.csv": "id,city\n1,深圳\n",
      "day4.csv": inGbk("id,city\n1,", ...SHANGHAI),
    });
    await says(page.getByRole("alert"), /day2\.csv is not text in this encoding/);
    await says(result, /2 loads left out/);
    await chooseFiles(page, { "day5.txt": Buffer.from("\ufeffid\tcity\r\n1\t西安\r\n", "utf16le") });
    await shows(result, ["city"], ["广州", "深圳", "西安"]);

    await days(page).nth(1).click();
    await page.getByLabel("Encoding").selectOption("gb18030");
    await shows(result, ["city"], ["广州", "北京", "深圳", "上海", "西安"]);
    await chooseFiles(page, { "day6.csv": "id,city\n1,杭州\n" });
    await shows(result, ["city"], ["广州", "北京", "深圳", "上海", "西安", "杭州"]);
    assert.equal(await page.getByLabel("Encoding").inputValue(), "utf-8");

    await days(page).nth(1).click();
    await says(page.locator(".file code"), /^day2\.csv$/);
    await page.getByLabel("Encoding").selectOption("windows-1252");
    await shows(result, ["city"], ["广州", "±±¾©", "深圳", "上海", "西安", "杭州"]);
  }));

test("the key is found once the first file can be read", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "a.csv": inGbk("", ...BEIJING, ...Buffer.from(",v\n1,x\n")) });
    await page.getByLabel("Encoding").selectOption("gb18030");
    await shows(page.locator(".result"), ["北京", "v"], ["1 x"]);
  }));

for (const [name, text] of Object.entries({
  "a comma in a name and in a price": "id;Preis, EUR\n1;2,50\n",
  "a title": 'Preise\n\nid,"Preis, EUR"\n1,"2,50"\n',
  "a title with a comma": "Preise, März\r\nid\tPreis, EUR\r\n1\t2,50\r\n",
  "a title as Excel pads it": "Preise;\n;\nid;Preis, EUR\n1;2,50\n",
})) {
  test(`the header is found with no key to go by: ${name}`, () =>
    visit({}, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": text });
      await shows(page.locator(".result"), ["id", "Preis, EUR"], ["1 2,50"]);
    }));
}

test("the separator stands beside the file's name, and can be changed", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "preise.csv": "a;b,c\n1;2,3\n" });
    await shows(page.locator(".result"), ["a", "b,c"], ["1 2,3"]);
    assert.equal(await page.getByLabel("Separator").inputValue(), ";");
    await page.getByLabel("Separator").selectOption(",");
    await shows(page.locator(".result"), ["a;b", "c"], ["1;2 3"]);
  }));

test("a day is read from a file's name as people write it, and a guess is shown as one", () =>
  visit({}, async (page) => {
    const names = [
      "cust_2026_04_01.csv",
      "客户2026年4月2日.csv",
      "c-2026-4-3.csv",
      "d12345_20260404120000.csv",
      "a.csv",
    ];
    await chooseFiles(page, Object.fromEntries(names.map((name, value) => [name, `id,v\n1,${value}\n`])));
    const labels = async () => (await days(page).allTextContents()).map((label) => label.trim());
    await eventually(labels, ["2026-04-01", "2026-04-02", "2026-04-03", "2026-04-04", "2026-04-05 ~ guessed"]);
    await says(page.locator(".load"), /this day is a guess/);
    await page.getByLabel("--date").fill("2026-04-09");
    await eventually(async () => (await labels()).at(-1), "2026-04-09");
  }));

test("another table with the example's key takes its place, and Undo brings the example back", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "2026-05-01.csv": "carrier,order_id\npost,7\npost,8\n" });
    await shows(page.locator(".result"), ["order_id", "carrier"], ["7 post", "8 post"]);
    await page.locator("#own").getByRole("button", { name: "Undo" }).click();
    await eventually(() => page.locator(".result tbody tr").count(), 10);
  }));

test("beside a large load, edits outlive a reload, and the load keeps its place", () =>
  visit({}, async (page) => {
    const large = { "20260501.csv": manyRows(30_000, () => "old") };
    await chooseFiles(page, { ...large, "20260502.csv": "id,value\n100000,new\n" });
    await page.getByLabel("value, row 1").fill("edited");
    await says(page.locator(".result"), /edited/);
    await page.reload();
    await shows(page.locator(".result"), ["value"], ["edited"]);
    await days(page).first().click();
    await says(page.getByRole("alert"), /20260501\.csv were not kept/);

    await chooseFiles(page, large);
    await says(page.locator(".result"), /of 30,001/);
    assert.equal(await days(page).count(), 2);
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
    await page.getByLabel("Page, of 2,200").fill("2200");
    await page.keyboard.press("Enter");
    await says(result, /109,951–110,000 of/);

    await page.getByRole("radio", { name: "One key" }).check();
    await result.getByLabel("id", { exact: true }).fill("177770");
    await shows(result, ["id", "value"], ["177770 old", "177770 new"]);
    await says(page.locator(".commands"), /lalian show my_zip --key 177770/);
    await page.getByRole("radio", { name: "As of a day" }).check();
    await says(result, /of 100,000/);
    assert.equal(await result.getByRole("textbox").inputValue(), "2026-05-02");

    await page.getByRole("button", { name: "Share as a link" }).click();
    await says(page.getByRole("alert"), /too much data for a link/);
  }));

test("a very long paste becomes the load that was being edited", () =>
  visit({}, async (page) => {
    await page.getByRole("button", { name: "Start empty" }).click();
    await page.getByRole("radio", { name: "CSV text" }).click();
    await paste(page.getByRole("textbox", { name: "CSV text" }), manyRows(30_000, String));
    await says(page.locator(".result"), /of 30,000/);
    await eventually(() => page.locator(".days [aria-pressed]").count(), 1);
  }));
