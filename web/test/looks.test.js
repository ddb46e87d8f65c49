import { expect } from "vitest";
import { blocks } from "./blocks.js";
import { bpm, corrector, quadrupole, test } from "./lab.js";
import { button, inspect, inspectWithPhone, see } from "./page.js";

const scan = { type: "scan", channel: corrector, start: -1, stop: 1, steps: 41, read: ["SR0[1-3]C-DI-EBPM-01:SA:X"] };

test("the chat and the inbox pass axe in both themes, on a desk and on a tablet", async ({ lab }) => {
  await lab.start();
  const stranger = await lab.stranger();
  await stranger.goto(lab.url);
  await see(stranger, "Log in to Tandem");
  await inspect(stranger, "login");
  const page = await lab.open();
  await see(page, "What shall we look at?");
  await inspect(page, "start");

  lab.model.script.push({ call: ["give_result", { ui_blocks: blocks }] }, { text: "Which plane shall I scan?" });
  await lab.go(page, `/chat/${(await lab.api("POST messages", { message: "Why is the lifetime falling?" })).thread_id}`);
  await see(page, "Which plane shall I scan?");
  await page.getByRole("img", { name: /Lifetime/ }).waitFor();
  await inspect(page, "blocks");

  const actions = [{ type: "write", channel: quadrupole, value: 70.5 }, scan];
  lab.model.script.push({
    call: ["propose_plan", { description: "Raise the vertical tune, then measure the corrector's response", actions }],
  });
  await lab.go(
    page,
    `/chat/${(await lab.api("POST messages", { message: "Trim Q1D in cell 1, and check the first corrector" })).thread_id}`,
  );
  await page.getByLabel("Steps").waitFor();
  await inspect(page, "chat");

  await page.getByRole("link", { name: "1 pending" }).click();
  await page.getByRole("link", { name: /min left/ }).click();
  await page.getByLabel("Value").fill("700");
  await see(page, "above its limit");
  await inspect(page, "approvals");
  await page.setViewportSize({ width: 768, height: 1024 });
  await inspect(page, "tablet");
  const stop = await button(page, "Emergency stop").boundingBox();
  expect(stop.x + stop.width).toBeLessThan(768);
});

test("the other pages pass axe in both themes", async ({ lab }) => {
  await lab.start("budget.projects.optics.daily_tokens = 100000");
  lab.model.script.push({ text: "Done.", tokens: 42_000 }, { text: "Done.", tokens: 85_000 });
  await lab.reaches(await lab.api("POST messages", { message: "Summarise the shift" }), "done");
  await lab.reaches(await lab.api("POST messages?project=optics", { message: "Fit the optics" }), "done");
  const job = await lab.api("POST jobs", {
    kind: "xtb",
    payload: { xyz: "3\nwater\nO 0 0 0.117\nH 0 0.757 -0.469\nH 0 -0.757 -0.469", cubes: true },
  });
  const run = await lab.reaches(await lab.api("POST plans?approve=true", { actions: [scan] }), "done");
  const task = await lab.api("POST projects/default/tasks", { instructions: "Why did the orbit drift last night?" });
  const page = await lab.open();
  const visit = async (name, path, ready) => {
    await page.evaluate((to) => history.pushState(null, "", to), `/console${path}`);
    await ready.first().waitFor();
    await inspect(page, name);
  };
  await visit("run", `/runs/${run.id}`, page.getByRole("img", { name: /Scan/ }));
  await visit("task", `/runs/${task.id}`, page.getByText("Tools:"));
  await visit("tasks", "/tasks", page.getByRole("table"));
  await visit(
    "channels",
    `/channels?q=vacuum&watch=${corrector}&watch=${bpm}&watch=SR12A-VA-IMG-01:P&watch=SHUTTER:STA`,
    page.getByRole("img", { name: /\(mm\)/ }),
  );
  await visit("jobs", "/jobs", page.getByRole("table"));
  await visit("job", `/runs/${job.id}`, page.locator(".molecule canvas"));
  await visit("budgets", "/budgets", page.getByRole("img", { name: /Usage/ }));
  await visit("audit", "/audit", page.getByText("The chain holds"));
  await lab.api("POST plans?approve=true", {
    actions: [
      { type: "write", channel: corrector, value: 0.5 },
      { type: "wait", seconds: 600 },
    ],
  });
  await expect.poll(() => lab.value(corrector)).toBe(0.5);
  await button(page, "Emergency stop").click();
  await visit("runs", "/runs", page.getByText("unresolved"));
});

test("the pages for running the machine pass axe in both themes, and fit a phone", async ({ lab }) => {
  await lab.start();
  await lab.api("POST snapshots", { name: "golden", comment: "Before the shift" });
  await lab.api("POST watches", { name: "orbit", channel: "SR-DI-ORBIT-01:X:RMS", above: 0.2 });
  const kicks = [
    { type: "write", channel: corrector, value: 0.8 },
    { type: "write", channel: "SR07A-PC-VSTR-01:SETI", value: -0.5 },
  ];
  await lab.reaches(await lab.api("POST plans?approve=true", { description: "Kick the beam", actions: kicks }), "done");
  await lab.api("POST plans", { description: "Measure a corrector's response", actions: [scan] });
  const page = await lab.open({ path: "/machine" });
  const visit = async (name, path, ...ready) => {
    await page.evaluate((to) => history.pushState(null, "", to), `/console${path}`);
    for (const part of ready) await part.first().waitFor();
    await inspectWithPhone(page, name);
  };
  const fired = page.getByText(/X:RMS is/);
  await visit("machine", "/machine", page.getByRole("img", { name: /Vertical orbit.*24 points/ }), fired, page.getByText("0 → 0.8 A"));
  await visit("procedures", "/procedures/orbit_correction", page.getByLabel("correctors"));
  await visit("snapshots", "/snapshots?file=snapshots/golden.snp", page.getByRole("table"));
  await visit("watches", "/watches", fired);
  await visit("code", "/code", page.getByText("No coding tasks yet"));
  await visit("access", "/access", page.getByText("this browser"));
});
