// Walks each part of the lesson in both languages.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, eventually, rowsOf, says, shows, visit } from "./support.js";

const VERSION = ["order_id", "order_status", "start_time", "end_time"];
const TUTORIAL_RESULT = [
  "30001 0 2026-03-01 2026-03-02",
  "30001 1 2026-03-03 9999-12-31",
  "30002 0 2026-03-01 2026-03-01",
  "30002 1 2026-03-02 9999-12-31",
  "30003 1 2026-03-01 9999-12-31",
  "30004 0 2026-03-02 2026-03-02",
  "30004 1 2026-03-03 9999-12-31",
  "30005 1 2026-03-02 9999-12-31",
  "30006 1 2026-03-03 9999-12-31",
  "30007 0 2026-03-03 9999-12-31",
];

const LANGUAGES = {
  "en-GB": {
    stored: ["3.65 trillion", "10 billion", "46.4 billion"],
    next: "Next",
    back: "Back",
    detected: ["30001 = same", "30002 ≠ changed", "30003 = same", "30004 + new", "30005 + new"],
    reversed: "✕ reversed",
    overlap: "✕ overlap",
    wrong: "≠ wrong",
    undo: "Undo",
    statusCell: "order_status, row 4",
    keyCell: "order_id, row 4",
    emptyKey: /A key is empty/,
  },
  "zh-CN": {
    stored: ["3.65 万亿", "100 亿", "464 亿"],
    next: "下一步",
    back: "上一步",
    detected: ["30001 = 未变", "30002 ≠ 变化", "30003 = 未变", "30004 + 新增", "30005 + 新增"],
    reversed: "✕ 倒挂",
    overlap: "✕ 重叠",
    wrong: "≠ 有误",
    undo: "撤销",
    statusCell: "第 4 行的 order_status",
    keyCell: "第 4 行的 order_id",
    emptyKey: /主键为空/,
  },
};

