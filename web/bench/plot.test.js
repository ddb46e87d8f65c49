import { expect } from "vitest";
import { bpm, corrector, test } from "../test/lab.js";
import { pixels } from "../test/page.js";

const points = 100_000;

/** frames runs in the page. It times each frame of an animation, up to the last pixel of its canvas. */
async function frames(plot, points) {
  const time = async (canvas, draw) => {
    const taken = [];
    for (let i = 0; i < 41; i++) {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      await draw(i);
      canvas.getContext("2d").getImageData(0, 0, 1, 1);
      taken.push(performance.now() - began);
    }
    taken.sort((a, b) => a - b);
    return { median: taken[20], worst: taken[40] };
  };
  const [over, canvas] = [plot.querySelector(".u-over"), plot.querySelector("canvas")];
  const { left, top, width } = over.getBoundingClientRect();
  const mouse = (type, at) =>
    over.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX: left + at * width, clientY: top + 50, movementX: 1 }));
  mouse("mouseenter", 0.5);
  const hover = await time(canvas, (i) => mouse("mousemove", 0.1 + i / 50));
  const before = canvas.toDataURL();
  const zoom = await time(canvas, (i) =>
    i % 2 ? mouse("dblclick", 0.5) : [mouse("mousemove", 0.01), mouse("mousedown", 0.01), mouse("mousemove", 0.9), mouse("mouseup", 0.9)],
  );
  const zoomed = canvas.toDataURL() !== before;

  const plain = Object.assign(document.createElement("canvas"), { width: canvas.width, height: canvas.height });
  const ys = Array.from({ length: points }, (_, i) => (i / points) * plain.height + Math.random());
  const peer = await time(plain, () => {
    const pen = plain.getContext("2d");
    pen.reset();
    pen.lineWidth = 1.6;
    ys.forEach((y, i) => pen.lineTo((i / points) * plain.width, y));
    pen.stroke();
  });
  return { hover, zoom, peer, zoomed };
}

test("a real scan of 100,000 points, beside a plain canvas line", { timeout: 900_000 }, async ({ lab }) => {
  await lab.start();
  const run = await lab.api("POST plans", {
    actions: [{ type: "scan", channel: corrector, start: -1, stop: 1, steps: points, read: [bpm] }],
  });
  await lab.reaches(run, "waiting");
  const page = await lab.open();
  await lab.go(page, `/runs/${run.id}`);
  await page.getByRole("button", { name: "Approve" }).click();
  await page.getByRole("img", { name: /Scan/ }).waitFor();
  await page.evaluate(() => {
    window.gaps = [];
    const tick = (last) => requestAnimationFrame((now) => window.gaps.push(now - last) && tick(now));
    tick(performance.now());
  });
  const plot = page.getByRole("img", { name: /100,000 points/ });
  await plot.waitFor({ timeout: 800_000 });
  const gaps = (await page.evaluate(() => window.gaps)).sort((a, b) => a - b);
  await lab.reaches(run, "done");
  expect((await pixels(plot, 191))[0]).toBeGreaterThan(300);
  const { hover, zoom, peer, zoomed } = await plot.evaluate(frames, points);
  expect(zoomed).toBe(true);
  const live = { frames: gaps.length, median: gaps[gaps.length >> 1], p99: gaps[Math.floor(0.99 * gaps.length)] };
  console.info("Milliseconds:", { live, hover, zoom, peer, "peer / zoom": peer.median / zoom.median });
});
