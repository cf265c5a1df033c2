// The page by keyboard, on a phone, in the dark, and without motion.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, eventually, says, visit } from "./support.js";

const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

for (const [name, settings] of Object.entries({
  "light desktop in English": { colorScheme: "light" },
  "dark desktop in Chinese": { colorScheme: "dark", locale: "zh-CN" },
  "dark phone in English": { colorScheme: "dark", ...PHONE },
  "light phone in Chinese": { colorScheme: "light", locale: "zh-CN", ...PHONE },
})) {
  test(`${name}: no serious axe finding, and no sideways scrolling`, () =>
    visit(settings, async (page) => {
      for (let steps = 0; steps < 7; steps++) await page.locator(".stepper .next").click();
      for (const summary of await page.locator("summary").all()) await summary.click();
      await page.evaluate(() => scrollTo(0, 0));
      await assertAccessible(page);
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= page.viewportSize().width);
    }));
}

test("the keyboard alone works every part", () =>
  visit({}, async (page) => {
    const { keyboard } = page;
    async function tabTo(locator) {
      for (let presses = 0; presses < 100; presses++) {
        await keyboard.press("Tab");
        if (await locator.evaluate((element) => element === document.activeElement)) return;
      }
      assert.fail(`Tab does not reach ${locator}`);
    }

    await tabTo(page.getByLabel("Days of history"));
    await keyboard.press("ArrowRight");
    await says(page.locator(".copies .stored"), /7\.3 trillion/);

    await tabTo(page.getByRole("button", { name: "Next", exact: true }));
    for (const key of ["Enter", "ArrowRight", "PageDown", "ArrowLeft"]) await keyboard.press(key);
    await says(page.locator("[aria-current=step]"), /Close/);

    await tabTo(page.getByRole("slider", { name: "As of" }));
    await keyboard.press("ArrowRight");
    await says(page.locator(".slice h3"), /3 March/);
    await tabTo(page.getByRole("button", { name: "History of order 30002" }));
    await keyboard.press("Space");
    await says(page.locator(".history h3"), /30002/);

    await tabTo(page.getByRole("radio", { name: "A day runs twice" }));
    await keyboard.press("ArrowRight");
    await says(page.locator("#break .narration"), /arrives after/);

    await tabTo(page.getByLabel("user_id, row 1"));
    await keyboard.press("ArrowDown");
    await keyboard.press("ControlOrMeta+A");
    await keyboard.type("typed");
    await says(page.locator(".result"), /30004\s.*typed/);
  }));

test("the language and the theme can be switched, and outlive a reload", () =>
  visit({ colorScheme: "light" }, async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await page.getByRole("button", { name: "Dark theme" }).click();
    await eventually(background, "rgb(17, 20, 27)");
    await page.getByRole("button", { name: "中文" }).click();
    await page.reload();
    await says(page.locator("h1"), /记住每一天/);
    assert.equal(await background(), "rgb(17, 20, 27)");
    assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
  }));

test("nothing moves when motion is to be reduced", () =>
  visit({ reducedMotion: "no-preference" }, async (page) => {
    const moving = () =>
      page.locator("body *").evaluateAll((elements) => {
        const styles = elements.map((element) => getComputedStyle(element));
        return styles.filter((style) => style.animationName !== "none" || style.transitionDuration !== "0s").length;
      });
    assert.ok((await moving()) > 0);
    await page.emulateMedia({ reducedMotion: "reduce" });
    assert.equal(await moving(), 0);
  }));
