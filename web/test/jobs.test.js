import { expect } from "vitest";
import { test } from "./lab.js";
import { button, pixels, see, visit } from "./page.js";

const [positive, negative] = [213, 32]; // the lobes' hues; water's atoms are red and white

test("both lobes of real xtb's orbitals are drawn, and follow the isovalue", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await visit(page, "Jobs");
  await page.getByLabel("Or open a file").setInputFiles({
    name: "w.xyz",
    mimeType: "text/plain",
    buffer: Buffer.from("\uFEFF3\r\n\r\nO 0 0 0.117\r\nH 0 0.757 -0.469\r\nH 0 -0.757 -0.469\r\n"),
  });
  await expect.poll(() => page.getByLabel("Geometry, as").inputValue()).toContain("O 0 0");
  await button(page, "Run xtb").click();
  await see(page.getByRole("region", { name: "Metrics" }), /^-5\.070/);
  const lobes = async (name) => pixels(page.getByRole("img", { name }), positive, negative);
  await expect.poll(async () => Math.min(...(await lobes("The HOMO at ±0.05")))).toBeGreaterThan(1500);
  const homo = await lobes("The HOMO at ±0.05");

  let deliver;
  const delivered = new Promise((resolve) => (deliver = resolve));
  await page.route(/lumo\.cube$/i, (route) => delivered.then(() => route.continue()));
  await page.getByLabel("Orbital").selectOption("LUMO");
  await expect.poll(async () => Math.max(...(await lobes("The LUMO at ±0.05")))).toBeLessThan(100);
  deliver();
  await expect.poll(async () => Math.min(...(await lobes("The LUMO at ±0.05")))).toBeGreaterThan(100);
  await expect.poll(async () => (await lobes("The LUMO at ±0.05")).some((count, i) => Math.abs(count - homo[i]) > homo[i] / 10)).toBe(true);
  await page.getByLabel("Orbital").selectOption("HOMO");
  await page.getByLabel("Isovalue").fill("0.25");
  await expect.poll(async () => (await lobes("The HOMO at ±0.25")).every((count, i) => count > 100 && count < 0.7 * homo[i])).toBe(true);
});

test("a Chapman-Jouguet state comes from real Cantera, and a wrong mixture keeps the form", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await lab.go(page, "/jobs");
  await page.getByLabel("Pressure (bar)").fill("-1");
  await button(page, "Run cj").click();
  await see(page.getByRole("alert"), /pressure/i);
  await page.getByLabel("Pressure (bar)").fill("");
  await button(page, "Run cj").click();
  await see(page.getByRole("region", { name: "Metrics" }), /^19[67]\d\.\d/); // NASA CEA gives 1968.7 m/s
});
