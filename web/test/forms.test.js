import { expect } from "vitest";
import { corrector, test } from "./lab.js";
import { button, inspect, inspectWithPhone, say, see, visit } from "./page.js";

/** twice presses a button two times before the page can answer the first. */
const twice = (locator) => locator.evaluate((element) => [element.click(), element.click()]);
const objection = (field) => field.evaluate((element) => element.validationMessage);

test("a form refuses spaces and shows what was sent, and a half-typed message waits", async ({ lab }) => {
  await lab.start();
  const fields = [
    { name: "why", label: "Why", type: "text", required: true },
    { name: "amplitude", label: "Amplitude", type: "number", default: "0.5" },
    { name: "log", label: "Log it", type: "boolean", default: "yes" },
  ];
  lab.model.script.push({ call: ["give_result", { ui_blocks: [{ type: "form", form: { submit: "Go", fields } }] }] }, { text: "Well?" });
  const page = await lab.open();
  await lab.go(page, "/chat");
  await say(page, "Ask me");
  await page.getByLabel("Why").fill(" ");
  await button(page, "Go").click();
  expect(await objection(page.getByLabel("Why"))).toContain("spaces alone");
  await page.getByLabel("Why").fill("Drift");
  await page.getByLabel("Amplitude").fill("0.25");
  await page.getByLabel("Log it").uncheck();
  await button(page, "Go").click();
  await see(page, "The script has ended.");
  const message = page.getByLabel("Message", { exact: true });
  await message.fill("Half a th");
  await visit(page, "Jobs");
  await page.goBack();
  await page.reload();
  await see(page, "Sent.");
  const shown = [page.getByLabel("Why").inputValue(), page.getByLabel("Amplitude").inputValue(), page.getByLabel("Log it").isChecked()];
  expect(await Promise.all([...shown, message.inputValue()])).toEqual(["Drift", "0.25", false, "Half a th"]);
});

test("a job runs the file that was chosen last, once, and can be edited when it has failed", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await visit(page, "Jobs");
  const [picker, geometry] = [page.getByLabel("Or open a file"), page.getByLabel("Geometry, as")];
  const choose = (text) => picker.setInputFiles({ name: "m.xyz", mimeType: "text/plain", buffer: Buffer.from(text) });
  const molecule = (length) => `3\n\nO 0 0 0\nH 0 ${length} 0\nH ${length} 0 0\n`;
  for (const length of [0.9, 1.2]) {
    await choose(molecule(length));
    await expect.poll(() => geometry.inputValue()).toBe(molecule(length));
    expect(await picker.inputValue()).toBe(""); // a browser reports no change if it still holds that name
  }
  await choose("x".repeat(2 << 20));
  await see(page, "m.xyz is larger than 1 MB");
  await page.getByLabel("Optimise the geometry").check();
  await page.getByLabel("Most cycles").fill("1");
  await page.getByLabel("Project").first().fill("water");
  await visit(page, "Tasks");
  await visit(page, "Jobs");
  expect(await button(page, "Run xtb").isDisabled()).toBe(true);
  await inspect(page, "refused-file");
  await button(page, "Use the geometry above").click();
  await twice(button(page, "Run xtb"));
  await see(page.getByRole("alert"), "raise Most cycles");
  expect(await lab.api("GET runs?kind=job")).toHaveLength(1);

  await page.evaluate(() => sessionStorage.clear()); // as for a colleague
  await page.getByRole("link", { name: "Edit and run again" }).click();
  expect([await geometry.inputValue(), await page.getByLabel("Most cycles").inputValue()]).toEqual([molecule(1.2), "1"]);
  await page.getByLabel("Most cycles").fill("");
  await inspectWithPhone(page, "job-again");
  await button(page, "Run xtb").click();
  await see(page.getByRole("region", { name: "Metrics" }), /^-5\.070/);
  expect((await lab.api("GET runs")).map(({ project }) => project)).toEqual(["water", "water"]);
});

test("a task is made once, says what it waits for and can be sent again, and a limit is saved as it was meant", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await visit(page, "Tasks");
  await page.getByLabel("Instructions").fill("  ");
  await button(page, "Submit").click();
  expect(await objection(page.getByLabel("Instructions"))).toContain("spaces alone");
  const instructions = "Why was the beam lost?\n" + "Look everywhere. ".repeat(20);
  await page.getByLabel("Instructions").fill(instructions);
  await page.getByLabel("Project").fill("optics");
  await twice(button(page, "Submit"));
  await see(page, "Estimated cost");
  await visit(page, "Tasks");
  await page.getByRole("link", { name: "Approval of its cost" }).waitFor();
  expect(await lab.api("GET runs?kind=task")).toHaveLength(1);
  await inspect(page, "task-list");
  await page.getByRole("link", { name: "Approval of its cost" }).click();
  await button(page, "Reject").click();
  await page.getByRole("link", { name: "Follow its run" }).click();
  await page.getByRole("link", { name: "Edit and run again" }).click();
  expect([await page.getByLabel("Instructions").inputValue(), await page.getByLabel("Project").inputValue()]).toEqual([
    instructions,
    "optics",
  ]);

  await lab.go(page, "/budgets");
  await page.getByLabel("Dollars a day").fill("10.000");
  await see(page, "could mark cents or thousands");
  await page.getByLabel("Dollars a day").fill("");
  await page.getByLabel("Tokens a day").fill("10.000");
  for (const value of [0.1, 0.2, 0.3]) await lab.api("POST plans", { actions: [{ type: "write", channel: corrector, value }] });
  await expect.poll(() => page.locator(".toast").count()).toBe(3);
  const [main, toasts] = [await page.locator("main").boundingBox(), await page.locator(".toasts").boundingBox()];
  expect(toasts.y).toBeGreaterThanOrEqual(main.y + main.height - 0.5);
  await button(page, "Save limits of default").click();
  await see(page, "Saved.");
  expect((await lab.api("GET budgets/default")).daily_tokens).toBe(10_000);
  await inspect(page, "toasts");
});
