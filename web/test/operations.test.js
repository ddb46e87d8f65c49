import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { startIoc } from "./ioc.js";
import { corrector, test } from "./lab.js";
import { button, drawn, inspect, inspectWithPhone, recordDrawing, see, visit } from "./page.js";

const region = (page, name) => page.getByRole("region", { name, exact: true });
const write = async (lab, values) => {
  const actions = Object.entries(values).map(([channel, value]) => ({ type: "write", channel, value }));
  await lab.reaches(await lab.api("POST plans?approve=true", { actions }), "done");
};

test("an operator corrects the orbit from the Procedures page, with no model and no terminal", async ({ lab }) => {
  await lab.start();
  await lab.kill();
  writeFileSync(join(lab.dir, "tandem.toml"), `control.catalog = ["channels.csv"]\ntwin.system = "sim"`);
  await lab.serve();
  await write(lab, { [corrector]: 0.5 });
  const before = await lab.value("SR-DI-ORBIT-01:X:RMS");
  expect(before).toBeGreaterThan(0.1);

  const page = await lab.logIn("bo", "operator", { path: "/machine" });
  await recordDrawing(page);
  await page.reload();
  const textsOf = async (name) => (await drawn(page.getByRole("img", { name }))).texts.map(({ text }) => text);
  await expect.poll(() => textsOf(/Horizontal orbit.*24 points/)).toEqual(expect.arrayContaining(["position", "100", "200"]));
  await inspectWithPhone(page, "orbit");
  const menu = page.getByRole("navigation", { name: "Sections" }).getByRole("link");
  await expect
    .poll(async () => (await menu.allInnerTexts()).map((name) => name.trim()))
    .toEqual(["Machine", "Chat", "Approvals", "Procedures", "Snapshots", "Channels", "Runs"]);
  await menu.getByText("Procedures").click();
  await page.getByRole("link", { name: /^quadrupole_scan/ }).click();
  const offered = async () => (await page.getByRole("option").allInnerTexts()).map((text) => text.split(/\s/)[0]);
  await page.getByLabel("quadrupole", { exact: true }).focus();
  await expect.poll(offered).toEqual(Array(8).fill(expect.stringMatching(/:SETI$/)));
  await page.getByLabel("quadrupole", { exact: true }).fill("defocusing quadrupole in cell 3");
  await expect.poll(async () => (await offered())[0]).toBe("SR03A-PC-Q1D-01:SETI");
  await inspect(page, "one-setpoint");
  await page.getByRole("link", { name: /^orbit_correction/ }).click();
  await page.getByLabel("correctors").fill("horizontal correctors");
  await page.getByRole("option", { name: /HSTR-01:SETI 24 channels/ }).click();
  await page.getByLabel("bpms").fill("horizontal bpm");
  await page.getByRole("option", { name: /SA:X 24 channels/ }).waitFor();
  await inspect(page, "completion");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  expect(await page.getByLabel("bpms").inputValue()).toMatch(/^SR\[.*EBPM-01:SA:X$/);

  await page.getByLabel("range").fill("1,000");
  await see(page, "That comma could mark decimals or thousands");
  expect(await button(page, "Propose").isDisabled()).toBe(true);
  await page.getByLabel("range").fill("0,8");
  await page.getByLabel("until", { exact: true }).fill("0.02");
  await button(page, "Check").click();
  const envelope = page.getByRole("group", { name: "What it would do" });
  await see(envelope, /It writes 24 channels/);
  await see(envelope, "Prediction from a rehearsal");
  expect(await lab.api("GET approvals")).toEqual([]);
  await page.getByLabel("until", { exact: true }).fill("0.01");
  await envelope.waitFor({ state: "detached" });

  await button(page, "Propose").click();
  await see(page.getByRole("group", { name: "Approval of a plan" }), /It writes 24 channels/);
  expect(await lab.value(corrector)).toBe(0.5);
  await button(page, "Approve").click();
  await page.getByRole("img", { name: /Scan of action 1: rms/ }).waitFor();
  await page.getByText("done", { exact: true }).waitFor();
  expect(await lab.value("SR-DI-ORBIT-01:X:RMS")).toBeLessThan(before / 10);
  await expect.poll(() => textsOf(/Scan of action 1/)).toEqual(expect.arrayContaining(["step", "rms (mm)", "0", "1"]));
  const texts = await textsOf(/Scan of action 1/);
  const steps = texts.slice(texts.indexOf("step") + 1, texts.indexOf("rms (mm)"));
  expect(steps).toEqual(["0", "1", ...steps.slice(2).map((_, i) => String(i + 2))]);
  await page.getByRole("img", { name: /Scan of action 1/ }).scrollIntoViewIfNeeded();
  await inspect(page, "rms");
  expect(lab.model.requests).toEqual([]);

  await page.locator(".followed a.summary").click();
  await page.getByRole("img", { name: "Response matrix: 24 by 24" }).press("ArrowDown");
  await see(page, /SR01A-PC-HSTR-01:SETI, SR01C-DI-EBPM-01:SA:X: -?\d.* mm\/A/);
  await inspectWithPhone(page, "matrix");
});

const monitors = [1, 2, 3, 4];
const records = `
record(ao, "MAG:A:SP") { field(VAL, "1") field(EGU, "A") field(PINI, "YES") }
record(ao, "MAG:B:SP") { field(VAL, "2") field(EGU, "A") field(PINI, "YES") }
record(calc, "RING:DCCT") {
  field(INPA, "MAG:A:SP CP") field(CALC, "400-100*A") field(EGU, "mA") field(LOW, "200") field(LSV, "MAJOR")
}
${monitors.map((n) => `record(calc, "BPM${n}:X") { field(INPA, "MAG:B:SP CP") field(CALC, "A*${n}") field(EGU, "mm") }`).join("\n")}`;
const catalog = `name,description,units,position
MAG:A:SP,First magnet,A,
MAG:B:SP,Second magnet,A,
RING:DCCT,Beam current,mA,
${monitors.map((n) => `BPM${n}:X,Beam position,mm,${[70, 10, 20, 40][n - 1]}`).join("\n")}`;

test("on a real IOC, a wall screen shows an alarm, a firing and a change, and a ticked channel alone is restored", async ({ lab }) => {
  const ioc = await startIoc(lab.root, records);
  const model = `[models.scripted]\nmodel = "scripted"\nbase_url = "${lab.model.url}"`;
  await lab.startLive(ioc, {
    "tandem.toml": `control = { system = "epics", catalog = ["channels.csv"] }\n${model}`,
    "channels.csv": catalog,
    "safety_limits.toml": `["MAG:*:SP"]\nmin = 0\nmax = 5`,
  });
  const [desk, wall] = [await lab.logIn("bo", "operator", { path: "/snapshots" }), await lab.logIn("wall", "viewer")];
  await recordDrawing(wall);
  await lab.go(wall, "/machine?wall=yes");
  await see(wall.getByRole("group", { name: "RING:DCCT" }), "300 mA");
  await see(region(wall, "Horizontal orbit"), "rms 5.477 mm · largest 8 at BPM4:X");
  const dots = async () => (await drawn(wall.getByRole("img", { name: /Horizontal orbit/ }))).strokes.find((one) => one.dots)?.dots ?? [];
  await expect.poll(async () => (await dots()).length).toBe(4);
  const [[x10], [x20], [x40, highest], [x70, lowest]] = await dots();
  expect([(x40 - x10) / (x20 - x10), (x70 - x10) / (x20 - x10)].map(Math.round)).toEqual([3, 6]);
  expect(highest).toBeLessThan(lowest); // a canvas counts from its top
  expect(await wall.getByRole("navigation", { name: "Sections" }).isVisible()).toBe(false);

  await desk.getByLabel("Name", { exact: true }).fill("good beam");
  await button(desk, "Save").click();
  await see(desk, "Different: 0 of 2 channels");
  await visit(desk, "Machine");
  await button(desk, "Add a watch on RING:DCCT").click();
  await see(desk, "It is now 300 mA");
  await desk.getByLabel("Value").fill("250");
  await desk.getByLabel("A question for a model").fill("Why did it drop?");
  await button(desk, "Add the watch").click();
  await desk.getByRole("link", { name: "Its diagnoses need an approval." }).click();
  await button(desk, "Approve").click();
  await expect.poll(async () => (await lab.api("GET watches"))[0].standing?.approved_by).toBe("bo");

  lab.model.script.push({ text: "The **first magnet** was raised." });
  await write(lab, { "MAG:A:SP": 3, "MAG:B:SP": 2.5 });
  await see(wall.getByRole("complementary", { name: "Notifications" }), "RING:DCCT is 100 mA");
  await see(region(wall, "Watches"), "RING:DCCT is 100 mA");
  await see(region(wall, "Alarms"), "MAJOR LOW");
  await see(region(wall, "Changed lately"), "1 → 3 A · host");
  await desk.getByRole("link", { name: /Findings to review: watch RING-DCCT-below-250/ }).click();
  await desk.getByRole("img", { name: /The minute before: RING:DCCT, bound 250/ }).waitFor();
  await see(region(desk, "Diagnosis"), "first magnet");
  await inspectWithPhone(desk, "firing");
  await button(desk, "Accept the findings").click();
  await see(desk, "bo accepted the findings");

  const restore = async (channel) => {
    await desk.getByRole("checkbox", { name: channel }).check();
    await button(desk, "Propose to restore 1 channel").click();
    await button(desk, "Approve").click();
    await desk.getByText("done", { exact: true }).waitFor();
    return [await lab.value("MAG:A:SP"), await lab.value("MAG:B:SP")];
  };
  await visit(desk, "Snapshots");
  await desk.getByRole("link", { name: /good-beam.snp/ }).click();
  await see(desk, "Different: 2 of 2 channels");
  expect(await restore("MAG:A:SP")).toEqual([1, 2.5]);
  await visit(desk, "Snapshots");
  await see(desk, "Changed: 1 of 2 settings");
  expect(await restore("MAG:B:SP")).toEqual([1, 2]);

  ioc.signal("SIGKILL");
  await see(region(wall, "Horizontal orbit"), "No usable value from BPM2:X, BPM3:X, BPM4:X and 1 more.");
  await see(region(wall, "Alarms"), "No answer from");
});

test("a snapshot that was replaced while it was on the screen is shown again before anything is proposed", async ({ lab }) => {
  await lab.start();
  for (const [name, value] of Object.entries({ good: 0.1, other: 0.2 })) {
    await write(lab, { [corrector]: value });
    await lab.api("POST snapshots", { name, comment: `The ${name} one`, channels: [corrector] });
  }
  await write(lab, { [corrector]: 0.3 });
  const page = await lab.logIn("bo", "operator", { path: "/snapshots?file=snapshots/good.snp" });
  const [tick, saved] = [page.getByRole("checkbox", { name: corrector }), page.locator("tbody td").nth(1)];
  await tick.check();
  expect(await saved.innerText()).toBe("0.1");
  copyFileSync(join(lab.dir, "snapshots/other.snp"), join(lab.dir, "snapshots/good.snp"));
  await button(page, "Propose to restore 1 channel").click();
  await see(page.getByRole("alert"), "has changed since you opened it");
  await see(region(page, "good.snp"), "The other one");
  expect([await saved.innerText(), await tick.isChecked(), await lab.api("GET approvals")]).toEqual(["0.2", false, []]);
  await inspectWithPhone(page, "replaced");

  await tick.check();
  await button(page, "Propose to restore 1 channel").click();
  await see(page.getByRole("group", { name: "Approval of a plan" }), /good.snp, as saved at \d/);
  await button(page, "Approve").click();
  await page.getByText("done", { exact: true }).waitFor();
  expect(await lab.value(corrector)).toBe(0.2);
});

test("an admin gives and revokes tokens, and is warned before locking themselves out", async ({ lab }) => {
  await lab.start();
  const page = await lab.logIn("grace", "admin", { path: "/access" });
  await page.getByLabel("Person").fill("cy");
  await page.getByLabel("Role").selectOption("operator");
  await button(page, "Make the token").click();
  const secret = await page.getByLabel("The token").inputValue();
  const me = () => fetch(`${lab.url}/api/v1/me`, { headers: { Authorization: `Bearer ${secret}` } });
  expect(await (await me()).json()).toMatchObject({ name: "cy", role: "operator" });
  await button(page, "I have copied it").click();

  const rowOf = (name) => region(page, "Tokens").getByRole("row", { name: new RegExp(`^${name} `) });
  await button(rowOf("cy"), "Revoke…").click();
  await button(page, "Revoke it").click();
  await rowOf("cy").waitFor({ state: "detached" });
  expect((await me()).status).toBe(401);

  await button(rowOf("grace"), "Revoke…").click();
  await see(page, "You are logged in with it");
  expect(await button(page, "Revoke it").isDisabled()).toBe(true);
  await page.getByLabel("I understand").check();
  await lab.cli("tokens", "revoke", "host"); // the only other admin's
  await button(page, "Revoke it").evaluate((element) => element.click()); // unless the page has heard by now, and turned it off
  await see(page, "No admin token will be left");
  expect(await button(page, "Revoke it").isDisabled()).toBe(true);
  await page.getByLabel("I understand").check();
  await button(page, "Revoke it").click();
  await see(page, "Your session has ended.");
});