for (const [locale, words] of Object.entries(LANGUAGES)) {
  test(`${locale}: Why counts the rows of each way`, () =>
    visit({ locale }, async (page) => {
      const stored = () => page.locator(".stored b").allInnerTexts();
      await eventually(stored, words.stored);
      await says(page.locator(".verdict"), /1\.3%/);
      const blocks = await page.locator(".blocks").evaluateAll((all) => all.map((one) => one.children.length - 3));
      assert.deepEqual(blocks, [15, 7, 10]);

      await page.locator("#why").getByRole("slider").first().fill("10");
      await says(page.locator(".verdict"), /1\.3%/);

      for (const slider of await page.locator("#why").getByRole("slider").all()) await slider.press("Home");
      await eventually(stored, ["2,000", "1,000", "1,001"]);
      await assertAccessible(page, "#why");
    }));

  test(`${locale}: How detects, closes and adds, forward and back`, () =>
    visit({ locale }, async (page) => {
      const zipper = page.locator("#how .zipper");
      const lit = () => page.locator("#how .code mark").allInnerTexts().then(String);
      const step = (name) => page.locator("#how").getByRole("button", { name }).click();
      await shows(zipper, VERSION, []);

      for (let steps = 0; steps < 5; steps++) await step(words.next);
      await shows(page.locator("#how .source"), ["order_id", "mark"], words.detected);
      assert.equal(await page.locator("#how .delta mark").count(), 2);
      assert.match(await lit(), /left join/);
      await assertAccessible(page, "#how");

      await step(words.next);
      const closed = ["30001 9999-12-31", "30002 2026-03-01", "30003 9999-12-31"];
      await shows(zipper, ["order_id", "end_time"], closed);
      assert.match(await lit(), /then '2026-03-01'/);

      for (let steps = 0; steps < 5; steps++) await step(words.next);
      await shows(zipper, VERSION, TUTORIAL_RESULT);
      assert.match(await lit(), /union all/);
      await assertAccessible(page, "#how");

      for (let steps = 0; steps < 5; steps++) await step(words.back);
      await shows(zipper, ["order_id", "end_time"], closed);
    }));

  test(`${locale}: Ask follows a dragged day and a clicked order`, () =>
    visit({ locale }, async (page) => {
      const slice = page.locator("#ask .slice");
      const days = page.locator("#ask .axis .day");
      await page.locator(".tracks").scrollIntoViewIfNeeded();
      await days.nth(1).hover();
      await page.mouse.down();
      await days.nth(2).hover();
      await eventually(() => slice.locator("tbody tr").count(), 7);
      await days.nth(0).hover();
      await page.mouse.up();
      await shows(slice, ["order_id", "order_status"], ["30001 0", "30002 0", "30003 1"]);
      await says(slice.locator(".code"), /start_time <= '2026-03-01'\s+and end_time >= '2026-03-01'/);
      assert.equal(await page.locator("#ask .bar.lit").count(), 3);

      await page.locator("#ask").getByRole("button", { name: "30004" }).click();
      await shows(page.locator("#ask .history"), VERSION, TUTORIAL_RESULT.slice(5, 7));
      await assertAccessible(page, "#ask");
    }));

  test(`${locale}: Break it marks what the classic SQL leaves`, () =>
    visit({ locale }, async (page) => {
      const [classic, lalian] = [page.locator("#break .classic"), page.locator("#break .lalian")];
      const choose = (mishap) => page.locator("#break").getByRole("radio").nth(mishap).check();
      const marksOf = async (order) =>
        (await rowsOf(classic, "order_id", "mark"))
          .filter((row) => row.startsWith(`${order} `))
          .map((row) => row.slice(6));

      await eventually(() => marksOf("30005"), [words.reversed]);
      const afterTwoDays = await rowsOf(lalian, ...VERSION);
      assert.equal(afterTwoDays.length, 6);

      await choose(1);
      await shows(lalian, VERSION, TUTORIAL_RESULT);
      await eventually(() => marksOf("30004"), [words.wrong, words.reversed]);

      await choose(2);
      await shows(lalian, VERSION, TUTORIAL_RESULT);
      await eventually(() => marksOf("30004"), [words.wrong]);
      assert.ok((await rowsOf(classic, ...VERSION)).includes("30004 1 2026-03-02 2026-03-02"));

      await choose(3);
      await eventually(() => marksOf("30005"), [words.wrong]);
      await shows(lalian, VERSION, TUTORIAL_RESULT.with(7, "30005 1 2026-03-02 2026-03-03"));

      await choose(4);
      await shows(lalian, VERSION, afterTwoDays);
      await eventually(() => marksOf("30004"), [words.overlap, words.overlap, words.reversed]);
      await assertAccessible(page, "#break");

      await page.locator("#break").getByRole("button", { name: words.undo }).click();
      await shows(classic, ["mark", ...VERSION], TUTORIAL_RESULT);
    }));

  test(`${locale}: Your data follows an edit, and keeps it through a mistake`, () =>
    visit({ locale }, async (page) => {
      const result = page.locator(".result");
      await shows(result, VERSION, TUTORIAL_RESULT);
      await page.getByLabel(words.statusCell).fill("9");
      await page.getByLabel(words.keyCell).fill("");
      const refusal = page.locator(".load").getByRole("alert");
      await says(refusal, words.emptyKey);
      await says(refusal, /2026-03-03.* 5.*order_id/);
      await assertAccessible(page, "#own");

      await page.getByLabel(words.keyCell).fill("30008");
      await shows(result, VERSION, TUTORIAL_RESULT.with(9, "30008 9 2026-03-03 9999-12-31"));
    }));
}

test("Break it judges both tables by MySQL's, and offers only what can follow", () =>
  visit({}, async (page) => {
    const button = (name) => page.locator("#break").getByRole("button", { name });
    const verdicts = (kind) => async () =>
      (await page.locator(`#break .${kind} .slices dd`).allTextContents()).map((text) => text.replace(/ [✓✕]/, ""));
    const isOff = async (name) => (await button(name).getAttribute("aria-disabled")) === "true";

    await eventually(verdicts("classic"), ["3 right", "5 right", "not run", "not run", "9 wrong"]);
    await eventually(verdicts("lalian"), ["3 right", "5 right", "not run", "not run", "6 right"]);
    assert.ok((await isOff("Delete 30005")) && (await isOff("Roll back")));

    for (const name of ["Undo", "Undo", "Run 03-03"]) await button(name).click();
    for (const kind of ["classic", "lalian"]) {
      await eventually(verdicts(kind), ["3 right", "3 wrong", "6 wrong", "not run", "7 wrong"]);
    }
    assert.ok((await isOff("Delete 30005")) && (await isOff("Roll back")));

    for (const name of ["Run 03-02", "Delete 30005"]) await button(name).click();
    await eventually(verdicts("lalian"), ["3 right", "5 right", "7 right", "6 right", "10 right"]);
  }));
