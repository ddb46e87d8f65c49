import type { Schemas } from "../api/types";
import { brief, exact, parseNumber, visible } from "../ui/format";

export type Firing = Schemas["WatchFiring"];

export function firingAddress({ id }: Firing): string {
  return `/watches/firings/${id}`;
}

/** happened says a firing without its watch or its time. */
export function happened({ kind, channel = "", value, units = "", when, others, unlisted = 0 }: Firing): string {
  const more = (others?.length ?? 0) + unlisted;
  const what = {
    met: `${channel} is ${typeof value === "number" ? brief(value) : exact(value)} ${units}`.trim(),
    lost: `The connection to ${channel} is lost`,
    invalid: `${channel} is INVALID`,
    due: `It is due, ${when}`,
  }[kind];
  return visible(more > 0 ? `${what}; likewise ${more} more` : what);
}

/** nameFor is a watch's name where none is typed. A hyphen parts its words, so a bound's sign is spelled out. */
export function nameFor({ channel, when, value, every }: Record<"channel" | "when" | "value" | "every", string>): string {
  const x = parseNumber(value);
  const bound = x instanceof Error ? value.slice(0, 12) : String(x).replace(/^-/, "minus ");
  const condition = `${when} ${when === "every" ? every : bound}`;
  const words = when === "every" ? condition : `${channel.slice(-Math.min(40, 58 - condition.length))} ${condition}`;
  return words.replace(/[^A-Za-z0-9._]+/g, "-").replace(/^\W+|\W+$/g, "");
}

export function conditionOf({ channel, channels, above, below, equals, units = "", every, for: lasting }: Schemas["WatchView"]): string {
  if (every) return `every ${every}`;
  const bounds = [
    above !== undefined && `above ${above}`,
    below !== undefined && `below ${below}`,
    equals !== undefined && `is ${exact(equals)}`,
  ];
  const among = (channels?.length ?? 0) > 1 && `(any of ${channels!.length})`;
  return visible([channel, bounds.filter(Boolean).join(" and "), units, lasting && `for ${lasting}`, among].filter(Boolean).join(" "));
}
