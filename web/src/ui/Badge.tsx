import { Ban, Check, CircleDashed, CirclePause, Clock, LoaderCircle, OctagonX, TriangleAlert, X, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

export type Tone = "plain" | "info" | "good" | "warn" | "bad";

/** A Badge says its meaning in a word and a shape, and only then in a colour. */
export function Badge({ tone, icon: Icon, children }: { tone: Tone; icon?: LucideIcon; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      {Icon && <Icon />}
      {children}
    </span>
  );
}

const states: Record<string, [Tone, LucideIcon]> = {
  queued: ["plain", CircleDashed],
  waiting: ["warn", Clock],
  pending: ["warn", Clock],
  running: ["info", LoaderCircle],
  paused: ["warn", CirclePause],
  done: ["good", Check],
  approved: ["good", Check],
  restored: ["good", Check],
  failed: ["bad", X],
  refused: ["bad", Ban],
  stopped: ["bad", OctagonX],
  interrupted: ["bad", TriangleAlert],
  unknown: ["bad", TriangleAlert],
};

/** State shows where a run, an approval or a rollback stands. */
export function State({ of }: { of: string }): ReactNode {
  const [tone, icon] = states[of] ?? ["plain", Ban];
  return (
    <Badge tone={tone} icon={icon}>
      {of}
    </Badge>
  );
}
