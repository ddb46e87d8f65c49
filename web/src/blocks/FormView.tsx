import { useMutation } from "@tanstack/react-query";
import { useContext, useState, type ReactNode } from "react";
import { Answer } from ".";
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

export function FormView({ title, form }: Props<"form">): ReactNode {
  const answer = useContext(Answer);
  const [typed, setTyped] = useState(form.fields.map((field) => field.default ?? ""));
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
        error={parsed instanceof Error ? parsed.message : undefined}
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
          {send.isSuccess
            ? "Sent."
            : answer
              ? "This goes to the model as your next message. It approves nothing."
              : "A form is answered in its conversation, once the model has finished."}
        </span>
      </div>
    </Form>
  );
}
