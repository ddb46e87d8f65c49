import { expect, onTestFinished } from "vitest";
import { bpm, corrector, quadrupole, test } from "./lab.js";
import { button, inspect, pixels, say, see } from "./page.js";
import { stallingProxy } from "./stand-ins.js";

const trace = 191; // the hue of a plot's first series
const write = (channel, value) => ({ type: "write", channel, value });
const held = { actions: [write(corrector, 0.5), { type: "wait", seconds: 600 }] };

test("a plan is asked for, edited, approved in part, watched, paused and undone", async ({ lab }) => {
  await lab.start();
  const scan = { type: "scan", channel: corrector, start: -1, stop: 1, steps: 21, dwell: 0, read: [bpm] };
  // The last action holds the run open until the test lets it go.
  const gate = { type: "wait", until: { channel: "SR-CS-MSG-01:TEXT", equals: "Machine studies" }, timeout: 600 };
  const actions = [write(quadrupole, 70.2), write("SR02A-PC-Q1D-01:SETI", 70.3), scan, gate];
  lab.model.script.push({ call: ["propose_plan", { description: "Trim and scan", actions }] }, { text: "The scan is straight." });
  const page = await lab.open();
  await say(page, "Trim the quadrupoles and scan");
  await see(page, "1 pending");
  const row = page.getByRole("row", { name: quadrupole });
  await row.waitFor();
  expect(await row.innerText()).toMatch(/70 A\s+70\.2 A[^]*\d+ to \d+ A/);

  const value = page.getByRole("group", { name: "Edit action 1" }).getByLabel("Value");
  await value.fill("7000");
  await see(page, /7000 A is above its limit/);
  expect(await button(page, "Approve as edited").isDisabled()).toBe(true);
  await value.fill("seventy");
  await see(page, "Type a number");
  expect(await button(page, "Approve").isDisabled()).toBe(true);
  await value.fill("70,1");
  await page.getByLabel("Steps").fill("11");
  await page.getByLabel("Dwell (s)").fill("0.01");
  await page.getByRole("checkbox", { name: /^2\./ }).uncheck();
  await see(page, "in 11 points, dwell 0.01 s");
  await value.press("Enter");
  expect(await lab.value(quadrupole)).toBe(70);
  await button(page, "Approve 3 of 4").click();

  const plot = page.getByRole("img", { name: /Scan of action 3.*11 points/ });
  await plot.waitFor();
  await expect.poll(async () => (await pixels(plot, trace))[0]).toBeGreaterThan(300);
  await page.getByRole("progressbar", { name: "Action 4" }).waitFor();
  await button(page, "Pause").click();
  await page.getByText("paused", { exact: true }).waitFor();
  await button(page, "Resume").click();
  await page.getByText("running", { exact: true }).waitFor();
  await lab.api("POST plans?approve=true", { actions: [write("SR-CS-MSG-01:TEXT", "Machine studies")] });
  await see(page, "The scan is straight.");
  expect([await lab.value(quadrupole), await lab.value("SR02A-PC-Q1D-01:SETI")]).toEqual([70.1, 70]);

  await page.reload();
  await see(page, "The scan is straight.");
  await page
    .getByRole("region", { name: /^plan / })
    .getByRole("link")
    .first()
    .click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "scan-3.csv" }).click()]);
  expect((await (await download.createReadStream()).toArray()).join("").trim().split("\n")).toHaveLength(12);
  await see(page.getByRole("region", { name: "Timeline" }), "ada approved it");
  await button(page, "Undo").click();
  await button(page, "Approve").click();
  await page.getByText("done", { exact: true }).waitFor();
  expect(await lab.value(quadrupole)).toBe(70);
});

test("one click in a second browser stops a plan, which stands out until it is resolved", async ({ lab }) => {
  await lab.start();
  const [desk, wall] = [await lab.open(), await lab.logIn("wall", "viewer")];
  const run = await lab.api("POST plans?approve=true", held);
  await lab.go(desk, `/runs/${run.id}`);
  await desk.getByRole("progressbar", { name: "Action 2" }).waitFor();

  await button(wall, "Emergency stop").click();
  await see(desk, /The emergency stop is on\. wall at/);
  await lab.reaches(run, "stopped");
  expect(await lab.value(corrector)).toBe(0.5);
  await see(wall, "An operator can release it.");
  await wall.getByRole("link", { name: "Runs" }).click();
  await see(wall, "unresolved");

  await button(desk, "Release…").click();
  await button(desk, "Yes, it is safe to release").click();
  await wall.getByText("The emergency stop is on.").waitFor({ state: "hidden" });
  await see(wall, "The machine may not be as it was.");
  await button(desk, "Keep as it is").click();
  await wall.getByText("unresolved").waitFor({ state: "hidden" });
  expect((await lab.api("GET status")).locks).toEqual([]);
});

