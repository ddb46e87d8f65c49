import { expect } from "vitest";
import { blocks } from "./blocks.js";
import { bpm, corrector, test } from "./lab.js";
import { button, inspectWithPhone, say, see } from "./page.js";

test("a reply streams, also across a reload, and its tool call can be opened", async ({ lab }) => {
  await lab.start();
  let finish;
  const rest = new Promise((resolve) => (finish = resolve));
  lab.model.script.push({ call: ["get_parameter", { channels: [corrector] }] }, { text: ["It stands at ", rest] });
  const page = await lab.open();
  await say(page, "Where is the corrector?");
  await see(page, "It stands at");
  await page.reload();
  await see(page, "It stands at");
  finish("**zero**.");
  await page.locator("strong", { hasText: "zero" }).waitFor();
  expect(await page.getByText("It stands at").allInnerTexts()).toEqual(["It stands at zero."]);
  await page.getByText("get_parameter").click();
  await see(page.getByRole("group", { name: "Arguments" }), corrector);
  await see(page.getByRole("group", { name: "Result" }), '"summary"');
  await page.getByRole("navigation", { name: "Conversations" }).getByText("Where is the corrector?").waitFor();
});

test("with the fixed phrases picked, launch_display opens a live panel", async ({ lab }) => {
  await lab.start();
  const page = await lab.open();
  await page.getByLabel("Model").selectOption("phrases");
  await say(page, `plot ${corrector}, ${bpm}`);
  const tile = page.getByRole("group", { name: "Live panel" }).getByRole("group", { name: corrector });
  await see(tile, "0 A");
  await lab.api("POST plans?approve=true", { actions: [{ type: "write", channel: corrector, value: 0.25 }] });
  await see(tile, "0.25 A");
  await page.getByRole("img", { name: /Live values \(mm\)/ }).waitFor();
  expect(lab.model.requests).toEqual([]);
});

test("a task passes both approvals, and can be sent back", async ({ lab }) => {
  await lab.start();
  lab.model.script.push({ text: "The RF tripped." }, { text: "The RF tripped after a vacuum burst." });
  const page = await lab.open();
  await page.getByRole("link", { name: "Tasks" }).click();
  await page.getByLabel("Instructions").fill("Why was the beam lost?");
  await page.getByLabel("Agent").selectOption("diagnostics");
  await button(page, "Submit").click();
  const first = page.getByRole("group", { name: "Approval of a task" });
  await see(first, "Estimated cost");
  await see(first, /^\$0\.\d+/);
  expect(lab.model.requests).toEqual([]);
  await button(first, "Approve").click();

  const second = page.getByRole("group", { name: "Approval of a response" });
  await see(second, "The RF tripped.");
  await second.getByLabel("Comment").fill("Check the vacuum");
  await button(second, "Send back").click();
  await see(second, "after a vacuum burst");
  expect(lab.model.requests[1].messages.at(-1).content).toContain("Check the vacuum");
  await button(second, "Approve").click();
  await page.getByText("done", { exact: true }).waitFor();
  expect((await lab.api("GET runs?kind=task"))[0].reply).toBe("The RF tripped after a vacuum burst.");
});

test("a budget that an admin sets warns everyone at 80%", async ({ lab }) => {
  await lab.start();
  const [admin, wall] = [await lab.open(), await lab.logIn("wall", "viewer")];
  await admin.getByRole("link", { name: "Budgets" }).click();
  await admin.getByLabel("Tokens a day").fill("100,000");
  await button(admin, "Save limits of default").click();
  await see(admin, "Saved.");
  lab.model.script.push({ text: "That was dear.", tokens: 85_000 });
  await lab.api("POST messages", { message: "Think hard" });
  await see(wall.getByRole("region", { name: "Warnings" }), "Project default has used 85,000 tokens of the 100,000 tokens for today.");
  await see(admin.getByRole("group", { name: "Project default, tokens" }), "85% used");
  await admin.getByRole("row", { name: /default scripted 1 85,000/ }).waitFor();
  await admin.getByLabel("Of", { exact: true }).selectOption("default");
  await admin.getByLabel("Split by").selectOption("Model");
  await admin.getByRole("img", { name: /Usage by day: scripted, daily limit/ }).waitFor();
  await lab.go(wall, "/budgets");
  expect(await wall.getByLabel("Tokens a day").isDisabled()).toBe(true);
});

test("two admins who edit one budget keep both their changes", async ({ lab }) => {
  await lab.start();
  const [first, second] = [await lab.open(), await lab.logIn("grace", "admin")];
  for (const page of [first, second]) await lab.go(page, "/budgets");
  await first.getByLabel("Tokens a day").fill("100000");
  await first.getByLabel("Dollars a day").fill("1.1250");
  await second.getByLabel("Dollars a day").fill("70");
  await second.getByLabel("Tokens a conversation").fill("5000");
  await button(first, "Save limits of default").click();
  await see(first, "Saved.");
  await button(second, "Save limits of default").click();
  await see(second, "has changed the budget");
  await see(second, "Dollars a day now has their 1.125, in place of your 70.");
  expect(await second.getByLabel("Tokens a day").inputValue()).toBe("100000");
  await button(second, "Save limits of default").click();
  await see(second, "Saved.");
  expect(await lab.api("GET budgets/default")).toMatchObject({ daily_tokens: 100000, daily_usd: 1.125, thread_tokens: 5000 });

  // A limit that is typed straight after a project's name is that project's.
  await second.getByLabel("Project", { exact: true }).fill("optics");
  await second.getByLabel("Tokens a day").fill("5");
  await second.keyboard.press("Enter");
  await expect.poll(async () => (await lab.api("GET budgets/optics")).daily_tokens).toBe(5);
  await lab.api("POST projects/optics/tasks", { instructions: "Why?" });
  await second.getByRole("link", { name: "Tasks" }).click();
  await second
    .getByRole("row", { name: /Why\?.*is 5 tokens/ })
    .getByRole("link", { name: /limit in Budgets/ })
    .waitFor();
  await inspectWithPhone(second, "held-task");
  await see(second.getByRole("row", { name: /Why\?/ }), "“Tokens a day” of project optics");
  await see(second, /Project optics has 5 tokens left for today, and the next model call may take up to [\d,]+ tokens/);
  expect(await second.locator("body").innerText()).not.toContain("daily_tokens");
  await second.setViewportSize({ width: 390, height: 844 });
  expect(await second.getByRole("group", { name: "Tasks" }).evaluate((list) => list.scrollWidth - list.clientWidth)).toBe(0);
});

