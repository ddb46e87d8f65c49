import { expect } from "vitest";
import { startIoc } from "./ioc.js";
import { test } from "./lab.js";
import { button, drawn, inspect, recordDrawing, see, visit } from "./page.js";

const records = `
record(ai, "RF:FREQ") { field(VAL, "499681234.5") field(EGU, "Hz") field(PINI, "YES") }
record(ai, "MAG:I") { field(VAL, "1.23456789") field(EGU, "A") field(PREC, "2") field(PINI, "YES") }
record(ai, "VAC:P") { field(VAL, "8.1234e-9") field(EGU, "mbar") field(PREC, "2") field(PINI, "YES") }
record(calc, "FAST:X") { field(SCAN, ".1 second") field(CALC, "RNDM") field(EGU, "mm") }`;

/** lineOf is the corners of the line that a plot last drew. */
const lineOf = async (plot) => (await drawn(plot)).strokes.find((stroke) => stroke.corners)?.corners ?? [];

async function widthOf(plot) {
  const across = (await lineOf(plot)).map(([x]) => x);
  return Math.max(...across) - Math.min(...across);
}

test("a real IOC's values keep their digits, their traces and their age, through a late answer, a hang and a loss", async ({ lab }) => {
  const ioc = await startIoc(lab.root, records);
  await lab.startLive(ioc);
  const page = await lab.logIn("bo", "viewer");
  await recordDrawing(page);
  await lab.go(page, `/channels?${["RF:FREQ", "MAG:I", "pva://MAG:I", "VAC:P", "FAST:X"].map((name) => `watch=${name}`).join("&")}`);
  const tile = (name) => page.getByRole("group", { name, exact: true });
  const plot = (units) => page.getByRole("img", { name: `Live values (${units})` });
  await see(tile("RF:FREQ"), "499681234.5 Hz");
  await see(tile("MAG:I"), "1.23 A");
  await see(tile("pva://MAG:I"), "1.23 A");
  await see(tile("VAC:P"), "8.12e-9 mbar");

  let answered = 0;
  await page.route(/overview$/, async (route) => {
    const response = await route.fetch();
    if (answered === 0) await new Promise((resume) => setTimeout(resume, 500)); // the fault to be borne
    await route.fulfill({ response });
    answered++;
  });
  await expect.poll(() => answered).toBeGreaterThan(1);
  await page.unrouteAll({ behavior: "wait" });
  await expect.poll(async () => (await lineOf(plot("mm"))).length).toBeGreaterThan(20);

  // A steady channel is older than a hung one may be, and still live.
  await expect.poll(() => widthOf(plot("Hz"))).toBeGreaterThan(100);
  await see(tile("RF:FREQ"), /Updated ([6-9]|\d\d|.*min \d+) s ago/);
  await tile("RF:FREQ").getByText("no answer").waitFor({ state: "hidden" });
  const steady = await widthOf(plot("Hz"));
  await button(page, "Remove VAC:P").click();
  await plot("mbar").waitFor({ state: "detached" });
  await expect.poll(() => widthOf(plot("Hz"))).toBeGreaterThan(steady);

  const pointsOf = async (units) => Number((await plot(units).getAttribute("aria-label")).match(/([\d,]+) points/)[1].replace(",", ""));
  const points = await pointsOf("mm");
  await visit(page, "Jobs");
  await see(page, "No jobs yet");
  let frames = 0; // a second browser tells when values have come
  const witness = await lab.logIn("cy", "viewer");
  witness.on("websocket", (socket) => socket.url().includes("FAST") && socket.on("framereceived", () => frames++));
  await lab.go(witness, "/channels?watch=FAST:X");
  await expect.poll(() => frames).toBeGreaterThan(20);
  await witness.close();
  await page.getByRole("link", { name: "Channels" }).click();
  expect(await pointsOf("mm")).toBeGreaterThan(points + 10); // at once, with those that came meanwhile
  await expect.poll(() => widthOf(plot("Hz"))).toBeGreaterThan(30);
  expect([await tile("FAST:X").count(), await tile("VAC:P").count()]).toEqual([1, 0]);

  ioc.signal("SIGSTOP");
  for (const name of ["RF:FREQ", "FAST:X"]) await see(tile(name), /no answer for \d+ s/);
  const { width } = await plot("Hz").boundingBox();
  await expect.poll(async () => Math.max(...(await lineOf(plot("Hz"))).map(([x]) => x))).toBeLessThan(0.85 * width); // it ends before now
  await inspect(page, "hung");
  ioc.signal("SIGCONT");
  await tile("RF:FREQ").getByText("no answer").waitFor({ state: "hidden" });
  await see(tile("RF:FREQ"), "499681234.5 Hz");
  ioc.signal("SIGKILL");
  await see(tile("RF:FREQ"), "unreachable");
  expect(await widthOf(plot("Hz"))).toBeGreaterThan(20);
});
