import { expect } from "vitest";
import { bpm, corrector, test } from "./lab.js";
import { button, drawn, inspect, recordDrawing, say, see } from "./page.js";

const second = "SR02A-PC-HSTR-01:SETI";

test("charts of very large, very small and nearly equal values can be read, on a 2x screen too", async ({ lab }) => {
  await lab.start();
  const chart = (title, x, y) => ({ type: "chart", title, chart: { series: [{ name: "y", x, y }] } });
  const ui_blocks = [
    chart("RF", [1, 2, 3], [499681234.5, 499681234.6, 499681234.7]),
    chart("Huge", [1e20, 2e20, 3e20], [1e33, 2e33, 3e33]),
    chart("Tiny", [1e-18, 2e-18, 3e-18], [1e-30, 2e-30, 3e-30]),
    chart("Repeats", [0, 1, 0, 1, 0, 1], [1, 2, 3, 4, 5, 6]),
  ];
  lab.model.script.push({ call: ["give_result", { ui_blocks }] }, { text: "There." });
  const page = await lab.open({ deviceScaleFactor: 2 });
  await recordDrawing(page);
  await page.reload();
  await say(page, "Show me");
  await see(page, "There.");
  const plot = (name) => page.getByRole("img", { name });
  for (const [name, wanted] of Object.entries({
    RF: ["499,681,234.5", "499,681,234.7"],
    Huge: ["2e+20", "3e+33"],
    Tiny: ["2e-18", "3e-30"],
  }))
    await expect.poll(async () => (await drawn(plot(name))).texts.map(({ text }) => text)).toEqual(expect.arrayContaining(wanted));
  expect((await drawn(plot("RF"))).texts.map(({ font }) => parseFloat(font) >= 22)).not.toContain(false);
  await expect.poll(async () => (await drawn(plot("Repeats"))).strokes.flatMap(({ dots = [] }) => dots).length).toBe(6);

  const over = plot("RF").locator(".u-over");
  const { width } = await over.boundingBox();
  for (const [share, value] of [
    [0.02, "499681234.5"],
    [0.5, "499681234.6"],
    [0.98, "499681234.7"],
  ]) {
    await over.hover({ position: { x: share * width, y: 30 } });
    await expect.poll(() => plot("RF").locator(".u-value").last().innerText()).toBe(value);
  }
});

test("a grid and a for_each have a line for each of their values, and a finished scan's card has its file and its return", async ({
  lab,
}) => {
  await lab.start();
  const scan = { type: "scan", values: [-0.1, 0, 0.1], read: [bpm], settle: false };
  const actions = [
    { ...scan, channel: corrector, outer: { channel: second, values: [0, 0.1, 0.2] } },
    { ...scan, for_each: ["SR0[1-8]A-PC-HSTR-01:SETI"] },
  ];
  lab.model.script.push({ call: ["propose_plan", { description: "Scan", actions }] }, { text: "Both are done." });
  const page = await lab.open();
  await recordDrawing(page);
  await page.reload();
  await say(page, "Scan");
  await button(page, "Approve").click();
  await see(page, "Both are done.");
  const dotsByColour = async (name) => {
    const dotted = (await drawn(page.getByRole("img", { name }))).strokes.filter(({ dots }) => dots);
    return [...new Map(dotted.map(({ colour, dots }) => [colour, dots.length])).values()];
  };
  await expect.poll(() => dotsByColour("Scan of action 1: 0 A, 0.1 A, 0.2 A")).toEqual([3, 3, 3]);
  await expect.poll(() => dotsByColour(`Scan of action 2: ${corrector}, ${second}`)).toEqual(Array(8).fill(3));
  await page.getByText("8 channels went back to where they were.").click();
  await see(page, `${corrector} went back to 0 A.`);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "scan-1.csv" }).click()]);
  expect((await (await download.createReadStream()).toArray()).join("").trim().split("\n")).toHaveLength(10);
  await inspect(page, "grid");
});
