import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { hintPatterns, inConsoleTerms } from "../src/ui/hints";
import { noteInConsoleTerms, notePatterns } from "../src/ui/notes";
import { test } from "./lab.js";
import { say, see } from "./page.js";

/** The words of these reach only a terminal, a file, a model or another program. */
const elsewhere =
  /_test\.go$|^(cli|chat|doctor|eval|manual|security|upkeep|testenv|compute\/batch|server\/(remote|mcp|webhook|openapi|server\.go)|agent\/hints|gate\/(ask|export))/;

/** sayings is every sentence-like string of the server's source, with an id for each value that is filled in. */
function sayings() {
  const root = join(import.meta.dirname, "../../internal");
  const token = /\/\/.*|`[^`]*`|'(?:[^'\\]|\\.)+'|"(?:[^"\\\n]|\\.)*"/g;
  return readdirSync(root, { recursive: true })
    .filter((file) => file.endsWith(".go") && !elsewhere.test(file))
    .flatMap((file) => {
      const source = readFileSync(join(root, file), "utf8");
      return [...source.matchAll(token)]
        .filter(([literal]) => /^["`].* .* /.test(literal))
        .map(({ 0: literal, index }) => ({
          text: literal.slice(1, -1).replace(/%[sdqw]/g, "rabcdefgh23"),
          isHint: /(WithHint\(|Define\("[\w.]+", [\w.]+,\s*)$/.test(source.slice(Math.max(0, index - 120), index)),
        }));
    });
}

const rewritten = (hint) =>
  inConsoleTerms(hint)
    .map(({ text }) => text)
    .join(" ");

/** What the console has no button or field for. A new command or flag belongs here, or needs a rule. */
const terminalOnly = new RegExp(
  [
    "`tandem (serve|worker|init|demo|doctor|backup|env|errors|manual|modules|notes|knobs|search|display`|--version)[^`]*`?",
    "`tandem (code (list|split|loop)|limits (draft|import)|runs watch|tokens create[^`]*(admin`|` on the server))[^`]*`?",
    "--(dir|answer|scope|json|continue-on-collection-errors)",
    "--approve is for a plan file|or approve with --only NUMBER|`poetry add --lock`|/skill in the chat",
  ].join("|"),
  "g",
);

test("nothing that the server says names a command or a flag for what the console can do", () => {
  const shown = sayings().map(({ text, isHint }) => (isHint ? rewritten(text) : noteInConsoleTerms(text)));
  const forTerminal = /(`|as in )tandem [a-z-]| --[a-z]|TANDEM_TOKEN| \/(clear|provider)\b/;
  expect(shown.filter((text) => forTerminal.test(text.replace(terminalOnly, "")))).toEqual([]);
});

test("every rule still fits something that the server says", () => {
  const all = sayings();
  const sentences = all.filter(({ isHint }) => isHint).flatMap(({ text }) => text.split(/(?<=\.) (?=[A-Z`])/));
  expect(hintPatterns.filter((fits) => !sentences.some((text) => fits.test(text)))).toEqual([]);
  expect(notePatterns.filter((fits) => !all.some(({ text }) => fits.test(text)))).toEqual([]);
});

test("a hint leads to its run, and says where a command that stays is typed", () => {
  expect(inConsoleTerms("Put it back with `tandem undo rabcdefgh23`, or accept it as it is with `tandem runs keep rabcdefgh23`.")).toEqual([
    { text: expect.stringContaining("press Undo"), href: "/runs/rabcdefgh23" },
  ]);
  expect(rewritten("Make room: `tandem doctor store` says what takes it.")).toBe(
    "Make room: `tandem doctor store` (at the server’s terminal) says what takes it.",
  );
});

test("the fixed phrases point to the console's pages, and a model's words stay its own", async ({ lab }) => {
  await lab.start();
  lab.model.script.push({ text: "`tandem procedures list` lists the procedures." });
  const page = await lab.open();
  await say(page, "list procedures");
  await see(page, "tandem procedures list");
  await lab.go(page, "/chat");
  await page.getByLabel("Model").selectOption("phrases");
  await say(page, "list procedures");
  await see(page, "The Procedures page lists them.");
  await say(page, "help");
  await see(page, "No model is in use, so");
});
