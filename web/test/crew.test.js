import { expect } from "vitest";
import { bpm, corrector, test } from "./lab.js";
import { button, inspect, say, see } from "./page.js";

const write = (channel, value) => ({ type: "write", channel, value });
const cells = Array.from({ length: 24 }, (_, i) => String(i + 1).padStart(2, "0"));

test("everyone sees a decision where its approval stood, and whoever came second is told", async ({ lab }) => {
  await lab.start();
  const [ada, bo] = [await lab.open(), await lab.logIn("bo", "operator")];
  for (const [round, press, loses] of [
    [1, "Reject", "Your rejection came too late"],
    [2, "Approve as edited", "Your edited approval came too late"],
  ]) {
    lab.model.script.push({ call: ["propose_plan", { description: "Trim", actions: [write(corrector, 0.3)] }] }, { text: `End ${round}.` });
    await say(ada, "Set it to 0.3 A");
    await bo.getByRole("link", { name: /Approval needed/ }).click();
    await ada.getByLabel("Value").fill("0.4");
    const held = [];
    await ada.route(/\/(approve|reject)$/, (route) => void held.push(route));
    await button(ada, press).click();
    await bo.getByLabel("Value").fill(`1.${round}`);
    await bo.getByLabel("Comment").fill("The orbit needs more");
    await button(bo, "Approve as edited").click();
    await see(ada, `End ${round}.`);
    await held[0].continue();
    await see(ada.getByRole("alert"), loses);
    await see(ada.getByRole("alert"), "bo had already approved this.");
  }
  await inspect(ada, "decided");
  await ada.reload();
  const decision = ada.getByRole("group", { name: "Decision on a plan" }).last();
  for (const text of [
    /Approved by bo at .*to 1\.2/,
    "The orbit needs more",
    /asked for as: .*to 0\.3/,
    "bo changed Value of action 1 to 1.2.",
  ])
    await see(decision, text);
  expect(await lab.value(corrector)).toBe(1.2);

  const list = bo.getByRole("navigation", { name: "Conversations" });
  await lab.reaches(await lab.api("POST messages", { message: "How is the vacuum?" }), "done");
  await bo.getByRole("link", { name: "Chat" }).click();
  await say(bo, "And the RF?");
  await expect.poll(() => list.locator(".title").allInnerTexts()).toEqual(["And the RF?"]);
  await bo.getByLabel("Whose conversations").selectOption("all");
  await expect.poll(() => list.locator(".title").count()).toBe(3);
  await bo.getByLabel("Search conversations").fill("END 2");
  await expect.poll(() => list.locator(".title").allInnerTexts()).toEqual(["Set it to 0.3 A"]);
});

test("under second_person the asker can only withdraw, and /stop in the chat stops a turn that is busy", async ({ lab }) => {
  await lab.start("approval.second_person = true");
  const bo = await lab.logIn("bo", "operator");
  await lab.go(bo, "/chat");
  await bo.getByLabel("Model").selectOption("phrases");
  await say(bo, `set ${corrector} to 0.5`);
  await see(bo, "A second person must decide this");
  expect(await bo.getByRole("button", { name: /^(Approve|Reject)/ }).count()).toBe(0);
  await button(bo, "Withdraw").click();
  await see(bo.getByRole("group", { name: "Decision on a plan" }), "cancelled");

  await say(bo, `scan ${corrector} from 0 to 0.4 in 5 steps dwell 600 reading ${bpm}`);
  await see(bo, "1 pending");
  const [{ id, hash, run }] = await lab.api("GET approvals");
  await lab.api(`POST approvals/${id}/approve`, { hash });
  await bo.getByRole("progressbar", { name: "Action 1" }).waitFor();
  await say(bo, "/stpo");
  await see(bo, "/stpo is not a command here");
  await say(bo, "/stop smoke in cell 3");
  await lab.reaches({ id: run }, "stopped");
  expect((await lab.api("GET stop")).stops[0]).toMatchObject({ operator: "bo", reason: "smoke in cell 3" });
  await see(bo, "press Release in the banner");
  expect(await bo.locator(".turn").last().innerText()).not.toContain("tandem undo");
});

