import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { bpm, corrector, test } from "./lab.js";
import { button, see, visit } from "./page.js";
import { archiver } from "./stand-ins.js";

test("the first load is under 250 kB, with its plots, and with Tambo and the other pages left for later", async ({ lab }) => {
  await lab.start();
  const page = await lab.stranger();
  await page.goto(lab.login);
  await page.getByRole("img", { name: /Horizontal orbit.*24 points/ }).waitFor();
  await page.evaluate(() => Promise.all([...document.fonts].map((font) => font.load())));
  const loaded = await page.evaluate(() =>
    performance.getEntries().flatMap(({ name, encodedBodySize: size }) => (size && !name.includes("/api/") ? { name, size } : [])),
  );
  expect(loaded.filter(({ name }) => /assets\/(Registry|Markdown|Viewer|Chat|Procedures)-/.test(name))).toEqual([]);
  const bytes = loaded.reduce((sum, { size }) => sum + size, 0);
  console.info(`The first load is ${bytes} bytes in ${loaded.length} files.`);
  expect(bytes).toBeLessThan(250_000);
});

test("the page's policy stops what is not the console's own", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>text</b>"))).rejects.toThrow("TrustedHTML");
  const blocked = await page.evaluate(() => {
    fetch("http://other.test/").catch(() => {});
    return new Promise((resolve) =>
      addEventListener("securitypolicyviolation", (event) => event.blockedURI.includes("other") && resolve(event.effectiveDirective)),
    );
  });
  expect(blocked).toBe("connect-src");
  await expect.poll(() => lab.offences.join()).toContain("other.test"); // so the check that ends every test can fail
  await page.close();
  lab.offences = [];
});

test("a link logs in once, a token any time, and a revoked one shows at once", async ({ lab }) => {
  await lab.start();
  const first = await lab.open();
  await see(first.getByRole("banner"), "Simulated");
  await see(first.getByRole("banner"), "ada admin");
  const second = await lab.stranger();
  await second.goto(lab.login);
  await see(second, "That link has been used");
  await second.getByLabel("Your token").fill("tdm_wrong");
  await button(second, "Log in").click();
  await see(second, "This token is unknown here");
  await button(first, "Log out").click();
  await first.getByLabel("Your token").waitFor();

  const bo = await lab.logIn("bo", "operator");
  await lab.api("DELETE tokens/bo");
  await see(bo, "Your session has ended.");
});

test("a real machine is marked as live", async ({ lab }) => {
  await lab.start();
  await lab.kill();
  writeFileSync(join(lab.dir, "tandem.toml"), `control = { system = "tango", read_only = true }`);
  await lab.serve("127.0.0.1:0", ["serve"]);
  const top = (await lab.logIn("bo", "viewer")).getByRole("banner");
  await see(top, "LIVE · TANGO");
  expect(await top.innerText()).toMatch(/Read-only[^]*ring/);
});

test("the keyboard reaches the stop within a few keys", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await lab.go(page, "/runs");
  await button(page, "Log out").waitFor();
  for (let i = 0; i < 5; i++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await see(page, "The emergency stop is on.");
});

test("channels are found, watched against their limits, and show their alarms and history", async ({ lab }) => {
  const archive = await archiver();
  onTestFinished(archive.close);
  await lab.start(`archiver.url = "${archive.url}"`);
  const page = await lab.open();
  await page.getByRole("link", { name: "Channels" }).click();
  for (const [words, channel] of [
    ["horizontal corrector cell 1", corrector],
    ["bpm x cell 1", bpm],
  ]) {
    await page.getByLabel("Search by words").fill(words);
    await page.getByRole("checkbox", { name: channel }).check();
  }
  await page.reload();
  await see(page.getByRole("group", { name: corrector }), "Limits: -5 to 5 A");
  await lab.api("POST plans", { actions: [{ type: "write", channel: corrector, value: 5 }] });
  await page.getByRole("link", { name: /Approval needed/ }).click();
  await see(page.getByRole("alert"), "The rehearsal warns");
  await button(page, "Approve").click();
  await page.getByText("approved", { exact: true }).waitFor();
  await page.goBack();
  await see(page.getByRole("group", { name: bpm }), "INVALID");
  await page.getByLabel("Plot").selectOption("The last hour");
  await page.getByRole("img", { name: /History \(mA\).*61 points/ }).waitFor(); // the last sample holds to the end

  await lab.kill();
  await see(page.getByRole("group", { name: corrector }), "no reading");
});

test("runs are filtered, and the audit log is verified, searched and exported", async ({ lab }) => {
  await lab.start();
  await lab.reaches(await lab.api("POST plans?approve=true", { actions: [{ type: "write", channel: corrector, value: 0.5 }] }), "done");
  await lab.reaches(await lab.api("POST plans", { actions: [{ type: "write", channel: corrector, value: 77 }] }), "refused");
  await lab.api("POST stop", { reason: "Smoke in cell 3" });
  const page = await lab.open();
  await page.getByRole("link", { name: "Runs" }).click();
  const rows = page.locator("tbody tr");
  await expect.poll(() => rows.count()).toBe(2);
  await page.getByLabel("State").selectOption("refused");
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("refused")]);

  await visit(page, "Audit");
  await see(page, (await lab.api("GET audit/verify")).hash);
  await page.getByLabel("Search for").fill("smoke");
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Smoke in cell 3")]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export JSON lines" }).click()]);
  expect(JSON.parse((await (await download.createReadStream()).toArray()).join("")).action).toBe("stop.latched");
});
