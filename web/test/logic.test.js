import { expect, test } from "vitest";
import { serverAhead, setClock } from "../src/api/clock";
import { editOf } from "../src/approvals/edit";
import { familiesOf, foldNotes } from "../src/approvals/families";
import { objection } from "../src/blocks/schemas";
import { limitOf, textOf } from "../src/budgets/limit";
import { storyOf } from "../src/chat/story";
import { align, held } from "../src/plot/align";
import { labelsOf, padded, ticksOf } from "../src/plot/scale";
import { apart, brief, number, parseNumber, parseWhole, visible } from "../src/ui/format";
import { nameFor } from "../src/watches/words";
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

test("a number is rounded, and never padded with digits that it does not have", () => {
  expect([499681234.5, 1234567.891234, 0.1 + 0.2, 8.1e-9, 1.23456789e20].map((x) => number(x))).toEqual([
    "499681234.5",
    "1234567.891",
    "0.3",
    "8.1e-9",
    "1.23457e+20",
  ]);
  expect([brief(499681234.5, 3), brief(1.23456, 2), brief(8.123e-9, 2), brief(-0.0001, 2), brief([1.26, 2], 1)]).toEqual([
    "499681234.5",
    "1.23",
    "8.12e-9",
    "-0.0001",
    "[1.3, 2]",
  ]);
  const random = seeded(3);
  for (let i = 0; i < 5000; i++) {
    const x = (random() - 0.5) * 10 ** Math.floor(random() * 60 - 30);
    const [digits, power = 0] = number(x).split("e");
    const lastPlace = 10 ** (power - (digits.split(".")[1]?.length ?? 0));
    expect(Math.abs(Number(number(x)) - x), String(x)).toBeLessThanOrEqual(0.51 * lastPlace);
    const near = [1, 2, 3].map((k) => x * (1 + k * 10 ** -Math.ceil(random() * 14)));
    expect(new Set(near.map((one) => apart(one, near))).size).toBe(new Set(near).size);
  }
});

test("a count may be grouped in any usual way, and has no decimals", () => {
  for (const typed of ["10.000", "10,000", "10 000", "10\u202f000", "10'000", "10_000", "1e4", "+10.000", " 10000 ", "10000.0"])
    expect(parseWhole(typed), typed).toBe(10_000);
  expect(parseWhole("1.000.000")).toBe(1e6);
  for (const typed of ["10.5", "1.000,000", "10.00.0", "0.100", "1000.000", "10,0000", "10.00", "", "1e30"])
    expect(parseWhole(typed), typed).toBeInstanceOf(Error);
});

test("money is read with its thousands and cents, and a stored limit is read back", () => {
  for (const typed of ["1,000.50", "$1.000,50", "1 000,5", "1'000.50", "1000,5"]) expect(limitOf("daily_usd", typed), typed).toBe(1000.5);
  for (const typed of ["1.000", "1,000", "+1.000", "1.000.50", "-1"]) expect(limitOf("daily_usd", typed), typed).toBeInstanceOf(Error);
  const random = seeded(1);
  for (let i = 0; i < 2000; i++) {
    const usd = Math.floor(random() * 10 ** (i % 8)) / 10 ** (i % 5);
    expect(limitOf("daily_usd", textOf(usd))).toBe(usd);
  }
});

test("an axis has ticks that differ and read true, at any size", () => {
  const random = seeded(4);
  for (let i = 0; i < 3000; i++) {
    const middle = (random() - 0.5) * 10 ** Math.floor(random() * 200 - 100);
    const [min, max] = padded(middle, middle + (i % 5 && Math.abs(middle) * 10 ** (2 - random() * 16)), 0.1);
    const ticks = ticksOf(min, max, 6);
    expect(ticks.length, `${min} to ${max}`).toBeGreaterThan(1);
    expect(new Set(labelsOf(ticks)).size).toBe(ticks.length);
    expect(labelsOf(ticks).map((label) => Number(label.replaceAll(",", "")))).toEqual(ticks.map((tick) => tick + 0));
  }
});

test("a stepped value lasts until its gap begins", () => {
  expect(held({ x: [1, 5, 6, 7], y: [2, null, null, 3] })).toEqual({ x: [1, 5, 5, 6, 7], y: [2, 2, null, null, 3] });
});

test("the clock follows the server's, and a late answer leaves it alone", () => {
  setClock(60_010, 0, 20);
  const ahead = serverAhead();
  expect(Math.abs(ahead - 60_000)).toBeLessThanOrEqual(10);
  setClock(63_010, 3000, 3520);
  setClock(66_510, 6000, 6520);
  expect(serverAhead()).toBe(ahead);
  setClock(9010, 9000, 9020);
  expect(Math.abs(serverAhead())).toBeLessThanOrEqual(10);
});

test("families hold every write once, and rank changes by their share of the limits", () => {
  const write = (channel, to, max, undoable = true) => ({ channel, now: 0, new: to, units: "A", undoable, rule: { min: -max, max } });
  const writes = [1, 2, 3].flatMap((n) => [write(`SR0${n}A-Q-01`, 2 * n, 100), write(`SR0${n}S-H-01`, -n, 5), write(`V${n}`, 0, 1, n > 1)]);
  expect(familiesOf(writes).map(({ pattern, members }) => [pattern, members.map((member) => member.new)])).toEqual([
    ["SR*-H-01", [-3, -2, -1]],
    ["SR*-Q-01", [6, 4, 2]],
    ["V1", [0]],
    ["V*", [0, 0]],
  ]);
  expect(foldNotes(["Q1 is slow", "Q2 is slow", "Q3 is slow", "Q4 is hot"])).toEqual(["Each of 3 channels of Q* is slow", "Q4 is hot"]);
});

test("a watch's own name keeps its bound's sign and decimals", () => {
  const names = ["5", "-5", "−0,25"].map((value) => nameFor({ channel: "BPM1:X", when: "below", value, every: "" }));
  expect(names).toEqual(["BPM1-X-below-5", "BPM1-X-below-minus-5", "BPM1-X-below-minus-0.25"]);
});