test("a hundred channels fold into families with the largest change first, and a group's values can be edited", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  const family = (name, value) => cells.map((cell) => ({ channel: `SR${cell}A-PC-${name}-01:SETI`, value: value(Number(cell)) }));
  const quads = family("Q1D", (cell) => cell / 1000);
  const writes = [...quads, ...family("HSTR", (cell) => (cell === 17 ? 0.4 : 0.01 * (cell % 3))), ...family("Q2D", () => 0.05)];
  const actions = [
    { type: "write", relative: true, writes },
    { type: "wait", seconds: 0 },
    ...quads.map(({ channel }) => write(channel, 70)),
    ...family("Q2D", () => -0.05).map((one) => ({ type: "write", relative: true, ...one })),
  ];
  const run = await lab.api("POST plans", { actions });
  await page.getByRole("link", { name: /Approval needed/ }).click();
  const table = page.getByRole("group", { name: "Writes of action 1", exact: true });
  await expect
    .poll(() => table.locator("tbody tr").allInnerTexts())
    .toEqual([
      expect.stringMatching(/SR\*-PC-HSTR-01:SETI\s+24 channels[^]*0 to 0\.4 A\s+moves by up to 0\.4 A[^]*-5 to 5 A/),
      expect.stringContaining("Q2D"),
      expect.stringContaining("70.001 to 70.024 A"),
    ]);
  expect(await table.locator(".span .band").count()).toBe(3);
  const largest = page.getByRole("group", { name: "Writes of action 1: the largest changes" }).locator("tbody tr");
  await see(largest.first(), "SR17A-PC-HSTR-01:SETI");
  await see(page, "Actions 3 to 50: 48 writes");
  expect(await page.locator("tbody tr:visible").count()).toBeLessThan(15);
  await inspect(page, "families");
  await table.getByRole("button", { name: /HSTR/ }).click();
  await see(table.locator(".member").first(), "SR17A-PC-HSTR-01:SETI");
  await page.setViewportSize({ width: 390, height: 844 });
  expect(await table.evaluate((element) => element.scrollWidth <= element.clientWidth)).toBe(true);
  await inspect(page, "families-phone");

  await page.getByText("Edit the 72 values").click();
  await page.getByLabel("SR17A-PC-HSTR-01:SETI").fill("0,05");
  await see(table, "0 to 0.05 A");
  await page.getByText("Tick or edit each").click();
  await page.getByRole("checkbox", { name: /^3\./ }).uncheck();
  await see(page, "47 writes, with 1 action left out");
  await button(page, "Approve 49 of 50").click();
  await lab.reaches(run, "done");
  expect([await lab.value("SR17A-PC-HSTR-01:SETI"), await lab.value(quads[0].channel)]).toEqual([0.05, 70.001]);
});

test("a continuation says how much of its scan is left", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  const scan = { type: "scan", channel: corrector, start: 0, stop: 1, steps: 2001, dwell: 0.1, read: [bpm], settle: false };
  await lab.go(page, `/runs/${(await lab.api("POST plans?approve=true", { actions: [scan] })).id}`);
  await page.getByRole("img", { name: /Scan of action 1/ }).waitFor();
  await page.getByRole("button", { name: /^Cancel/ }).click();
  await see(page.getByRole("group", { name: "Rollback" }), "restored");
  const [cut] = await lab.api("GET runs");
  await lab.go(page, `/runs/${(await lab.api(`POST runs/${cut.id}/continue`)).id}`);
  await see(page, /the last \d+ of 2001 points of: scan/);
});

test("older conversations are a press away, and the Machine page lists a colleague's run until it ends", async ({ lab }) => {
  await lab.start();
  for (let i = 0; i <= 50; i++) await lab.reaches(await lab.api("POST messages", { message: `Question ${i}.`, model: "phrases" }), "done");
  const page = await lab.logIn("wall", "viewer");
  const list = page.getByRole("navigation", { name: "Conversations" });
  await button(list, "Show older").click();
  await see(list, "Question 0.");
  expect(await list.locator(".title").count()).toBe(51);

  await page.getByRole("link", { name: "Machine" }).click();
  const run = await lab.api("POST plans?approve=true", { description: "Soak", actions: [{ type: "wait", seconds: 600 }] });
  const listed = page.getByRole("region", { name: "Running", exact: true }).getByRole("link", { name: /Soak/ });
  await listed.waitFor();
  await lab.api(`POST runs/${run.id}/cancel`);
  await listed.waitFor({ state: "detached" });
});