test("a model's words stay text", async ({ lab }) => {
  await lab.start();
  const markup = `<img src="http://other.test/a.png"><button>Approve</button>`;
  lab.model.script.push({
    text: `Look: ${markup} ![b](http://other.test/b.png) [here](http://other.test/c) SR0*A-PC-Q*D &amp; \u202Eback &#x202E;too`,
  });
  const page = await lab.open();
  await say(page, markup);
  await see(page, `Look: ${markup} b (http://other.test/b.png) here (http://other.test/c) SR0*A-PC-Q*D & \\u202eback \\u202etoo`);
  expect(await page.locator(".turn :is(img, button, a[href*=other])").count()).toBe(0);
});

test("no label, unit or choice of a model's block can reorder or hide text", async ({ lab }) => {
  await lab.start();
  const odd = "a\u202Eb";
  const fields = ["text", "boolean", "choice"].map((type) => ({
    name: type,
    label: odd,
    type,
    ...(type === "choice" && { choices: [odd] }),
  }));
  const ui_blocks = [
    { type: "panel", panel: { items: [{ label: odd, value: odd, units: odd }] } },
    { type: "chart", chart: { series: [{ name: odd, x: [1, 2], y: [1, 2] }] } },
    { type: "form", form: { submit: odd, fields } },
  ];
  lab.model.script.push({ call: ["give_result", { ui_blocks }] }, { text: "There." });
  const page = await lab.open();
  await say(page, "Show me");
  await page.locator(".u-legend").waitFor();
  const shown = (await page.locator(".block").allTextContents()).join();
  expect(shown).not.toContain("\u202E");
  expect(shown.split("a\\u202eb").length - 1).toBe(9);
});

test("what the runtime adds to get a structured result does not pass for the person's words", async ({ lab }) => {
  await lab.start();
  lab.model.script.push({ text: "It is 2." }, { call: ["give_result", { result: { slope: 2 } }] }, { text: "There it is." });
  const page = await lab.open();
  const turn = await lab.api("POST messages", { message: "Fit the slope", result_schema: { type: "object", required: ["slope"] } });
  await lab.go(page, `/chat/${turn.thread_id}`);
  await see(page, "There it is.");
  await see(page.locator(".block"), '"slope": 2');
  await see(page, "The result must fit a schema");
  expect(await page.locator(".asked > p").allInnerTexts()).toEqual(["Fit the slope"]);
  expect(await page.locator(".turn").innerText()).not.toContain("[Tandem]");
});

test("every type of block is drawn, and a submitted form continues the conversation", async ({ lab }) => {
  await lab.start();
  const scan = await lab.api("POST plans?approve=true", {
    actions: [{ type: "scan", channel: corrector, start: 0, stop: 0.2, steps: 3, read: [bpm] }],
  });
  await lab.reaches(scan, "done");
  const image = { type: "image", title: "The scan", image: { path: `runs/${scan.id}/scan-1.png` } };
  lab.model.script.push({ call: ["give_result", { ui_blocks: [image, ...blocks] }] }, { text: "Which plane?" }, { text: "Going on." });
  const page = await lab.open();
  await say(page, "How is the ring?");
  for (const text of ["299.8", "alarm", "The lifetime follows the pressure", "<b>8.1e-9</b>", '"cause": "outgassing"'])
    await see(page.locator(".block"), text);
  await page.getByRole("img", { name: "Lifetime: today, yesterday; 25 points" }).waitFor();
  await expect.poll(() => page.getByAltText("The scan").evaluate((img) => img.naturalWidth)).toBeGreaterThan(100);

  await page.getByLabel("Amplitude (A)").fill("much");
  await see(page, "Type a number");
  await page.getByLabel("Amplitude (A)").fill("0.25");
  await page.getByLabel("Plane").selectOption("y");
  await button(page, "Go on").click();
  await see(page, "Going on.");
  expect(JSON.parse(lab.model.requests[2].messages.at(-1).content)).toEqual({ plane: "y", amplitude: 0.25, log: true });
  expect(await button(page, "Go on").isDisabled()).toBe(true);
});

test("a chart with a gap is drawn, and failed code keeps its traceback and its SVG", async ({ lab }) => {
  await lab.start();
  const code = `open("a.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="9"/>')\n{}["lost"]`;
  const chart = { type: "chart", title: "Beam", chart: { series: [{ name: "I", x: [1, 2, 3], y: [300, null, 299] }] } };
  lab.model.script.push({ call: ["execute_code", { code }] }, { call: ["give_result", { ui_blocks: [chart] }] }, { text: "There." });
  const page = await lab.open();
  await say(page, "Show me");
  await see(page, "There.");
  await page.getByRole("img", { name: /^Beam: I/ }).waitFor();
  await see(page.getByRole("group", { name: "Output" }), "KeyError: 'lost'");
  await expect.poll(() => page.getByAltText(/a\.svg$/).evaluate((img) => img.naturalWidth)).toBe(40);
});
