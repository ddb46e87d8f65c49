function magnitude(x: number): number {
  return Math.floor(Math.log10(Math.abs(x)));
}

/** number shows as many digits as an eye can use. It rounds only decimals away, so every digit that it shows is true. */
export function number(x: number, digits = 6): string {
  const size = Math.abs(x);
  if (!Number.isFinite(x) || (Number.isInteger(x) && size < 1e15)) return String(x);
  const scientific = size < 1e-4 || size >= 1e15;
  const rounded = Number(x.toPrecision(Math.min(17, scientific ? digits : Math.max(digits, magnitude(x) + 4))));
  return scientific ? rounded.toExponential() : String(rounded);
}

/** apart shows a number with the digits that tell it from each of some others. */
export function apart(x: number, others: Iterable<number | null | undefined>, digits = 6): string {
  let nearest = Infinity;
  for (const other of others) if (typeof other === "number" && other !== x) nearest = Math.min(nearest, Math.abs(other - x));
  return number(x, Math.max(digits, magnitude(x) - magnitude(nearest) + 2));
}

/** between shows a range, as one number if its ends are the same. */
export function between(min: number, max: number, digits = 6): string {
  return min === max ? number(min, digits) : `${apart(min, [max], digits)} to ${apart(max, [min], digits)}`;
}

/** toPlaces shows a number to a channel's precision. It adds no zeros, and what would round to 0 gets an exponent. */
function toPlaces(x: number, places: number): string {
  const rounded = Number(x.toFixed(places));
  return number(rounded === 0 || Math.abs(x) >= 1e15 ? Number(x.toExponential(places)) : rounded, 17);
}

/** exact shows a channel's value whole, as an approver must see it. */
export function exact(value: unknown): string {
  if (value === null || value === undefined) return "–";
  return visible(typeof value === "string" ? value : JSON.stringify(value));
}

/** brief shows a channel's value in the room of a table's cell. precision is the channel's, in decimal places. */
export function brief(value: unknown, precision?: number): string {
  if (typeof value === "number") return precision ? toPlaces(value, precision) : number(value, 7);
  if (Array.isArray(value)) {
    const first = value.slice(0, 3).map((item) => brief(item, precision));
    return `[${first.join(", ")}${value.length > 3 ? `, … ${value.length} in all` : ""}]`;
  }
  return typeof value === "object" && value !== null ? "a table" : exact(value);
}

/** visible spells out the characters that could hide or reorder text. The joiners that scripts and emoji need are kept. */
export function visible(text: string): string {
  return text.replace(/(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => {
    const hex = c.codePointAt(0)!.toString(16);
    return hex.length > 4 ? `\\U${hex.padStart(8, "0")}` : `\\u${hex.padStart(4, "0")}`;
  });
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

export function duration(seconds: number): string {
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

/** moment gives the local time of day, after the date if that is not today. */
export function moment(time: string | number): string {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString("sv")} `; // Swedish dates are ISO 8601
  return day + date.toLocaleTimeString("en-GB");
}

export function sentence(text: string): string {
  const first = /^[a-z]+[ ,]/.test(text) ? text.charAt(0).toUpperCase() : text.charAt(0); // a name keeps its case
  return first + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** parseNumber reads a number as a person types it, or says why it cannot. */
export function parseNumber(typed: string): number | Error {
  let text = typed.trim().replace(/[−–]/g, "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text))
    return new Error("That comma could mark decimals or thousands: use a point, or leave it out.");
  text = /^[-+]?\d{1,3}([, ]\d{3}){2,}$|^[-+]?\d{1,3} \d{3}$/.test(text) ? text.replace(/[, ]/g, "") : text.replace(",", ".");
  const x = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : NaN;
  return Number.isFinite(x) ? x : new Error("Type a number, such as 1.5.");
}

/** parseWhole reads a count. That has no decimals, so a mark before each three digits groups them: 10.000 is ten thousand. */
export function parseWhole(typed: string): number | Error {
  const grouped = /^\+?[1-9]\d{0,2}([.,'’_\s])\d{3}(\1\d{3})*$/.test(typed.trim());
  if (!grouped && /[.,]\d{2,}$/.test(typed.trim())) return new Error("Type a whole number, with its digits in threes or with no mark.");
  const x = parseNumber(grouped ? typed.replace(/\D/g, "") : typed);
  return x instanceof Error || !Number.isSafeInteger(x) ? new Error("Type a whole number.") : x;
}
