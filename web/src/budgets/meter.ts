import type { Meter } from "../api/types";
import { dollars } from "../ui/format";

export const labels = {
  daily_tokens: "Tokens a day",
  daily_usd: "Dollars a day",
  thread_tokens: "Tokens a conversation",
  thread_usd: "Dollars a conversation",
};

/** withLabels names the limits in one of the server's sentences as their fields do. */
export function withLabels(text: string): string {
  return text.replace(/(?<=[Tt]he budget's )(daily|thread)_(tokens|usd)/g, (key) => `“${labels[key as keyof typeof labels]}”`);
}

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

/** warning says what is used or, where the size of the next call is the worry, what is left for that. */
export function warning(meter: Meter): string {
  const { key, used, limit = 0, next } = meter;
  const period = key.startsWith("daily") ? "today" : "one conversation";
  if (isNearLimit(meter)) return `${owner(meter)} has used ${amount(key, used)} of the ${amount(key, limit)} for ${period}.`;
  const call = next ? `may take up to ${amount(key, next)}` : "may need most of that, or more";
  return `${owner(meter)} has ${amount(key, Math.max(0, limit - used))} left for ${period}, and the next model call ${call}.`;
}
