import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "./lab.js";
import { button, inspect, see } from "./page.js";

test("a change set shows its diff, lands on its branch once approved, and waits for ever to be pushed", async ({ lab }) => {
  await lab.start(`code = { allow = ["*.py"], test = "true" }`);
  const write = (name, text) => writeFileSync(join(lab.dir, name), text);
  const git = (...args) => execFileSync("git", args, { cwd: lab.dir, encoding: "utf8" });
  write("calc.py", "def add(a, b):\n    return a - b\n");
  write("backlog.yaml", "tasks:\n  - id: fix-add\n    title: Make add add\n");
  const content = "def add(a, b):\n    return a + b  # <b>sum</b>\n";
  write("set.json", JSON.stringify({ rationale: "It subtracted.", changes: [{ path: "calc.py", action: "update", content }] }));
  git("init", "--quiet", "--initial-branch", "main");
  for (const [key, value] of Object.entries({ "user.name": "Test", "user.email": "test@example.org", "commit.gpgsign": "false" }))
    git("config", key, value);
  git("add", ".");
  git("commit", "--quiet", "--message", "Start");

  const page = await lab.open();
  const command = lab.cli("code", "run", "fix-add", "--no-pr", "--plan-file", join(lab.dir, "set.json"));
  await Promise.race([page.getByRole("link", { name: /Approval needed/ }).click(), command]);
  const diff = page.getByRole("group", { name: /Changes to .*calc\.py/ });
  await see(diff.locator(".removed"), "- return a - b");
  await see(diff.locator(".added"), "+ return a + b # <b>sum</b>");
  await inspect(page, "diff");
  await button(page, "Approve").click();
  await command;
  expect(git("show", "agent/fix-add:calc.py")).toBe(content);
  await page.getByRole("link", { name: "Follow its run" }).click();
  await see(page.getByRole("region", { name: "Timeline" }), "agent/fix-add is now at");

  const remote = join(lab.root, "origin.git");
  git("init", "--quiet", "--bare", remote);
  git("remote", "add", "origin", remote);
  git("push", "--quiet", "origin", "main");
  const push = lab.cli("code", "push", "fix-add");
  await Promise.race([page.getByRole("link", { name: /Approval needed/ }).click(), push]);
  await see(page.getByRole("group", { name: "Approval of a code" }), "never expires");
  await Promise.all([expect(push).rejects.toThrow("rejected by ada"), button(page, "Reject").click()]);
  expect(git("--git-dir", remote, "branch", "--list", "agent/*")).toBe("");
});
