import { expect, test } from "vitest";
import { editOf } from "../src/approvals/edit";
import { objection } from "../src/blocks/schemas";
import { storyOf } from "../src/chat/story";
import { align } from "../src/plot/align";
import { parseNumber, visible } from "../src/ui/format";
import { blocks } from "./blocks.js";

/** seeded is Park and Miller's generator. */
const seeded = (state) => () => (state = (state * 48271) % 2147483647) / 2147483647;

test("a number is read as people type it, and never guessed", () => {
  const read = { " 1.5 ": 1.5, "1,5": 1.5, "0,125": 0.125, "−2": -2, "+.5": 0.5, "1E-3": 0.001, "1 000": 1000, "1,000,000": 1e6 };
  for (const [typed, value] of Object.entries(read)) expect(parseNumber(typed), typed).toBe(value);
  for (const typed of ["", " ", "1,000", "1.000,5", "0x10", "1 5", "Infinity", "1e999", "5 A", "-"])
    expect(parseNumber(typed), typed).toBeInstanceOf(Error);
});

test("every printed number is read back, and any other text gives a finite number or a message", () => {
  const random = seeded(1);
  for (let i = 0; i < 5000; i++) {
    const x = (random() - 0.5) * 10 ** Math.floor(random() * 60 - 30);
    expect(parseNumber(String(x))).toBe(x);
    const noise = parseNumber(Array.from({ length: random() * 9 }, () => "0129.,e-+ −x"[Math.floor(random() * 12)]).join(""));
    expect(noise instanceof Error || Number.isFinite(noise)).toBe(true);
  }
});

test("what would hide in a diff is spelled out, as the terminal does", () => {
  expect(visible("a\u200bb\u2028\u{e0041}\u202e\x1b")).toBe("a\\u200bb\\u2028\\U000e0041\\u202e\\u001b");
  expect(visible("µA\t\n👩\u200d🔬")).toBe("µA\t\n👩\u200d🔬");
});

test("aligning series keeps every point, on a rising axis", () => {
  const random = seeded(2);
  const pairs = (x, y) => x.flatMap((at, i) => (y[i] === undefined ? [] : `${at} ${y[i]}`)).sort();
  for (let i = 0; i < 300; i++) {
    const some = () => Array.from({ length: random() * 7 }, () => Math.floor(random() * 5));
    const shared = [some(), some().sort(), some().sort().reverse(), undefined][i % 4];
    const series = [0, 1, 2].map(() => shared ?? some()).map((x) => ({ x, y: x.map(() => (random() < 0.2 ? null : random())) }));
    const [x, ...ys] = align(series);
    expect(x).toEqual(x.toSorted());
    expect(ys.map((y) => pairs(x, y))).toEqual(series.map((one) => pairs(one.x, one.y)));
  }
});

test("a block that fails its schema is not drawn", () => {
  expect(blocks.map(objection)).toEqual(blocks.map(() => undefined));
  expect(objection({ type: "constructor" })).toContain("does not know");
  expect(objection({ type: "table" })).toContain("table");
  expect(objection({ type: "image", image: { path: "https://other.test/a.png" } })).toContain("not an artifact");
  expect(objection({ type: "chart", chart: { series: [{ name: "a", x: [1], y: [] }] } })).toContain("differ in length");
  expect(objection({ type: "form", form: { fields: [{ name: "a", type: "password" }] } })).toContain("fields.0.type");
});

test("an edit names only what differs, and nothing of an unticked action", () => {
  const proposal = {
    plan: {
      actions: [
        { type: "write", value: "On" },
        { type: "scan", steps: 5 },
      ],
    },
    actions: [1, 2].map((number) => ({ number, chosen: true })),
  };
  expect(editOf(proposal, new Set([2, 1]), { "1.value": "On", "2.steps": "5.0" }).changes).toEqual({});
  expect(editOf(proposal, new Set([1]), { "1.value": "1", "2.steps": "x" })).toEqual({
    changes: { only: [1], set: { "1.value": "1" } },
    errors: {},
  });
  expect(editOf(proposal, new Set(), {}).changes).toEqual({ only: [] });
});

test("a typed list whose spacing shows decimal commas is not taken as twice as many values", () => {
  const proposal = { plan: { actions: [{ type: "scan", values: [1, 2] }] } };
  const edit = (text) => editOf(proposal, new Set([1]), { "1.values": text });
  for (const text of ["[0,5, 1,5]", "[ -1, -0,5,  0 ]", "[1, 1,25]", "[0,5 , 1,5]", "[1 ,0,5]", "[0,5, 1.5]", "[0, 1,5e-3]"]) {
    expect(edit(text), text).toEqual({ changes: {}, errors: { "1.values": expect.stringContaining("one number or two") } });
  }
  for (const text of ["[0,5,1,5]", "[ 0,5 ]", "[0, 5, 1, 5]", "[1,2,3, 4]", "[0.5,1.5, 2]"]) {
    expect(edit(text).changes.set, text).toEqual({ "1.values": JSON.parse(text) });
  }
});

test("what was streamed before a retry is void, and a subagent's words are not the turn's", () => {
  const event = (type, text, run = "r1") => ({ type, run, data: { text } });
  const story = storyOf("r1", [
    event("model.text", "Hal"),
    event("model.retry", "cut off"),
    event("model.text", "other", "r2"),
    event("model.text", "Who"),
    event("model.text", "le"),
  ]);
  expect(story.map((beat) => beat.text ?? beat.id)).toEqual(["cut off", "r2", "Whole"]);
});
