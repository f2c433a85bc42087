// Starts a stock Chromium or Firefox that stays off the network, and looks at what it paints.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

/** @type {typeof import("../../../.tools/node_modules/puppeteer-core")} */
const puppeteer = createRequire(new URL("../../../.tools/", import.meta.url))("puppeteer-core");

/** @import { Page } from "../../../.tools/node_modules/puppeteer-core" */

const firefoxPreferences = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "dom.push.connection.enabled": false,
  "services.settings.server": "data:,",
  "media.gmp-manager.updateEnabled": false,
  "dom.events.testing.asyncClipboard": true, // lets a test read what was copied
};

/** @param {string} executablePath */
export async function launch(executablePath) {
  const patience = { executablePath, timeout: 300_000, protocolTimeout: 300_000 };
  if (executablePath.includes("firefox")) {
    return puppeteer.launch({ ...patience, browser: "firefox", extraPrefsFirefox: firefoxPreferences });
  }
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu", "--disable-quic", "--disable-component-update"];
  if (process.getuid?.() === 0) args.push("--no-sandbox");
  return puppeteer.launch({ ...patience, args });
}

/** Waits until the page has not moved for some frames. @param {Page} page */
export const settled = (page) =>
  page.evaluate(async () => {
    let last = "";
    for (let still = 0; still < 4; ) {
      await new Promise(requestAnimationFrame);
      const now = `${scrollY} ${document.documentElement.scrollHeight}`;
      still = now === last ? still + 1 : 0;
      last = now;
    }
  });

/**
 * Insists that the first text of an element, or the current match, is painted in the view. The browser must
 * find it under a point of its box, so nothing covers or clips it. And a screenshot of that box must have ink.
 * @param {Page} page @param {string} selector or "match"
 */
export async function assertPainted(page, selector) {
  await settled(page);
  const found = await page.evaluate((wanted) => {
    const firstText = () => {
      const nodes = document.createTreeWalker(document.querySelector(wanted) ?? new Text(), NodeFilter.SHOW_TEXT);
      while (nodes.nextNode()) {
        const range = new Range();
        range.selectNodeContents(nodes.currentNode);
        const ink = range.toString().search(/\S/);
        if (ink < 0 || !range.getClientRects().length) continue;
        range.setStart(nodes.currentNode, ink);
        return range;
      }
    };
    const range = wanted === "match" ? /** @type {Range[]} */ ([...(CSS.highlights.get("current") ?? [])])[0] : firstText();
    const box = [...(range?.getClientRects() ?? [])].find((each) => each.width > 0);
    if (!range || !box) return { problem: "has no box" };
    if (box.top < 0 || box.bottom > innerHeight) return { problem: `is off screen, at ${box.top}` };
    const width = Math.min(box.width, 60);
    const hit = document.elementFromPoint(box.left + Math.min(width / 2, 3), box.top + box.height / 2);
    if (!hit?.contains(range.startContainer) || hit.matches("html, body, main, section")) return { problem: `is under ${hit?.outerHTML.slice(0, 80)}` };
    return { clip: { x: box.left + scrollX, y: box.top + scrollY, width, height: box.height }, scrollY };
  }, selector);
  assert.ok(found.clip, `${selector} ${found.problem}`);
  const picture = await page.screenshot({ encoding: "base64", captureBeyondViewport: false });
  const colours = await page.evaluate(
    async (png, clip, scrolled) => {
      const image = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (c) => c.charCodeAt(0))]));
      const canvas = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(clip.width, clip.height).getContext("2d"));
      canvas.drawImage(image, -Math.round(clip.x), -Math.round(clip.y - scrolled));
      const pixels = new Uint32Array(canvas.getImageData(0, 0, clip.width, clip.height).data.buffer);
      return { count: new Set(pixels).size, highlighted: pixels.includes(0xff2eb0ff) };
    },
    picture, found.clip, found.scrollY,
  );
  assert.ok(colours.count > 3, `${selector} is blank`);
  assert.ok(selector !== "match" || colours.highlighted, "the match is not highlighted");
}
