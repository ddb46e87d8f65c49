import { useMutation } from "@tanstack/react-query";
import { useContext, useState, type ReactNode } from "react";
import { Answer, NextMessage } from ".";
import { Form, Input, Select, Tick } from "../ui/Fields";
import { parseNumber, visible } from "../ui/format";
import { Failure } from "../ui/Notice";
import type { Props } from "./schemas";

type Field = Props<"form">["form"]["fields"][number];

const isYes = (text: string): boolean => /^(true|yes|y|on|1)$/i.test(text.trim());

/** valueOf is undefined for a field that is left empty. */
function valueOf(field: Field, text: string): string | number | boolean | Error | undefined {
  if (field.type === "boolean") return isYes(text);
  if (text.trim() === "" || (field.type === "choice" && !field.choices?.includes(text))) return undefined;
  return field.type === "number" ? parseNumber(text) : text;
}

/** sentOf is what each field held when a message was sent, if that is this form's answer. */
function sentOf(fields: Field[], message = ""): string[] | undefined {
  let answer: unknown;
  try {
    answer = JSON.parse(message);
  } catch {
    return undefined; // they wrote something else
  }
  if (typeof answer !== "object" || answer === null || Array.isArray(answer)) return undefined;
  const values = new Map<string, unknown>(Object.entries(answer));
  const names = fields.map(({ name }) => name);
  if ([...values.keys()].some((name) => !names.includes(name))) return undefined;
  if (fields.some(({ name, required, type }) => (required || type === "boolean") && !values.has(name))) return undefined;
  return names.map((name) => {
    const value = values.get(name) ?? "";
    return typeof value === "string" ? value : JSON.stringify(value);
  });
}

export function FormView({ title, form }: Props<"form">): ReactNode {
  const answer = useContext(Answer);
  const next = useContext(NextMessage);
  const sent = sentOf(form.fields, next);
  const [draft, setTyped] = useState(form.fields.map((field) => field.default ?? ""));
  const typed = sent ?? draft;
  const values = form.fields.map((field, i) => valueOf(field, typed[i] ?? ""));
  const send = useMutation({
    mutationFn: async () => answer?.(JSON.stringify(Object.fromEntries(form.fields.map(({ name }, i) => [name, values[i]])))),
  });
  const control = (field: Field, i: number): ReactNode => {
    const [label, value, parsed] = [field.label || field.name, typed[i] ?? "", values[i]];
    const set = (text: string): void => setTyped(typed.with(i, text));
    if (field.type === "boolean") return <Tick key={i} label={label} checked={isYes(value)} onChange={(on) => set(String(on))} />;
    if (field.type === "choice")
      return (
        <Select
          key={i}
          label={label}
          required={field.required}
          options={[["", "Choose…"], ...(field.choices ?? [])]}
          value={value}
          onChange={set}
        />
      );
    return (
      <Input
        key={i}
        label={label}
        required={field.required}
        value={value}
        onChange={set}
        error={!sent && parsed instanceof Error ? parsed.message : undefined}
      />
    );
  };
  return (
    <Form className="inset" aria-label={title ?? "Form"} onSubmit={() => send.mutate()}>
      <fieldset className="fields" disabled={!answer || send.isSuccess}>
        {form.fields.map(control)}
      </fieldset>
      <Failure error={send.error} />
      <div className="row">
        <button disabled={!answer || send.isPending || send.isSuccess || values.some((value) => value instanceof Error)}>
          {visible(form.submit || "Send")}
        </button>
        <span className="quiet">
          {sent || send.isSuccess
            ? "Sent."
            : next !== undefined
              ? "This form was not sent."
              : answer
                ? "This goes to the model as your next message. It approves nothing."
                : "A form is answered in its conversation, once the model has finished."}
        </span>
      </div>
    </Form>
  );
}
