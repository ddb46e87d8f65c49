import { expect } from "vitest";
import { bpm, corrector, test } from "../test/lab.js";

const [points, frames] = [100_000, 40];

/** animate runs in the page. Reading a pixel back makes each frame finish its drawing. */
async function animate(plot, { what, points, frames }) {
  const [over, canvas] = [plot.querySelector(".u-over"), plot.querySelector("canvas")];
  const { left, top, width } = over.getBoundingClientRect();
  const mouse = (type, at) =>
    over.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX: left + at * width, clientY: top + 50, movementX: 1 }));
  const pen = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  const draw = {
    hover: (i) => mouse("mousemove", 0.1 + i / 50),
    zoom: (i) =>
      i % 2 ? mouse("dblclick", 0.5) : [mouse("mousemove", 0.01), mouse("mousedown", 0.01), mouse("mousemove", 0.9), mouse("mouseup", 0.9)],
    plain() {
      pen.reset();
      pen.lineWidth = 1.6;
      for (let i = 0; i < points; i++)
        pen.lineTo((i / points) * canvas.width, canvas.height * (0.5 + 0.4 * Math.sin(i / 9000) + 0.01 * Math.sin(i)));
      pen.stroke();
      pen.getImageData(0, 0, 1, 1);
    },
  }[what];
  mouse("mouseenter", 0.5);
  const looks = new Set();
  for (let i = 0; i < frames; i++) {
    await new Promise(requestAnimationFrame);
    await draw(i);
    looks.add(
      canvas
        .getContext("2d")
        .getImageData(canvas.width >> 1, 0, 1, canvas.height)
        .data.join(),
    );
  }
  return looks.size;
}

test("a scan's plot of 100,000 points, beside a plain canvas line", async ({ lab }) => {
  await lab.start();
  const scan = { type: "scan", channel: corrector, start: -0.1, stop: 0, steps: 2, read: [bpm] };
  const run = await lab.reaches(await lab.api("POST plans?approve=true", { actions: [scan] }), "done");
  const page = await lab.stranger();
  let stream;
  await page.routeWebSocket(/events/, (socket) => (stream = socket).connectToServer());
  await page.goto(lab.login);
  await lab.go(page, `/runs/${run.id}`);
  await page.getByRole("img", { name: /; 2 points/ }).waitFor();

  // The simulator would take minutes over so many points, so the rest are made up and sent as the server sends them.
  let [taken, seq] = [2, 1e6];
  const report = (size) => {
    const rows = Array.from({ length: size }, () => ({ values: [++taken / points, Math.sin(taken / 9000) + 0.025 * Math.sin(taken)] }));
    const data = { action: 1, text: "scan", done: taken, total: points, seconds_left: 0, lead: 1, columns: [corrector, bpm], rows };
    stream.send(JSON.stringify({ seq: ++seq, type: "plan.progress", run: run.id, root: run.id, time: new Date(), data }));
  };
  const shown = () =>
    page.waitForFunction((end) => document.querySelector(".plot")?.ariaLabel.endsWith(end), `${taken.toLocaleString("en")} points`, {
      polling: 50,
    });
  while (taken < points) report(Math.min(500, points - taken));
  await shown();

  // The page's own processor time, which other work on the machine does not add to.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const spent = async () => (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const each = async (count, work) => {
    const before = await spent();
    await work();
    return (1000 * ((await spent()) - before)) / count;
  };
  const animated = (what, count = frames) => page.locator(".plot").evaluate(animate, { what, points, frames: count });
  const hover = await each(frames, () => animated("hover"));
  const zoom = await each(frames, async () => expect(await animated("zoom")).toBeGreaterThan(1));
  const plain = await each(5, () => animated("plain", 5));
  const update = await each(frames, async () => {
    for (let i = 0; i < frames; i++) await shown(report(10));
  });
  console.info("Milliseconds a frame:", { hover, zoom, update, plain });
});
