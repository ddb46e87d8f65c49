import * as z from "zod";

z.config({ jitless: true }); // the page's policy forbids eval

const list = <T extends z.ZodType>(item: T): z.ZodOptional<z.ZodNullable<z.ZodArray<T>>> => z.array(item).nullish();
const text = z.string().optional();

const series = z
  .object({ name: z.string(), x: list(z.number()), y: list(z.number().nullable()) })
  .refine(({ x, y }) => (x?.length ?? 0) === (y?.length ?? 0), "x and y differ in length");

const field = z
  .object({
    name: z.string().min(1),
    label: text,
    type: z.enum(["text", "number", "boolean", "choice"]),
    choices: list(z.string()),
    default: text,
    required: z.boolean().optional(),
  })
  .refine(({ type, choices }) => type !== "choice" || !!choices?.length, "a choice has no choices");

/** What each type of block must hold before it is drawn. */
export const schemas = {
  text: z.object({ text }),
  lines: z.object({ title: text, lines: list(z.string()) }),
  diff: z.object({ title: text, lines: list(z.string()) }),
  json: z.object({ title: text, json: z.unknown().optional() }),
  table: z.object({ title: text, table: z.object({ columns: z.array(z.string()), rows: list(z.array(z.string())) }) }),
  chart: z.object({ title: text, chart: z.object({ x_label: text, y_label: text, time: z.boolean().optional(), series: list(series) }) }),
  image: z.object({ title: text, image: z.object({ path: z.string().regex(/^runs\/\w+\/[^/]+$/, "it is not an artifact") }) }),
  panel: z.object({
    panel: z.object({
      items: list(z.object({ label: z.string(), value: z.string(), units: text, status: z.enum(["ok", "warning", "alarm"]).optional() })),
    }),
  }),
  form: z.object({
    title: text,
    form: z.object({
      fields: z.array(field).refine((fields) => new Set(fields.map(({ name }) => name)).size === fields.length, "two fields have one name"),
      submit: text,
    }),
  }),
};

export type Props<Type extends keyof typeof schemas> = z.infer<(typeof schemas)[Type]>;

/** objection says why a block cannot be drawn, or is undefined. */
export function objection(block: { type: string }): string | undefined {
  if (!Object.hasOwn(schemas, block.type)) return "this console does not know its type";
  const issue = schemas[block.type as keyof typeof schemas].safeParse(block).error?.issues[0];
  return issue && `${issue.path.join(".")}: ${issue.message}`;
}
