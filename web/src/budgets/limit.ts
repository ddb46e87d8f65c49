import { parseNumber, parseWhole } from "../ui/format";

/** In money, one mark before three digits could be either sort. */
const ambiguous = /^\+?[1-9]\d{0,2}[.,]\d{3}$/;

function dollarsOf(text: string): number | Error {
  const amount = text.replace("$", "").trim();
  if (ambiguous.test(amount)) return new Error("That could mark cents or thousands: write two decimals, or none.");
  const [, whole, , cents = "0"] = /^([1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d{1,2}))?$/.exec(amount) ?? [];
  return parseNumber(whole ? `${whole.replace(/\D/g, "")}.${cents}` : amount);
}

/** limitOf reads a limit's field. An empty one is no limit. */
export function limitOf(key: string, text: string): number | Error | undefined {
  if (text.trim() === "") return undefined;
  const x = key.endsWith("tokens") ? parseWhole(text) : dollarsOf(text);
  return typeof x === "number" && x < 0 ? new Error("A limit cannot be negative.") : x;
}

/** textOf writes a limit so that limitOf reads it back. */
export function textOf(limit?: number): string {
  const text = String(limit ?? "");
  return ambiguous.test(text) ? `${text}0` : text;
}
