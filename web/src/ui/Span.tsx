import type { ReactNode } from "react";

interface Props {
  min?: number;
  max?: number;
  now: unknown;
  next?: unknown;
  range?: { min: number; max: number };
}

/** Span draws values between their limits: a ring for now, a dot for next, and a band for all that is passed. The figures stand beside it. */
export function Span({ min, max, now, next, range }: Props): ReactNode {
  if (min === undefined || max === undefined || !(max > min)) return null;
  const at = (x: number): number => Math.min(100, Math.max(0, (100 * (x - min)) / (max - min)));
  const passed = range && [range.min, range.max, typeof now === "number" ? now : range.min].map(at);
  return (
    <span className="span" aria-hidden>
      {passed && <i className="band" style={{ left: `${Math.min(...passed)}%`, right: `${100 - Math.max(...passed)}%` }} />}
      {typeof now === "number" && <i className="now" style={{ left: `${at(now)}%` }} />}
      {typeof next === "number" && <i className="next" style={{ left: `${at(next)}%` }} />}
    </span>
  );
}
