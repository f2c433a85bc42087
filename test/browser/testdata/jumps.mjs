// Usage: node jumps.mjs BROWSER PAGES. The folder PAGES holds ledger.html, boxes.html and long-*.html.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { assertPainted, launch, settled } from "./browser.mjs";

/** @import { KeyInput, Page } from "../../../.tools/node_modules/puppeteer-core" */

const [executablePath, pages] = process.argv.slice(2);
const browser = await launch(executablePath);
after(() => browser.close());

const desktop = { width: 1280, height: 800 };
const phone = { width: 360, height: 700 };

/** @param {string} name @param {string} file @param {typeof desktop} size @param {(page: Page) => Promise<unknown>} use */
function visit(name, file, size, use) {
  test(`${file}: ${name}`, async () => {
    const page = await browser.newPage();
    /** @type {unknown[]} */
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    page.setDefaultTimeout(120_000);
    try {
      await page.setViewport(size);
      await page.goto(pathToFileURL(`${pages}/${file}`).href);
      await use(page);
      assert.deepEqual(errors, []);
    } finally {
      await page.close();
    }
  });
}

/** @param {Page} page @param {string} selector */
const targets = (page, selector) => page.$$eval(selector, (links) => links.map((link) => link.getAttribute("href") ?? ""));
/** @param {Page} page */
const marked = async (page) => (await targets(page, "#outline [aria-current]"))[0];
/** @param {Page} page */
const focused = (page) => page.evaluate(() => `#${document.activeElement?.id}`);
/** @param {Page} page @param {string} selector */
const topOf = (page, selector) => page.$eval(selector, (element) => Math.round(element.getBoundingClientRect().top));
/** @param {Page} page @param {string} selector */
const shows = (page, selector) => page.$eval(selector, (element) => element.checkVisibility());

/** Clicks the first link that a selector finds, and checks its target. @param {Page} page @param {string} selector */
async function follow(page, selector) {
  const [target] = await targets(page, selector);
  await page.$eval(selector, (link) => {
    // Without a reader's input, the page would still hold the last jump's target in place.
    link.dispatchEvent(new WheelEvent("wheel", { bubbles: true }));
    link.scrollIntoView({ block: "nearest" });
  });
  await settled(page);
  await page.click(selector);
  await assertPainted(page, target);
  return target;
}

/** @param {Page} page @param {KeyInput} key @param {string} target */
async function press(page, key, target) {
  await page.keyboard.press(key);
  await assertPainted(page, target);
}

/** @param {Page} page @param {string} text */
async function search(page, text) {
  await page.keyboard.press("/");
  await page.keyboard.type(text);
  await page.waitForFunction((wanted) => [...(CSS.highlights.get("current") ?? [])].join().toLowerCase() === wanted, {}, text);
  await page.keyboard.press("Escape");
  await assertPainted(page, "match");
}

/** @param {Page} page */
async function goBack(page) {
  await page.evaluate(() => new Promise((resolve) => {
    addEventListener("popstate", resolve, { once: true });
    history.back();
  }).then(() => {}));
  await settled(page);
}

for (const file of readdirSync(pages).filter((name) => name.startsWith("long-"))) {
  const word = file === "long-generated.html" ? "needle" : "previous";

  visit("the first screen, and every kind of jump", file, desktop, async (page) => {
    for (const part of ["#outcome b", "#outcome a", ".totals", ".file .counts"]) await assertPainted(page, part);
    await follow(page, "#outcome a");
    await press(page, "Home", "h1");
    await page.click(".file > summary");
    await assertPainted(page, ".file .diff code");
    await follow(page, ".file .edits a:last-child");
    await goBack(page);
    await assertPainted(page, ".file .edits");
    await follow(page, ".charts a:nth-of-type(40)");

    const stops = await targets(page, "#outline a");
    for (const stop of [stops[stops.length >> 1], stops.at(-1), stops[3]]) {
      await follow(page, `#outline a[href="${stop}"]`);
      assert.equal(await marked(page), stop);
    }
    await press(page, "j", stops[4]);
    await press(page, "End", "footer");
    assert.ok(await page.evaluate(() => document.documentElement.scrollHeight - scrollY - innerHeight < 2));
    await press(page, "k", stops[stops.length - 1]);
    await press(page, "k", stops[stops.length - 2]);
    if (await page.$(".summary .note a")) await follow(page, ".summary .note + .note a");

    await search(page, word);
    for (let i = 0; i < 4; i++) await press(page, "n", "match");
    for (let i = 0; i < 6; i++) await page.keyboard.press("N");
    await assertPainted(page, "match");
  });

  visit("a link lands, and a reload keeps the place", file, desktop, async (page) => {
    const stops = await targets(page, "#outline a");
    const stop = stops[(stops.length * 2) / 3 | 0];
    const address = page.url();
    await page.goto("about:blank");
    await page.goto(address + stop);
    await assertPainted(page, stop);
    await page.keyboard.press("e");
    await assertPainted(page, stop);
    await page.mouse.move(800, 400);
    const before = await topOf(page, stop);
    await page.mouse.wheel({ deltaY: -300 });
    await page.waitForFunction((id, top) => (document.querySelector(id)?.getBoundingClientRect().top ?? 0) > top + 100, {}, stop, before);
    await settled(page);
    const top = await topOf(page, stop);
    await page.reload();
    await assertPainted(page, stop);
    assert.ok(Math.abs((await topOf(page, stop)) - top) <= 2);
  });

  visit("on a phone, jumps land and the outline opens at the current place", file, phone, async (page) => {
    await follow(page, "#controls a:nth-of-type(2)");
    await search(page, word);
    await press(page, "N", "match");
    await press(page, "End", "footer");
    await page.click("#outline summary");
    await assertPainted(page, "#outline [aria-current] span");
    await follow(page, "#outline li:nth-last-child(4) a");
  });
}

