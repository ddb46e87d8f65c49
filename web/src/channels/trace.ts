/** A Trace is by the time of arrival, in seconds, since servers' clocks may differ. A null starts a time without a usable value. */
export interface Trace {
  x: number[];
  y: (number | null)[];
  units: string;
}

const mostPoints = 6000;

export function plottable({ value, severity }: { value: unknown; severity: string }): number | null {
  return typeof value === "number" && severity !== "INVALID" ? value : null;
}

/** extended adds a point, and drops those that no longer bear on the last so many seconds. */
export function extended(trace: Trace | undefined, at: number, value: number | null, seconds: number): Trace {
  const { x, y, units } = trace ?? { x: [], y: [], units: "" };
  const firstRecent = x.findIndex((time) => time >= at - seconds);
  const from = Math.max(0, (firstRecent < 0 ? x.length : firstRecent) - 1, x.length - mostPoints);
  return { x: [...x.slice(from), Math.max(at, x.at(-1) ?? at)], y: [...y.slice(from), value], units };
}
