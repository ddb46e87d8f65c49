import type { Schemas } from "../api/types";

export type Write = Schemas["PlanWriteView"] & {
  /** Of its action. */
  type: string;
  rule?: { min?: number; max?: number };
};

/** A Family is writes to channels whose names differ only in their places, with the largest change first. */
export interface Family {
  pattern: string;
  members: Write[];
  /** In the order of their names, which follows the machine. */
  inOrder: Write[];
}

/** A place is a number, with its section's letter. A letter that could name a plane is no section. */
const places = /\d\d[A-GI-UW](?=-)|\d+/g;

/** reachOf is how far below and above its present value a write may take a channel, if those are numbers. */
export function reachOf({ now, new: next, range }: Write): [down: number, up: number] | undefined {
  const passed = [range?.min, range?.max, next].filter((value) => typeof value === "number");
  if (typeof now !== "number" || passed.length === 0) return undefined;
  return [Math.min(now, ...passed) - now, Math.max(now, ...passed) - now];
}

/** farthestOf is the largest distance that a write may move a channel, with its sign. */
export function farthestOf(write: Write): number | undefined {
  const reach = reachOf(write);
  return reach && (-reach[0] > reach[1] ? reach[0] : reach[1]);
}

/** sizeOf compares changes in any units, as shares of their channels' limits. One that cannot be measured so counts as the largest. */
export function sizeOf(write: Write): number {
  const farthest = farthestOf(write);
  const { min = NaN, max = NaN } = write.rule ?? {};
  const same = write.now !== null && !write.choices?.length && JSON.stringify(write.now) === JSON.stringify(write.new);
  if (farthest === undefined ? same : farthest === 0) return 0;
  return farthest !== undefined && max > min ? Math.abs(farthest) / (max - min) : Number.MAX_VALUE;
}

export function largestFirst(writes: Write[]): Write[] {
  return writes.toSorted((a, b) => sizeOf(b) - sizeOf(a));
}

/** patternOf is the names of one family, with a * for each place in which they differ. */
export function patternOf(names: string[]): string {
  const all = names.map((name) => name.match(places) ?? []);
  let place = -1;
  return names[0]!.replace(places, (first) => {
    place++;
    return all.every((own) => own[place] === first) ? first : "*";
  });
}

function gather<T>(items: T[], keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return [...groups.values()];
}

/** byKind splits a family at a number that has few values, each with many channels. That names a kind, as in Q1D and Q2D. */
function byKind(members: Write[]): Write[][] {
  const [mostKinds, fewestMembers] = [4, 8];
  for (const place of members[0]!.channel.match(places)?.keys() ?? []) {
    const kinds = gather(members, ({ channel }) => channel.match(places)![place]!);
    const large = kinds.every((kind) => new Set(kind.map(({ channel }) => channel)).size >= fewestMembers);
    if (kinds.length > 1 && kinds.length <= mostKinds && large) return kinds.flatMap(byKind);
  }
  return [members];
}

/** familiesOf puts first the family with the largest change. What cannot be undone is never folded in with what can. */
export function familiesOf(writes: Write[]): Family[] {
  const groups = gather(largestFirst(writes), (w) => [w.channel.replace(places, "*"), w.units, w.undoable, !reachOf(w)].join("\n"));
  const families = groups.flatMap(byKind).sort((a, b) => sizeOf(b[0]!) - sizeOf(a[0]!));
  return families.map((members) => ({
    pattern: patternOf(members.map(({ channel }) => channel)),
    members,
    inOrder: members.toSorted((a, b) => a.channel.localeCompare(b.channel, "en", { numeric: true })),
  }));
}

/** foldNotes says once what is said in the same words of several channels of a family. */
export function foldNotes(notes: string[]): string[] {
  const subjectOf = (note: string): string => note.split(" ", 1)[0]!;
  const alike = gather([...new Set(notes)], (note) => subjectOf(note).replace(places, "*") + note.slice(subjectOf(note).length));
  return alike.flatMap((group) =>
    group.length < 3
      ? group
      : `Each of ${group.length} channels of ${patternOf(group.map(subjectOf))}${group[0]!.slice(subjectOf(group[0]!).length)}`,
  );
}
