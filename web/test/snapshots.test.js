import { expect } from "vitest";
import { corrector, test } from "./lab.js";
import { button, inspectWithPhone, see } from "./page.js";

test("two snapshots are compared with each other, whatever the machine has now", async ({ lab }) => {
  await lab.start();
  const set = async (value) =>
    lab.reaches(await lab.api("POST plans?approve=true", { actions: [{ type: "write", channel: corrector, value }] }), "done");
  for (const [name, value] of Object.entries({ monday: 0.25, tuesday: 0.5 })) {
    await set(value);
    await lab.api("POST snapshots", { name, channels: ["SR01A-PC-HSTR-*:SETI"] });
  }
  await set(0.25);
  const page = await lab.open({ path: "/snapshots?file=snapshots/monday.snp" });
  await see(page, "Different: 0 of");
  await page.getByLabel("Compare with").selectOption("tuesday.snp");
  await see(page, "Different: 1 of");
  const table = page.getByRole("group", { name: "Differences" });
  expect((await table.getByRole("columnheader").allTextContents()).slice(1, 3)).toEqual(["monday.snp", "tuesday.snp"]);
  expect((await table.getByRole("cell").allTextContents()).slice(0, 3)).toEqual([corrector, "0.25", "0.5"]);
  expect(await button(page, /Propose to restore/).count()).toBe(0);
  await inspectWithPhone(page, "two-snapshots");
});
