import { expect } from "vitest";
import { startIoc } from "./ioc.js";
import { test } from "./lab.js";
import { button, see } from "./page.js";

const region = (page, name) => page.getByRole("region", { name, exact: true });

// No record has units, and no server has the third monitor.
const records = `
record(ai, "RING:DCCT") { field(VAL, "300") field(PINI, "YES") }
${[1, 2]
  .map(
    (n) => `
record(ao, "SR0${n}A-PC-HSTR-01:SETI") { field(VAL, "1") field(PINI, "YES") }
record(calc, "SR0${n}A-PC-HSTR-01:I") { field(INPA, "SR0${n}A-PC-HSTR-01:SETI CP") field(CALC, "A") }
record(calc, "BPM${n}:X") { field(INPA, "SR01A-PC-HSTR-01:SETI CP") field(CALC, "A*${n}") }`,
  )
  .join("")}`;
const catalog = `name,description,units
RING:DCCT,Beam current,mA
${[1, 2].map((n) => `SR0${n}A-PC-HSTR-01:I,horizontal corrector current readback,A`).join("\n")}
${[1, 2].map((n) => `SR0${n}A-PC-HSTR-01:SETI,horizontal corrector current setpoint,A`).join("\n")}
${[1, 2, 3].map((n) => `BPM${n}:X,Beam position,mm`).join("\n")}`;

async function start(lab, timeout) {
  const ioc = await startIoc(lab.root, records);
  await lab.startLive(ioc, {
    "tandem.toml": `control = { system = "epics", catalog = ["channels.csv"], timeout = "${timeout}" }
console.plots = { "Horizontal orbit" = ["BPM*:X"] }`,
    "channels.csv": catalog,
    "safety_limits.toml": `["SR*:SETI"]\nmin = 0\nmax = 5`,
  });
  return ioc;
}

const write = { actions: [{ type: "write", channel: "SR01A-PC-HSTR-01:SETI", value: 2 }] };

test("the Machine page has the catalog's units, plots around a lost monitor, and claims nothing of a silent machine", async ({ lab }) => {
  const ioc = await start(lab, "10s");
  const page = await lab.logIn("bo", "viewer", { path: "/machine" });
  const orbit = region(page, "Horizontal orbit");
  await see(page.getByRole("group", { name: "RING:DCCT" }), "300 mA");
  await see(orbit, "rms 1.581 mm · largest 2 at BPM2:X");
  await see(orbit, "No usable value from BPM3:X.");
  await lab.reaches(await lab.api("POST plans?approve=true", write), "done");
  await see(orbit, "rms 3.162 mm · largest 4 at BPM2:X");

  ioc.signal("SIGSTOP");
  await see(orbit, /no answer for \d+ s/);
  expect(await orbit.innerText()).not.toContain("rms");
  ioc.signal("SIGKILL");
  await page.reload();
  await see(region(page, "Changed lately"), "2 settings cannot be compared.");
  await see(region(page, "Alarms"), /No answer from .* and 5 more/);
  expect(await page.getByRole("main").innerText()).not.toMatch(/differs|None among/);
});

test("setpoints are offered before their readbacks, no time is made up, and an agent cannot cancel another's run", async ({ lab }) => {
  await start(lab, "5s");
  const page = await lab.logIn("cy", "agent", { path: "/procedures/orbit_correction" });
  await page.getByLabel("correctors").fill("horizontal correctors");
  const families = page.getByRole("option", { name: /2 channels/ });
  await expect.poll(() => families.allInnerTexts()).toEqual([expect.stringContaining("setpoint"), expect.stringContaining("readback")]);

  await lab.go(page, `/runs/${(await lab.api("POST plans", write)).id}`);
  await see(page, "It writes 1 channel on the LIVE machine.");
  await see(page.getByRole("banner"), "agent");
  expect(await button(page, "Cancel").count()).toBe(0);
  await lab.go(page, "/procedures/response_matrix");
  await page.getByLabel("bpms").fill("BPM1:X");
  await page.getByLabel("correctors").fill("SR*:SETI");
  await page.keyboard.press("Escape");
  await button(page, "Propose").click();
  await page.locator(".followed a.summary").click();
  await button(page, "Cancel").waitFor();
});
