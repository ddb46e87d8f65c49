import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { startIoc } from "./ioc.js";
import { corrector, test } from "./lab.js";
import { button, inspectWithPhone, see } from "./page.js";

const records = (slope) => `
record(ao, "MAG:SP") { field(VAL, "1") field(EGU, "A") field(PINI, "YES") }
record(calc, "MAG:RB") { field(INPA, "MAG:SP CP") field(CALC, "A") field(EGU, "A") }
record(calc, "BPM:X") { field(INPA, "MAG:SP CP") field(CALC, "A*${slope}") field(EGU, "mm") }
record(calc, "DCCT") { field(INPA, "MAG:SP CP") field(CALC, "A>3?0:300") field(EGU, "mA") }`;

const centre = `"""Moves the beam."""
from tandem import machine

def envelope(magnet: str, span: float, beam: str) -> dict:
    return {"channels": [{"channel": magnet, "min": -span, "max": span, "relative": True}], "max_writes": 4, "keep": True,
            "guards": [{"channel": beam, "above": 1}]}

def run(magnet: str, monitor: str, span: float = 1, beam: str = "DCCT") -> dict:
    machine.read(monitor)
    machine.set({magnet: machine.read(magnet)[magnet] + span})
    return {"x": machine.read(monitor)[monitor]}
`;

async function fill(page, fields) {
  for (const [name, text] of Object.entries(fields)) await page.getByLabel(name, { exact: true }).fill(text);
  await page.keyboard.press("Escape");
}

test("Check shows a procedure's envelope and its rehearsal on a second IOC, and leaves both IOCs as they were", async ({ lab }) => {
  const machine = await startIoc(lab.root, records(2));
  const twin = await startIoc(lab.root, `${records(3)}\nrecord(ai, "TWIN") { field(VAL, "1") field(PINI, "YES") }`);
  const env = Object.entries(twin.env).map(([name, value]) => `${name} = "${value}"`);
  const control = `control = { system = "epics", catalog = ["channels.csv"] }`;
  await lab.startLive(machine, {
    "tandem.toml": `${control}\ntwin = { system = "epics", marker = "TWIN", beam = "DCCT", beam_above = 10, settle = "1s", env = { ${env} } }`,
    "channels.csv":
      "name,description\nMAG:RB,Magnet current readback\nMAG:SP,Magnet current setpoint\nBPM:X,Beam position\nDCCT,Beam current",
    "safety_limits.toml": `["MAG:SP"]\nmin = -5\nmax = 5`,
  });
  mkdirSync(join(lab.dir, "procedures"), { recursive: true });
  writeFileSync(join(lab.dir, "procedures/centre.py"), centre);
  const page = await lab.logIn("bo", "viewer", { path: "/procedures/centre" });
  for (const [field, first] of Object.entries({ magnet: "MAG:SP", monitor: "MAG:RB", beam: "MAG:RB" })) {
    await page.getByLabel(field, { exact: true }).fill("magnet current");
    await expect.poll(async () => (await page.getByRole("option").allInnerTexts())[0]).toContain(first);
  }

  await fill(page, { magnet: "MAG:SP", monitor: "BPM:X", beam: "" });
  await button(page, "Check").click();
  const checked = page.getByRole("group", { name: "What it would do" });
  await see(checked, "Prediction from a rehearsal on the virtual accelerator");
  await checked.getByText("Prediction from").scrollIntoViewIfNeeded();
  await inspectWithPhone(page, "rehearsal");
  await see(checked.getByRole("row", { name: /MAG:SP/ }).first(), /0 to 2/);
  await see(checked, /the code gets at most 4 writes/i);
  await see(checked, /centre.py returned \{"x": ?6/); // the machine would read 4
  await see(checked, "The twin kept its beam.");
  const predicted = await checked.getByRole("group", { name: "Prediction" }).getByRole("cell").allInnerTexts();
  expect(predicted).toEqual(["1", "BPM:X", "6 mm", "3 to 6 mm", "1", "MAG:SP", "2 A", "1 to 2 A"]);

  await fill(page, { span: "3" });
  await button(page, "Check").click();
  await see(checked.getByRole("alert"), /loses the beam on the twin, at MAG:SP = 4 A/);
  await checked.getByRole("alert").scrollIntoViewIfNeeded();
  await inspectWithPhone(page, "rehearsal-warns");
  expect([await lab.value("MAG:SP"), await lab.api("GET runs")]).toEqual([1, []]);
  lab.env = twin.env;
  expect(JSON.parse(await lab.cli("get", "MAG:SP", "TWIN", "--json")).map(({ value }) => value)).toEqual([1, 1]);

  twin.signal("SIGKILL");
  await button(page, "Check").click();
  await see(checked, /The rehearsal did not finish/);
  await lab.kill();
  lab.env = machine.env;
  writeFileSync(join(lab.dir, "tandem.toml"), control);
  await lab.serve(undefined, ["serve"]);
  await page.reload();
  await button(page, "Check").click();
  await see(checked, "It was not rehearsed");
});

test("a correction's rehearsal on the simulator says how far the rms would fall", async ({ lab }) => {
  await lab.start();
  await lab.reaches(await lab.api("POST plans?approve=true", { actions: [{ type: "write", channel: corrector, value: 0.5 }] }), "done");
  const page = await lab.logIn("bo", "operator", { path: "/procedures/orbit_correction" });
  await fill(page, { correctors: "SR*-PC-HSTR-01:SETI", bpms: "SR*-EBPM-01:SA:X" });
  await button(page, "Check").click();
  const checked = page.getByRole("group", { name: "What it would do" });
  await checked.getByText("Prediction from").evaluate((element) => element.scrollIntoView({ block: "center" }));
  await inspectWithPhone(page, "rehearsal-orbit");
  await see(checked, /went from 0\.\d+ to 0\.00\d+ mm/);
  expect(await lab.value(corrector)).toBe(0.5);
});
