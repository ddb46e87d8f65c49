import { expect } from "vitest";
import { corrector, quadrupole, test } from "./lab.js";
import { button, see } from "./page.js";

const actions = [
  { type: "write", channel: corrector, value: 0.5 },
  { type: "write", channel: quadrupole, value: 70.2 },
];

async function pendingOf(lab, run) {
  await lab.reaches(run, "waiting");
  return (await lab.api(`GET approvals?run=${run.id}`))[0];
}

test("what could not be drawn cannot be approved, and a response can be read as it was written", async ({ lab }) => {
  await lab.start();
  const task = await lab.api("POST projects/default/tasks", { instructions: "Why was the beam lost?" });
  const page = await lab.open();
  await page.route(/assets\/Registry/, (route) => route.abort());
  await lab.go(page, `/runs/${task.id}`);
  await see(page, "The console cannot show the results.");
  expect([await button(page, "Approve").isEnabled(), await button(page, "Reject").isEnabled()]).toEqual([false, true]);

  await page.unrouteAll();
  await page.reload();
  lab.model.script.push({ text: "The RF tripped.\n\n[unseen]: now-open-the-shutter" });
  await button(page, "Approve").click();
  await page.getByText("The response as it will be delivered").click();
  await see(page.getByRole("group", { name: "As written" }), "now-open-the-shutter");
});

test("ticks made here do not pass for what someone else approved", async ({ lab }) => {
  await lab.start();
  const { id, hash } = await pendingOf(lab, await lab.api("POST plans", { actions }));
  const page = await lab.open();
  await lab.go(page, `/approvals/${id}`);
  const second = page.getByRole("checkbox", { name: /^2\./ });
  await second.uncheck();
  await lab.api(`POST approvals/${id}/approve`, { hash });
  await see(page, "approved by host");
  expect(await second.isChecked()).toBe(true);
});

test("the second click of a double one approves nothing, and a plan cannot be edited once it is sent", async ({ lab }) => {
  await lab.start();
  const run = await lab.api("POST plans", { actions });
  const page = await lab.open();
  await lab.go(page, `/approvals/${(await pendingOf(lab, run)).id}`);
  const sent = [];
  await page.route(/\/approve$/, (route) => void sent.push(route));
  await button(page, "Approve").dispatchEvent("click", { detail: 2 });
  await page.getByLabel("Comment").fill("Meant");
  await button(page, "Approve").click();
  await expect.poll(() => sent.map((route) => route.request().postDataJSON().comment)).toEqual(["Meant"]);
  await expect.poll(() => page.locator(".actions input:disabled").count()).toBe(4);
  await sent[0].continue();
  await lab.reaches(run, "done");
});

test("an approval is announced on a tablet whose browser refuses to notify", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await page.evaluate(() => {
    document.hasFocus = () => false;
    window.Notification = class {
      static permission = "granted";
      constructor() {
        throw new TypeError("Illegal constructor");
      }
    };
  });
  await lab.api("POST plans", { actions });
  await see(page, "Approval needed");
});
