import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { letterOf, linesOf, newSince } from "../src/code/diff";
import { valueOf } from "../src/procedures/parameters";
import { test } from "./lab.js";
import { button, inspectWithPhone, see, visit } from "./page.js";

function repository(lab, files) {
  const git = (...args) => execFileSync("git", args, { cwd: lab.dir, encoding: "utf8" });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(lab.dir, name), text);
  git("init", "--quiet", "--initial-branch", "main");
  for (const [key, value] of Object.entries({ "user.name": "Test", "user.email": "test@example.org", "commit.gpgsign": "false" }))
    git("config", key, value);
  git("add", ".");
  git("commit", "--quiet", "--message", "Start");
  return git;
}

const edit = (old, text) => [{ call: ["edit_file", { path: "calc.py", old, new: text }] }, { text: "It is changed." }];

test("a coding task is started, commented on by the line, revised and approved", async ({ lab }) => {
  await lab.start(`code = { allow = ["*.py"], test = "true" }`);
  const git = repository(lab, { "calc.py": "def add(a, b):\n    return a - b\n" });
  lab.model.script.push(...edit("a - b", "a * b"), ...edit("a * b", "a + b"));
  const page = await lab.open();
  await visit(page, "Code");
  await page.getByLabel("What to change").fill("Make add add");
  await button(page, "Start").click();
  await see(page.locator(".added"), "return a * b");
  expect(await button(page, "Send back").isDisabled()).toBe(true);
  await button(page, "Comment on line 2 of calc.py").click();
  await page.keyboard.type("That is a <b>product</b>.");
  await inspectWithPhone(page, "review");
  await button(page, "Send back").click();

  await see(page, "This is a revision. ada sent the last one back.");
  expect(lab.model.requests[2].messages.at(-1).content).toContain("calc.py, line 2:\n>     return a * b\nThat is a <b>product</b>.");
  const revised = page.locator(".line", { hasText: "revised" });
  await expect.poll(() => revised.locator("code").allTextContents()).toEqual(["+    return a + b"]);
  expect(git("branch", "--list", "agent/*")).toBe("");
  await button(page, "Approve").click();
  await page.getByText("done", { exact: true }).first().waitFor();
  await expect.poll(() => git("branch", "--list", "agent/*")).toContain("agent/make-add-add");
  expect(git("show", "agent/make-add-add:calc.py")).toBe("def add(a, b):\n    return a + b\n");
});

test("a revision shows what it took out, a second reviewer keeps their comments, and the change is undone or asked for again", async ({
  lab,
}) => {
  await lab.start(`code = { allow = ["*.py"], test = "true" }`);
  const git = repository(lab, { "calc.py": "x = 1\n" });
  const propose = (...changes) => [{ call: ["propose_changes", { rationale: "Why not.", changes }] }, { text: "It is changed." }];
  const calc = (content) => ({ path: "calc.py", action: "update", content });
  lab.model.script.push(
    ...propose(calc("x = 2\nassert x\n"), { path: "junk.py", action: "create", content: "pass\n" }),
    ...propose(calc("x = 2\n"), { path: "junk.py", action: "delete" }),
  );
  const [ada, bo] = [await lab.open({ path: "/code" }), await lab.logIn("bo", "operator")];
  const goal = "Make it two\nand nothing else";
  await ada.getByLabel("What to change").fill(goal);
  await ada.getByLabel("Project").fill("optics");
  await button(ada, "Start").dblclick();
  await see(ada, "Send back gives the model your comments.");
  expect(await lab.api("GET runs?kind=code")).toMatchObject([{ project: "optics" }]);
  await bo.goto(ada.url());
  await button(bo, "Comment on line 2 of calc.py").click();
  await bo.keyboard.type("Keep this check.");
  await button(ada, "Comment on line 1 of junk.py").click();
  await ada.keyboard.type("No junk.");
  let sent = 0;
  ada.on("request", (request) => request.url().endsWith("/reject") && sent++);
  await button(ada, "Send back").evaluate((element) =>
    [1, 2].map((detail) => element.dispatchEvent(new MouseEvent("click", { bubbles: true, detail }))),
  );

  await see(bo.getByRole("group", { name: "Your unsent comments" }), "Keep this check.");
  await see(ada.getByRole("group", { name: "Taken out of calc.py" }), "+assert x");
  await see(ada, "No longer in the change: junk.py");
  expect([sent, await ada.getByText("were not sent").count()]).toEqual([1, 0]);
  expect(await ada.locator(".verdict").innerText()).toContain("junk.py, line 1:\n> pass\nNo junk.");
  await inspectWithPhone(ada, "revision");
  await button(ada, "Approve").click();
  await see(ada, "Undo takes that back.");
  const branch = git("branch", "--list", "agent/*").trim();

  await button(ada, "Undo").click();
  await button(ada, "Approve").click();
  await expect.poll(() => git("show", `${branch}:calc.py`)).toBe("x = 1\n");
  await bo.getByRole("link", { name: "Edit and run again" }).click();
  const fields = ["What to change", "Project", "Once it is approved"].map((label) => bo.getByLabel(label).inputValue());
  expect(await Promise.all(fields)).toEqual([goal, "optics", "branch"]);
});