test("the stop gets through while every connection waits for a read", async ({ lab }) => {
  await lab.start();
  const proxy = await stallingProxy(lab.url);
  onTestFinished(proxy.close);
  lab.url = proxy.url;
  const page = await lab.logIn("wall", "viewer");
  proxy.stall = /^GET \/api\/v1\/limits/;
  const watched = Array.from({ length: 9 }, (_, i) => `watch=SR0${i + 1}A-PC-HSTR-01:SETI`);
  await lab.go(page, `/channels?${watched.join("&")}`);
  await expect.poll(() => proxy.stalled.size).toBe(6);
  await button(page, "Emergency stop").click();
  await expect.poll(async () => (await lab.api("GET stop")).stopped).toBe(true);
});

test("a cancelled plan is rolled back", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await lab.go(page, `/runs/${(await lab.api("POST plans?approve=true", held)).id}`);
  await page.getByRole("progressbar", { name: "Action 2" }).waitFor();
  await page.getByRole("button", { name: /^Cancel/ }).click();
  await see(page.getByRole("group", { name: "Rollback" }), "restored");
  expect(await lab.value(corrector)).toBe(0);
});

test("an edit by someone else is not approved unseen", async ({ lab }) => {
  await lab.start("approval.second_person = true");
  const [bo, cy] = [await lab.logIn("bo", "operator"), await lab.logIn("cy", "operator")];
  const run = await lab.api("POST plans", { actions: [write(corrector, 0.5)] });
  for (const page of [bo, cy]) {
    await page.getByRole("link", { name: /Approval needed/ }).click();
    await page.getByLabel("Value").waitFor();
    await see(page, /\d+ min left/);
  }
  await bo.getByLabel("Value").fill("1");
  await button(bo, "Approve as edited").click();
  await see(bo, "someone else must approve it");
  await see(cy, "This has changed since it was shown to you");
  expect(await button(cy, "Approve").count()).toBe(0);
  await button(cy, "Show it as it is now").click();
  await button(cy, "Approve").click();
  await lab.reaches(run, "done");
  expect(await lab.value(corrector)).toBe(1);
});

test("a lost connection is shown, and what happened meanwhile is not missed", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  const run = await lab.api("POST plans?approve=true", held);
  await lab.go(page, `/runs/${run.id}`);
  await page.getByRole("progressbar", { name: "Action 2" }).waitFor();
  await lab.kill();
  await see(page.getByRole("alert"), "The connection was lost");
  await button(page, "Emergency stop").click();
  await see(page, "The stop was not confirmed. Use the hardware’s own stop.");

  await lab.cli("status"); // it finds the run's executor dead, while no server runs
  await lab.serve();
  await see(page.getByRole("region", { name: "Timeline" }), "The run is interrupted");
  await see(page, "This run is unresolved.");
  await page.getByText("The connection was lost").waitFor({ state: "hidden" });
  expect((await lab.api("GET stop")).stopped).toBe(false); // a press that failed is not sent again
});

test("a socket that dies in silence is noticed, and its events still arrive", async ({ lab }) => {
  await lab.start();
  const page = await lab.stranger();
  let sockets = 0;
  await page.routeWebSocket(/events/, (socket) => sockets++ > 0 && socket.connectToServer());
  await page.goto(lab.login);
  await page.getByText("Connected", { exact: true }).waitFor();
  await lab.api("POST plans", { actions: [write(corrector, 0.5)] });
  await see(page, "Approval needed");
  expect(sockets).toBeGreaterThan(1);
});

test("a procedure shows its code and its bounds before it is approved, and then its rows and what it returned", async ({ lab }) => {
  await lab.start();
  const code = `from tandem import machine
def envelope(name):
    return {"channels": [{"channel": name, "min": -0.5, "max": 0.5}], "max_writes": 5}
def run(name: str):
    for x in (-0.4, 0, 0.4):
        machine.set({name: x})
        machine.record(current=x, position=machine.read("${bpm}")["${bpm}"])
    return {"points": 3}  # <b>not bold</b>
`;
  const run = await lab.api("POST plans", { actions: [{ type: "procedure", name: "sweep", code, parameters: { name: corrector } }] });
  const page = await lab.open();
  await lab.go(page, `/runs/${run.id}`);
  await see(page, "# <b>not bold</b>");
  await see(page, /at most 5 writes/);
  expect(await page.getByRole("row", { name: corrector }).innerText()).toMatch(/-0\.5 to 0\.5 A/);
  await see(page.getByRole("group", { name: "Parameters" }), corrector);
  expect(await page.locator(".span .band").count()).toBe(1);
  await inspect(page, "procedure");
  await button(page, "Approve").click();
  await page.getByRole("img", { name: /Scan of action 1.*3 points/ }).waitFor();
  await page.getByRole("row", { name: "points 3" }).waitFor();
  expect(await lab.value(corrector)).toBe(0);
});
