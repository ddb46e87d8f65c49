import type { Meter } from "../api/types";
import { dollars } from "../ui/format";

export function amount(key: string, x: number): string {
  return key.endsWith("usd") ? dollars(x) : `${Math.round(x).toLocaleString("en")} tokens`;
}

export function owner({ scope, name }: Meter): string {
  return { overall: "All work", project: `Project ${name}`, agent: `Agent ${name}` }[scope];
}

/** isNearLimit starts at four fifths used. A limit of 0 with nothing spent is a choice, not a warning. */
export function isNearLimit({ used, limit }: Meter): boolean {
  return limit !== undefined && used > 0 && used >= 0.8 * limit;
}

export function warning(meter: Meter): string {
  const { key, used, limit = 0 } = meter;
  return `${owner(meter)} has used ${amount(key, used)} of the ${amount(key, limit)} for ${key.startsWith("daily") ? "today" : "one conversation"}.`;
}
