// A refusal's ways out, in the page's language and by its own controls.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, chooseFiles, eventually, says, shows, visit } from "./support.js";

const WORDS = {
  "en-GB": {
    lang: "en",
    orderBy:
      "To let a column such as the update time decide, tick it in “Among a key's rows, the greatest wins”, under “More options”.",
    dropNullKeys: "To merge without such rows, tick “Drop rows whose key is NULL”, under “More about this load”.",
    interval: "Give the table's own columns other names in “Start column” and “End column”, under “More options”.",
    key: "Tick the columns that identify a row in “Key”, under “The table's key and conventions”.",
    date: "Check “Day”, under “Loads, in the order they run”.",
    append: /^If this is a second batch for the day, tick “Join the day's earlier load.*”, under “More about/,
    allowMassDelete: /^If the load is whole .* tick “Allow it to delete most keys”, under “More about/,
  },
  "zh-CN": {
    lang: "zh-CN",
    orderBy: "要按更新时间之类的字段取舍，请在「更多选项」下的「同一主键有多行时，取这些字段最大的」中勾选该字段。",
    dropNullKeys: "要跳过这些行继续合并，请勾选「这一天的更多选项」下的「丢弃主键为 NULL 的行」。",
    interval: "在「更多选项」下的「开始日期的字段名」、「结束日期的字段名」中，给拉链表自己的字段换个名字。",
    key: "在「主键与约定」下的「主键」中，勾选能唯一确定一行的字段。",
    date: "请检查「每天的数据（按执行顺序）」下的「日期」。",
    append: /^如果这是当天的第二批数据，请勾选「这一天的更多选项」下的「追加到/,
    allowMassDelete: /^如果数据是完整的.*「这一天的更多选项」下的「允许删除大部分主键」/,
  },
};

const refusal = (page) => page.locator(".load").getByRole("alert");

/** Each way out, after the language that a screen reader would speak it in. */
const offers = (page, expected) =>
  eventually(
    () =>
      refusal(page)
        .getByRole("listitem")
        .evaluateAll((items) => items.map((item) => [item.closest("[lang]").lang, item.textContent])),
    expected,
  );

/** Opens the section that a sentence names, and gives the control that it names there. */
async function follow(page, sentence, role) {
  const quoted = Array.from(sentence.matchAll(/[“「](.+?)[”」]/g), ([, words]) => words);
  const [label, heading] = sentence.includes("“") ? quoted : quoted.toReversed();
  const summary = page.getByText(heading, { exact: true });
  await summary.click();
  return page.locator("details", { has: summary }).getByRole(role, { name: label });
}

for (const [locale, { lang, ...words }] of Object.entries(WORDS)) {
  test(`${locale}: duplicate keys point at the order-by field, which settles them`, () =>
    visit({ locale }, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\ntea,32\n" });
      await offers(page, [
        ["en", "keep one"],
        [lang, words.orderBy],
      ]);
      await says(refusal(page).locator("p [lang=en]"), /^the load has rows for .*tea.* that differ in price$/);
      await assertAccessible(page, "#own");

      await (await follow(page, words.orderBy, "group")).getByLabel("price").check();
      await shows(page.locator(".result"), ["sku", "price"], ["tea 32"]);
    }));

  test(`${locale}: an empty key points at the load's own checkbox`, () =>
    visit({ locale }, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\n,32\n" });
      await offers(page, [
        ["en", "mend the row"],
        [lang, words.dropNullKeys],
      ]);
      await (await follow(page, words.dropNullKeys, "checkbox")).check();
      await shows(page.locator(".result"), ["sku", "price"], ["tea 30"]);
    }));

  test(`${locale}: a hint may name two fields, the day or the key`, () =>
    visit({ locale }, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": "sku,end_time\ntea,noon\n" });
      await offers(page, [
        ["en", "rename it"],
        [lang, words.interval],
      ]);
      await page.locator(".options summary").click();
      await page.getByLabel("--end-column").fill("until");
      await page.getByLabel("--date").fill("9999-12-31");
      await offers(page, [[lang, words.date]]);
      await page.getByLabel("--date").fill("2026-05-01");
      await page.getByRole("group", { name: "--key" }).getByLabel("sku").uncheck();
      await offers(page, [[lang, words.key]]);
    }));

  test(`${locale}: a second load for a day points at both of its ways out`, () =>
    visit({ locale }, async (page) => {
      const hundredKeys = Array.from({ length: 100 }, (_, id) => `${id},old\n`).join("");
      await chooseFiles(page, { "a-2026-05-01.csv": `id,v\n${hundredKeys}`, "b-2026-05-01.csv": "id,v\n100,new\n" });
      await says(refusal(page).getByRole("listitem").first(), words.append);
      await says(refusal(page).getByRole("listitem").last(), words.allowMassDelete);
    }));
}

test("a hint that names an option which the page lacks is left out", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\n", "2026-05-02.csv": "sku,price\ntea,32,x\n" });
    await offers(page, [["en", "mend the line"]]);
    assert.doesNotMatch(await refusal(page).innerText(), /delimiter/);

    await chooseFiles(page, { "2026-05-03.csv": "name,price\ntea,30\n" });
    await says(refusal(page), /lacks the key column sku$/);
    assert.equal(await refusal(page).locator("ul").count(), 0);
  }));

test("the ways out follow a change of language, and a key that looks like markup stays text", () =>
  visit({}, async (page) => {
    const key = "`orderBy` **<i>{key}</i>**";
    await chooseFiles(page, { "2026-05-01.csv": `sku,price\n${key},30\n${key},32\n` });
    await says(refusal(page), /under “More options”/);
    await page.getByRole("button", { name: "中文" }).click();
    await says(refusal(page), /「更多选项」/);
    assert.ok((await refusal(page).innerText()).includes(key));
    assert.equal(await refusal(page).locator("code, i, p strong").count(), 0);
  }));