visit("j and k reach and mark every stop of a short page", "ledger.html", { width: 1280, height: 3000 }, async (page) => {
  const stops = await targets(page, "#outline ol:not(.off) a");
  const steps = [...stops.map((stop) => ["j", stop]), ...stops.toReversed().slice(1).map((stop) => ["k", stop])];
  for (const [key, stop] of steps) {
    await page.keyboard.press(/** @type {KeyInput} */ (key));
    await settled(page);
    assert.deepEqual([await focused(page), await marked(page)], [stop, stop]);
    assert.equal(await page.$eval(stop, (element) => getComputedStyle(element).outlineStyle), "solid");
  }
});

visit("an abandoned branch says so, and Back leaves it", "ledger.html", desktop, async (page) => {
  const ways = [
    () => follow(page, "#outline .off a"),
    () => press(page, "[", ".segment[data-abandoned] .fork b"),
    () => search(page, "whole cents are the safer"),
  ];
  for (const enter of ways) {
    await enter();
    await assertPainted(page, "#astray");
    await goBack(page);
    assert.deepEqual([await shows(page, "#astray"), await shows(page, "#e-e14"), await shows(page, "#e-e15")], [false, false, true]);
  }
  await follow(page, "#outline .off a");
  await page.reload();
  await assertPainted(page, "#e-e13");
  await follow(page, "#astray a");
  assert.ok(await shows(page, "#e-e15"));
});

for (const size of [desktop, phone]) {
  visit(`matches in boxes that scroll are shown, ${size.width} wide`, "boxes.html", size, async (page) => {
    await search(page, "needle");
    assert.equal(await page.$eval("#count", (count) => count.textContent), "1/5");
    for (let i = 0; i < 4; i++) await press(page, "n", "match");
  });
}

visit("Copy gives exact bytes, by keyboard", "boxes.html", desktop, async (page) => {
  if (!executablePath.includes("firefox")) {
    const session = await browser.target().createCDPSession();
    await session.send("Browser.grantPermissions", { permissions: ["clipboardReadWrite", "clipboardSanitizedWrite"] });
  }
  const wanted = {
    "#e-command > summary": " printf '%41\t<&>' ",
    "#e-edit .diff": "--- a.bat\n+++ a.bat\n@@ -1 +1 @@\n-old\r\n+new\r\n",
    "#e-write .listing": "one\r\ntwo",
    "#e-code pre": `${"wide ".repeat(100)}needle\n`,
  };
  for (const [box, text] of Object.entries(wanted)) {
    await page.focus(`${box} > .copy`);
    await page.keyboard.press("Enter");
    await page.waitForFunction(() => document.activeElement?.textContent === "Copied");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), text);
    assert.ok(await page.$eval(box, (element) => element.closest("details")?.open ?? true));
  }
});

visit("a phone has every control, and Copy is legible", "ledger.html", phone, async (page) => {
  for (const control of ["#expand", "#tools", "#theme", "#controls a", "#outline summary"]) await assertPainted(page, control);
  await page.$eval("#e-e8", (card) => card.scrollIntoView());
  await assertPainted(page, "#e-e8 .copy");
  const box = await (await page.$("#e-e8 .copy"))?.boundingBox();
  assert.ok(box && box.width > box.height && box.x + box.width <= phone.width);
});
