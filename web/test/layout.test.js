// What is on the screen at each size, and what a finger does to it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseFiles, eventually, says, visit } from "./support.js";

const phone = (width, more) => ({ viewport: { width, height: 720 }, isMobile: true, hasTouch: true, ...more });
const box = (locator) => locator.evaluate((element) => element.getBoundingClientRect().toJSON());
const scrollTo = (locator, block) => locator.evaluate((element, block) => element.scrollIntoView({ block }), block);

async function swipe(page, from, [across, down]) {
  const { x, y, width, height } = await box(from);
  const device = await page.context().newCDPSession(page);
  const at = (share) => [{ x: x + width / 2 + across * share, y: y + height / 2 + down * share }];
  await device.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: at(0) });
  for (let step = 1; step <= 10; step++) {
    await device.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: at(step / 10) });
  }
  await device.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

test("over the chart, a tap picks, a sideways drag moves the day, and a swipe up only scrolls", () =>
  visit(phone(390), async (page) => {
    const answers = () => page.locator("#ask :is(.slice, .history) h3").allInnerTexts();
    const bar = (order) => page.locator(`[data-order="${order}"] .bar`).first();
    await scrollTo(page.locator(".tracks"), "center");
    await bar(30002).tap();
    await eventually(answers, ["The table as of 1 March", "History of order 30002"]);

    await swipe(page, bar(30002), [(await box(page.locator(".axis .day").first())).width * 2, 5]);
    await eventually(answers, ["The table as of 3 March", "History of order 30002"]);

    const before = await page.evaluate(() => scrollY);
    await swipe(page, bar(30004), [3, -200]);
    await eventually(() => page.evaluate((before) => scrollY > before + 100, before), true);
    assert.deepEqual(await answers(), ["The table as of 3 March", "History of order 30002"]);
  }));

for (const locale of ["en-GB", "zh-CN"]) {
  test(`${locale}: on a phone, each step's words and the zipper table are on the screen together`, () =>
    visit(phone(390, { locale }), async (page) => {
      await scrollTo(page.locator("#how .guide"), "start");
      for (let step = 1; step < 12; step++) {
        await page.locator(".stepper .next").tap();
        if (step % 4 === 0) continue;
        const [words, table] = [await box(page.locator("#how .narration")), await box(page.locator("#how .zipper"))];
        assert.ok(words.top >= 0 && words.bottom <= table.top && table.bottom <= 720, `step ${step}`);
      }
    }));

  test(`${locale}: at 375 and 320 px, no table of the lesson cuts off its end_time`, () =>
    visit(phone(375, { locale }), async (page) => {
      for (let step = 1; step < 12; step++) await page.locator(".stepper .next").tap();
      await page.locator("#break").getByRole("radio").last().check();
      await says(page.locator("#break .classic"), /30007/);
      for (const width of [375, 320]) {
        await page.setViewportSize({ width, height: 720 });
        const cut = await page
          .locator(":is(.hero, #how, #ask, #break) .scroller:has(.interval)")
          .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.ariaLabel));
        assert.deepEqual(cut, []);
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      }
    }));
}

for (const [name, settings] of Object.entries({ phone: phone(390), desktop: {} })) {
  test(`${name}: an address opens at its part, and showing every column keeps the reader's place`, () =>
    visit({ ...settings, path: "?lang=en#own" }, async (page) => {
      await page.locator("#break .lalian").waitFor();
      const gap = async () => (await box(page.locator("#own"))).top - (await box(page.locator(".masthead"))).bottom;
      await eventually(async () => Math.abs(await gap()) < 8, true);

      const checkbox = page.getByLabel("Show every column");
      await scrollTo(checkbox, "center");
      const before = await box(checkbox);
      await checkbox.check();
      await says(page.locator("#how .source"), /order_money/);
      assert.equal(Math.round((await box(checkbox)).top), Math.round(before.top));
    }));
}

test("zoom makes the type larger on a large screen", () =>
  visit({ viewport: { width: 2560, height: 1440 } }, async (page) => {
    // Zoom shows fewer of the page's pixels, each larger.
    async function onScreen(zoom) {
      await page.setViewportSize({ width: Math.round(2560 / zoom), height: Math.round(1440 / zoom) });
      return zoom * (await page.evaluate(() => parseFloat(getComputedStyle(document.body).fontSize)));
    }
    assert.equal(await onScreen(1.5), 1.5 * (await onScreen(1)));
  }));

test("long names do not overlap in the key picker", () =>
  visit({}, async (page) => {
    const names = Array.from({ length: 14 }, (_, number) => `customer_shipping_address_postal_code_number_${number}`);
    await chooseFiles(page, { "2026-05-01.csv": `${names.join()}\n${names.map(() => "x").join()}\n` });
    const labels = page.getByRole("group", { name: "--key" }).locator(".checkbox span");
    await eventually(() => labels.count(), 14);
    const boxes = await labels.evaluateAll((all) => all.map((label) => label.getBoundingClientRect().toJSON()));
    const isApart = (one, next) => next.top >= one.bottom || next.left >= one.right;
    assert.ok(boxes.every((one, position) => boxes.slice(position + 1).every((next) => isApart(one, next))));
  }));