test("a kept branch is pushed once approved, a failed push is tried again, and a push is undone", async ({ lab }) => {
  await lab.start(`code = { allow = ["*.py"], test = "true" }`);
  const git = repository(lab, { "calc.py": "x = 1\n" });
  const remote = join(lab.root, "origin.git");
  git("remote", "add", "origin", remote);
  lab.model.script.push(...edit("1", "2"));
  const run = await lab.api("POST code?project=optics", { goal: "Make it two", no_push: true });
  const page = await lab.open({ path: `/runs/${run.id}` });
  await button(page, "Approve").click();
  await button(page, "Push…").click();
  await button(page, "Approve").click();
  await see(page, "Press Push to try again.");

  git("init", "--quiet", "--bare", remote);
  await page.reload(); // or so quick a second press would count as half of a double click
  await button(page, "Push…").click();
  await see(page, "never expires");
  const [waiting] = await lab.api("GET runs?kind=code_push");
  expect(await lab.api("POST code/push", { task: "agent/make-it-two" })).toMatchObject({ id: waiting.id, project: "optics" });
  expect(git("--git-dir", remote, "branch")).toBe("");
  await button(page, "Approve").click();
  await see(page, "The remote has no web page");
  const pushed = () => git("--git-dir", remote, "show", "agent/make-it-two:calc.py");
  expect([pushed(), await button(page, "Push…").count()]).toEqual(["x = 2\n", 0]);

  await button(page, "Undo").click();
  await button(page, "Approve").click();
  await expect.poll(pushed).toBe("x = 1\n");
});

test("another of an improvement's attempts is read and chosen", async ({ lab }) => {
  await lab.start(`code = { allow = ["*.py"], test = "true" }`);
  const git = repository(lab, { "calc.py": "cost = 9\n", "bench.sh": "cut -d= -f2 calc.py\n" });
  let attempts = 0;
  lab.model.script.shift = () => {
    const { messages, tools = [] } = lab.model.requests.at(-1);
    if (messages.at(-1).role === "tool") return { text: "It is cheaper." };
    if (tools.some((tool) => tool.function.name === "write_prompt")) return { call: ["write_prompt", { prompt: "Lower the cost." }] };
    return edit("9", String(++attempts))[0];
  };
  const page = await lab.open();
  const command = lab.cli("improve", "Lower the cost", "--attempts", "2", "--measure", "sh bench.sh");
  await Promise.race([page.getByRole("link", { name: /Approval needed make attempts/ }).click(), command]);
  await button(page, "Approve").click();
  await Promise.race([page.getByRole("link", { name: /Approval needed commit/ }).click(), command]);
  await see(page.locator(".added"), "cost = 1");
  const other = await page.getByRole("option", { name: /measured 2/ }).getAttribute("value");
  await page.getByRole("combobox", { name: "Attempt" }).selectOption(other);
  await see(page.locator(".added"), "cost = 2");
  await button(page, `Approve attempt ${other}`).click();
  await command;
  expect(git("show", `${git("branch", "--list", "agent/*").trim()}:calc.py`)).toBe("cost = 2\n");
});

test("a diff's lines are numbered by their hunks, also where their text looks like a heading", () => {
  const lines = linesOf(["--- a/x", "+++ b/x", "@@ -7,2 +9,2 @@", " same", "--- old", "+++ new", "\\ No newline", "@@ -20 +22 @@", "+end"]);
  expect(lines.map(({ kind, number }) => number && `${kind} ${number}`).filter(Boolean)).toEqual([
    "same 9",
    "removed 8",
    "added 10",
    "added 22",
  ]);
  expect([...newSince(lines, lines.slice(0, 5))]).toEqual([5, 8]);
  const remarks = [" Why? ", " "].map((text) => ({ file: "x", line: lines[4], text }));
  expect(letterOf("", remarks)).toBe("x, removed line 8:\n> -- old\nWhy?");
});

test("a procedure's fields are read by their types, and what could be two things is refused", () => {
  const read = (types, text, more) => {
    const value = valueOf({ name: "p", required: false, types, ...more }, text);
    return value instanceof Error ? "refused" : value;
  };
  expect([read(["number"], "0,5"), read(["number"], " "), read(["number"], "1,000"), read(["number"], "x")]).toEqual([
    0.5,
    undefined,
    "refused",
    "refused",
  ]);
  expect([read(["integer", "null"], "12"), read(["integer"], "1.5"), read(["integer"], "10.000")]).toEqual([12, "refused", "refused"]);
  expect([read(undefined, "0,5"), read(undefined, "1,000"), read(undefined, "good.snp"), read(["string"], "007")]).toEqual([
    0.5,
    "refused",
    "good.snp",
    "007",
  ]);
  expect([read(["boolean"], "false"), read(["integer"], "2", { choices: [1, 2] }), read(["integer"], "3", { choices: [1, 2] })]).toEqual([
    false,
    2,
    "refused",
  ]);
  expect(["1,5", "1, 5"].map((text) => read(["array"], text, { items: ["number"] }))).toEqual(["refused", "1, 5"]);
});
