/** A Line of a unified diff. Its number is in the new file or, if it is removed, in the old one. */
export interface Line {
  text: string;
  kind: "hunk" | "added" | "removed" | "same";
  number?: number;
}

export function linesOf(diff: string[]): Line[] {
  let [before, after, begun] = [0, 0, false];
  return diff.map((text): Line => {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(text);
    if (hunk) [before, after, begun] = [Number(hunk[1]), Number(hunk[2]), true];
    if (hunk || !begun || text.startsWith("\\")) return { text, kind: "hunk" };
    if (text.startsWith("-")) return { text, kind: "removed", number: before++ };
    if (text.startsWith("+")) return { text, kind: "added", number: after++ };
    before++;
    return { text, kind: "same", number: after++ };
  });
}

/** A Remark is a reviewer's comment on one line. */
export interface Remark {
  file: string;
  line: Line;
  text: string;
}

/** letterOf is what the model is sent: the comment on the whole, and each remark with its place and its line. */
export function letterOf(whole: string, remarks: Remark[]): string {
  const placed = remarks
    .filter(({ text }) => text.trim())
    .map(({ file, line, text }) => {
      const place = `${file}, ${line.kind === "removed" ? "removed line" : "line"} ${line.number}`;
      return `${place}:\n> ${line.text.slice(1, 201)}\n${text.trim()}`;
    });
  return [whole.trim(), ...placed].filter(Boolean).join("\n\n");
}

/** newSince gives the places of the changed lines that an earlier diff of the file did not have as often. */
export function newSince(lines: Line[], earlier: Line[]): Set<number> {
  const isChange = ({ kind }: Line): boolean => kind === "added" || kind === "removed";
  const left = new Map<string, number>();
  for (const { text } of earlier.filter(isChange)) left.set(text, (left.get(text) ?? 0) + 1);
  const places = new Set<number>();
  lines.forEach((line, place) => {
    if (!isChange(line)) return;
    if (left.get(line.text)) left.set(line.text, left.get(line.text)! - 1);
    else places.add(place);
  });
  return places;
}
