import type { Schemas } from "../api/types";
import { parseNumber } from "../ui/format";

export type Parameter = Schemas["ProcedureParameter"];

/** takes reports whether a parameter accepts a type of JSON. */
export function takes({ types }: Parameter, type: string): boolean {
  return !types?.length || types.includes(type);
}

export function spelled(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** choicesOf lists the values of a parameter that has only a few. */
export function choicesOf(parameter: Parameter): unknown[] {
  const types = parameter.types?.filter((type) => type !== "null");
  return parameter.choices ?? (types?.join() === "boolean" ? [true, false] : []);
}

/** mayNameChannels tells the parameters that take text, or a list of it. A procedure does not say which of those are channels. */
export function mayNameChannels({ types, items }: Parameter): boolean {
  return !!types?.includes("string") || !!items?.includes("string");
}

/** valueOf reads what was typed. It is undefined for an empty field, which leaves the default. The server reads lists and maps. */
export function valueOf(parameter: Parameter, typed: string): unknown {
  const text = typed.trim();
  if (text === "") return undefined;
  const choices = choicesOf(parameter);
  if (choices.length > 0) return choices.find((choice) => spelled(choice) === typed) ?? new Error("Choose one.");
  const numbers = parameter.items?.some((type) => type === "number" || type === "integer");
  if (numbers && /\d,\d/.test(text))
    return new Error("A comma could mark decimals here. Write those with a point, and put a space after each comma.");
  if (!takes(parameter, "number") && !takes(parameter, "integer")) return text;
  const x = parseNumber(text);
  if (x instanceof Error) {
    const takesMore = ["string", "array", "object", "boolean"].some((type) => takes(parameter, type));
    return takesMore && !/^[-+]?\d+,\d+$/.test(text) ? text : x;
  }
  if (takes(parameter, "number")) return x;
  return Number.isInteger(x) && !/\.\d{3}$/.test(text) ? x : new Error("Type a whole number, with no point.");
}
