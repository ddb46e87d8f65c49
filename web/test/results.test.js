import { expect } from "vitest";
import { startIoc } from "./ioc.js";
import { test } from "./lab.js";
import { button, drawn, inspect, inspectWithPhone, recordDrawing, see, visit } from "./page.js";

// The camera's frame is six items of a list, from the one that its stage points at. Above 5, the detector is INVALID.
const records = `
record(ao, "A") { field(EGU, "A") field(VAL, "0") field(PINI, "YES") field(FLNK, "DET") }
record(ao, "B") { field(EGU, "V") field(VAL, "0") field(PINI, "YES") field(FLNK, "DET") }
record(calc, "DET") { field(INPA, "A") field(INPB, "B") field(CALC, "A+2*B") field(EGU, "mm") field(HIHI, "5.5") field(HHSV, "INVALID") }
record(waveform, "PIXELS") { field(FTVL, "USHORT") field(NELM, "9") field(INP, [0, 10, 20, 30, 40, 50, 60, 70, 80]) field(PINI, "YES") }
record(longout, "STAGE") { field(VAL, "0") field(OUT, "FRAME.INDX PP") field(PINI, "RUN") }
record(subArray, "FRAME") {
  field(INP, "PIXELS") field(FTVL, "USHORT") field(MALM, "9") field(NELM, "6")
  info(Q:group, {"CAM": {+id: "epics:nt/NTNDArray:1.0", "value": {+type: "any", +channel: "VAL", +trigger: "*"}, "": {+type: "meta", +channel: "SEVR"}}})
}
record(longin, "WIDTH") { field(VAL, "3") field(PINI, "YES") info(Q:group, {"CAM": {"dimension[0].size": {+type: "plain", +channel: "VAL"}}}) }
record(longin, "HEIGHT") { field(VAL, "2") field(PINI, "YES") info(Q:group, {"CAM": {"dimension[1].size": {+type: "plain", +channel: "VAL"}}}) }`;

test("a real IOC's runs are searched, tagged and overlaid, and show their grids, frames, constraints and output", async ({ lab }) => {
  const limits = ["A", "B", "STAGE"].map((name) => `[${name}]\nmin = -5\nmax = 5`).join("\n");
  await lab.startLive(await startIoc(lab.root, records), { "safety_limits.toml": limits });
  const start = (description, ...actions) => lab.api("POST plans?approve=true", { description, actions });
  const done = async (...plan) => lab.reaches(await start(...plan), "done");
  const scan = (channel, values, ...read) => ({ type: "scan", channel, values, read, settle: false });
  const narrow = await done("Narrow sweep", scan("A", [0, 1, 2], "DET"));
  const wide = await done("Wide sweep", scan("A", [-2, 0, 2, 4], "DET"), { type: "read", channels: ["DET"] });
  const grid = await done(
    "Map",
    { ...scan("A", [0, 1, 2], "DET"), outer: { channel: "B", values: [0, 2] } },
    scan("STAGE", [0, 1, 2], "pva://CAM"),
  );
  const page = await lab.logIn("bo", "operator");
  await recordDrawing(page);

  await lab.go(page, `/runs/${grid.id}`);
  const map = page.getByRole("img", { name: "Grid: 2 by 3" });
  const pointAt = async (picture, across, down) => {
    const { width, height } = await picture.boundingBox();
    await picture.hover({ position: { x: across * width, y: down * height } });
  };
  await pointAt(map, 0.5, 0.25);
  await see(page, "2 V, 1 A: 5 mm");
  await pointAt(map, 0.9, 0.25);
  await see(page, "2 V, 2 A: no value");
  const cells = await map.evaluate((canvas) => [...canvas.getContext("2d").getImageData(0, 0, 3, 2).data]);
  expect([cells.slice(4, 8), cells.slice(8, 12), cells.slice(12, 16)]).toEqual([
    [253, 231, 37, 255],
    [0, 0, 0, 0],
    [68, 1, 84, 255],
  ]);
  await page.getByRole("slider", { name: "Frame" }).press("End");
  await see(page, "Frame 3 of 3: STAGE = 2");
  await pointAt(page.getByRole("img", { name: "Frame: 2 by 3" }), 0.1, 0.9);
  await see(page, "y 1, x 0: 50");
  await page.getByLabel("New tag").fill("Golden map");
  await button(page, "Add").click();
  await page.getByRole("link", { name: "golden map" }).waitFor();
  await map.scrollIntoViewIfNeeded();
  await inspectWithPhone(page, "data");

  const rows = page.locator("tbody tr");
  await page.getByRole("link", { name: "golden map" }).click();
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Map")]);
  await visit(page, "Runs");
  await page.getByLabel("Search").fill("sweep");
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Wide"), expect.stringContaining("Narrow")]);
  for (const { id } of [narrow, wide]) await page.getByLabel(`Compare ${id}`).check();
  await button(page, "Compare the two").click();
  const both = page.getByRole("img", { name: /Both runs: A, B/ });
  await expect.poll(async () => (await drawn(both)).strokes.flatMap(({ dots }) => dots?.length ?? [])).toEqual([3, 4]);
  await see(page.getByRole("group", { name: "About the runs" }).getByRole("row", { name: /^summary/ }), "Wide sweep");
  const differences = page.getByRole("region", { name: "What differs" });
  expect(await differences.getByRole("heading", { level: 3 }).allInnerTexts()).toEqual(["Results", "What was asked", "About the runs"]);
  const namesUnder = (name) => differences.getByRole("group", { name }).locator("td:first-child").allInnerTexts();
  expect(await namesUnder("Results")).toContain("reads DET value");
  expect(await namesUnder("About the runs")).toEqual(expect.arrayContaining(["puts", "tables 1 points"]));
  await differences.evaluate((element) => element.scrollIntoView());
  await inspectWithPhone(page, "compare");

  const search = {
    type: "optimize",
    knobs: [{ channel: "A", min: -1, max: 1 }],
    objective: { goal: "maximize", read: ["DET"] },
    constraints: [{ channel: "DET", below: 0.5 }],
    max_evaluations: 8,
    settle: false,
  };
  const optimising = await start("Tune", search, { type: "wait", seconds: 600 });
  await lab.go(page, `/runs/${optimising.id}`);
  await see(page, /DET must be below 0.5. That was broken at \d of \d+ points/);
  await page.getByRole("img", { name: /Constraint: DET \(mm\), below 0.5/ }).waitFor();
  await inspect(page, "constraints");

  const script = await lab.api("POST exec", { name: "count.py", source: "for i in range(5000): print('<b>line', i)" });
  await lab.go(page, `/runs/${script.id}`);
  await page.getByText("All that it printed").click();
  expect((await page.getByRole("group", { name: "All of the output" }).innerText()).split("\n")[2500]).toBe("<b>line 2500");
});
