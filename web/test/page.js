import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** see waits for some text, or a match of it, to be on the screen. */
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** visit opens a section from the menu, also one that is behind More. */
export async function visit(page, name) {
  const menu = page.getByRole("navigation", { name: "Sections" });
  if ((await button(menu, "More").getAttribute("aria-expanded")) === "false") await button(menu, "More").click();
  await menu.getByRole("link", { name }).click();
}

export async function say(page, message) {
  await page.getByLabel("Message", { exact: true }).fill(message);
  await button(page, "Send").click();
}

/** violations lists what axe finds serious or critical. */
async function violations(page) {
  await page.evaluate(readFileSync(new URL("../node_modules/axe-core/axe.min.js", import.meta.url), "utf8"));
  const found = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  expect(found.passes.length).toBeGreaterThan(5);
  return found.violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}

/** pixels counts those of an element's screenshot that are near each of some hues, in degrees. */
export async function pixels(locator, ...hues) {
  const png = [...(await locator.screenshot())];
  return locator.page().evaluate(
    async ([png, hues]) => {
      const image = await createImageBitmap(new Blob([new Uint8Array(png)]));
      const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
      canvas.drawImage(image, 0, 0);
      const { data } = canvas.getImageData(0, 0, image.width, image.height);
      const counts = hues.map(() => 0);
      for (let i = 0; i < data.length; i += 4) {
        const [r, g, b] = data.subarray(i, i + 3);
        if (Math.max(r, g, b) - Math.min(r, g, b) < 50) continue;
        const hue = ((Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b) * 180) / Math.PI + 360) % 360;
        hues.forEach((wanted, at) => (counts[at] += Math.abs(hue - wanted) < 12 ? 1 : 0));
      }
      return counts;
    },
    [png, hues],
  );
}

/** inspect holds a page against axe in both themes. With SCREENSHOTS set to a folder, it also saves it there. */
export async function inspect(page, name) {
  await page.locator(".loading:not(.card .loading), [aria-busy=true]").first().waitFor({ state: "detached" });
  for (const theme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme: theme });
    await page.locator(`html[data-theme=${theme}]`).waitFor();
    expect.soft(await violations(page), `${name}, ${theme}`).toEqual([]);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${theme}.png`) });
  }
  const spills = await page.evaluate(() => [...document.querySelectorAll("html, main")].some((e) => e.scrollWidth > e.clientWidth));
  expect.soft(spills, `${name} is wider than the screen`).toBe(false);
}

/** inspectWithPhone is inspect, and also holds the page to a phone's width. */
export async function inspectWithPhone(page, name) {
  await inspect(page, name);
  const desk = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 844 });
  const spilling = () => [...document.querySelectorAll("html, main, .detail")].filter((e) => e.scrollWidth > e.clientWidth).length;
  await expect.poll(() => page.evaluate(spilling), { message: `${name} is wider than a phone` }).toBe(0);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-phone.png`) });
  await page.setViewportSize(desk);
}

/** recordDrawing has each plot's canvas keep what it last drew: its texts, and its dots and lines with their colours. */
export function recordDrawing(page) {
  return page.addInitScript(() => {
    const after = (on, name, note) => {
      const real = on.prototype[name];
      on.prototype[name] = function (...args) {
        note(this, ...args);
        return real.apply(this, args);
      };
    };
    after(Path2D, "arc", (path, x, y) => (path.dots ??= []).push([x, y]));
    after(Path2D, "lineTo", (path, x, y) => (path.corners ??= []).push([x, y]));
    after(CanvasRenderingContext2D, "clearRect", ({ canvas }) => (canvas.drawn = { texts: [], strokes: [] }));
    after(CanvasRenderingContext2D, "fillText", ({ canvas, font }, text) => canvas.drawn?.texts.push({ text, font }));
    after(
      CanvasRenderingContext2D,
      "stroke",
      ({ canvas, strokeStyle: colour }, path) => path && canvas.drawn?.strokes.push({ colour, ...path }),
    );
  });
}

/** drawn is what recordDrawing has kept of a plot. */
export const drawn = (plot) => plot.locator("canvas").evaluate((canvas) => canvas.drawn ?? { texts: [], strokes: [] });
