// A refusal's ways out, in the page's language and by its own controls.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { assertAccessible, chooseFiles, eventually, says, shows, visit } from "./support.js";

const WORDS = {
  "en-GB": {
    lang: "en",
    plain: ["keep one", "correct the row", "rename it"],
    differing: /^the load has rows for sku="tea" that differ in price$/,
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
    plain: ["只保留一个", "改正这一行", "给它改名"],
    differing: /^sku="tea" 有多行，而且 price 不一样$/,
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
        [lang, words.plain[0]],
        [lang, words.orderBy],
      ]);
      await says(refusal(page).locator("p"), words.differing);
      await assertAccessible(page, "#own");

      await (await follow(page, words.orderBy, "group")).getByLabel("price").check();
      await shows(page.locator(".result"), ["sku", "price"], ["tea 32"]);
    }));

  test(`${locale}: an empty key points at the load's own checkbox`, () =>
    visit({ locale }, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\n,32\n" });
      await offers(page, [
        [lang, words.plain[1]],
        [lang, words.dropNullKeys],
      ]);
      await (await follow(page, words.dropNullKeys, "checkbox")).check();
      await shows(page.locator(".result"), ["sku", "price"], ["tea 30"]);
    }));

  test(`${locale}: a hint may name two fields, the day or the key`, () =>
    visit({ locale }, async (page) => {
      await chooseFiles(page, { "2026-05-01.csv": "sku,end_time\ntea,noon\n" });
      await offers(page, [
        [lang, words.plain[2]],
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

test("a refusal names the file, and no option that the page lacks", () =>
  visit({}, async (page) => {
    await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\n", "五月二日.csv": "sku,price\ntea,32,x\n" });
    await offers(page, [
      ["en", "correct the line"],
      ["en", "Check “Separator”, beside the file's name."],
    ]);
    await says(refusal(page).locator("p"), /^五月二日\.csv, line 2: /);

    await page.getByRole("button", { name: "Restore the example" }).click();
    await page.getByLabel("Name of column 1").fill("id");
    await says(refusal(page), /\n2026-03-03 lacks the key column order_id$/);
  }));

test("the Chinese page words each mistake's cause and remedy in Chinese", () =>
  visit({ locale: "zh-CN" }, async (page) => {
    const notice = page.locator(".load .notice");
    async function isChinese(pattern) {
      await says(notice, pattern);
      assert.doesNotMatch(await notice.innerText(), /[a-z]{2,} [a-z]{2,}|--|`/);
    }
    await chooseFiles(page, { "2026-05-01.csv": "sku,price\ntea,30\n", "2026-05-02.csv": "sku,price\n茶,1,x\n" });
    await isChinese(/2026-05-02\.csv 第 2 行：按 "," 分隔，这一行有 3 个字段/);
    const text = page.getByRole("textbox", { name: "CSV 文本" });
    for (const [csv, pattern] of [
      ['sku,price\n"a,1', /引号没有闭合/],
      ['sku,price\n"a"b,1', /引号后面还有文字/],
      ["sku,price\nsku,price", /与表头相同/],
      ["sku,price,price\na,1,2", /都叫/],
      ["sku,,price\na,1,2", /没有字段名/],
      ["price\n1", /缺少主键字段/],
      ["sku\na", /缺少 2026-05-01 的数据里有的字段/],
      ["价目\nsku,price\na,1", /已跳过/],
      ["sku,price,__index_level_0__\na,1,0", /行号/],
    ]) {
      await text.fill(csv);
      await isChinese(pattern);
    }
    await text.fill("sku,price\na,1");
    await page.getByLabel("--date").fill("2026-02-30");
    await isChinese(/没有这一天/);
    await page.getByLabel("--date").fill("2026-05-01");
    await isChinese(/如果这是第二批，请勾选「/);
    await page.getByLabel("--date").fill("2026-05-02");
    await page.getByLabel("这些行是").selectOption("snapshot");
    await isChinese(/快照少了其中 1 个/);
    await page.getByLabel("--changed-at").selectOption("price");
    await isChinese(/第 2 行的 price："1" 不是日期或时间：请写成/);
  }));

test("each translated message is one that the core has", () => {
  const root = new URL("../../", import.meta.url);
  const read = (path) => readFileSync(new URL(path, root), "utf8");
  const source = ["core/src/", "wasm/src/"]
    .flatMap((folder) => readdirSync(new URL(folder, root), { recursive: true }).map((name) => folder + name))
    .filter((path) => path.endsWith(".rs"))
    .map(read)
    .join()
    .replace(/\\\n\s*/g, "");
  // The core puts some messages together from pieces, so the words between blanks and joints are looked for.
  const joints =
    /\{\*?\w+\}|; |, or | the header has |keys (?=that|of the load)|the load (?:lacks|of)| a (?:delta|snapshot)|"/;
  const pieces = Object.keys(JSON.parse(read("web/src/text/core-zh.json"))).flatMap((english) => english.split(joints));
  assert.deepEqual(
    pieces.filter((piece) => !source.includes(piece.trim())),
    [],
  );
});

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
