import { useMutation } from "@tanstack/react-query";
import { Eye, Play } from "lucide-react";
import type { ReactNode } from "react";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Proposal, Run, Schemas } from "../api/types";
import { Actions } from "../approvals/Actions";
import { Outlook } from "../approvals/PlanApproval";
import { useDraft } from "../ui/draft";
import { Form, Input, Select } from "../ui/Fields";
import { visible } from "../ui/format";
import { Failure, Notice, Working } from "../ui/Notice";
import { ChannelInput } from "./ChannelInput";
import { choicesOf, mayNameChannels, spelled, takes, valueOf, type Parameter } from "./parameters";

function Field({ parameter, text, onChange }: { parameter: Parameter; text: string; onChange: (text: string) => void }): ReactNode {
  const { name, required, description } = parameter;
  const [value, choices] = [valueOf(parameter, text), choicesOf(parameter)];
  const unset = required ? "" : parameter.default === undefined ? "optional" : spelled(parameter.default);
  const common = { label: name, required, value: text, onChange };
  const typed = { ...common, placeholder: unset, error: value instanceof Error ? value.message : undefined };
  const several = takes(parameter, "array");
  return (
    <div className={mayNameChannels(parameter) && required ? "parameter broad" : "parameter"}>
      {choices.length > 0 ? (
        <Select {...common} options={[["", required ? "Choose…" : `Default: ${unset}`], ...choices.map(spelled)]} />
      ) : mayNameChannels(parameter) ? (
        <ChannelInput {...typed} several={several} written={parameter.written} words={required ? name.replaceAll("_", " ") : ""} />
      ) : (
        <Input {...typed} />
      )}
      {description && <small>{visible(description)}</small>}
    </div>
  );
}

/** reveal brings what has just been drawn below the form onto the screen. */
function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** Envelope shows a checked plan as its approver will see it. */
function Envelope({ proposal }: { proposal: Proposal }): ReactNode {
  const views = proposal.actions ?? [];
  const [chosen, nothing] = [new Set(views.map(({ number }) => number)), (): void => {}];
  const editing = { asked: proposal, chosen, typed: {}, errors: {}, editable: false, sent: false, choose: nothing, type: nothing };
  return (
    <div ref={reveal} className="stack" role="group" aria-label="What it would do">
      <Actions views={views} targets={proposal.targets ?? []} checked editing={editing} />
      <Outlook proposal={proposal} />
      {!proposal.prediction && proposal.targets?.some((target) => target.chosen) && (
        <Notice tone="plain">
          It was not rehearsed, since this workspace has no twin. An admin sets one under <code>[twin]</code> in tandem.toml.
        </Notice>
      )}
    </div>
  );
}

/** ProcedureForm is made from a procedure's parameters. Key it by the procedure's name. */
export function ProcedureForm({ procedure, onStart }: { procedure: Schemas["Procedure"]; onStart: (run: Run) => void }): ReactNode {
  const may = useMay("agent");
  const [typed, setTyped] = useDraft<Record<string, string>>(`procedure ${procedure.name}`, {});
  const textOf = (name: string): string => (Object.hasOwn(typed, name) ? typed[name]! : "");
  const parameters = procedure.parameters ?? [];
  const values = parameters.map((parameter) => [parameter.name, valueOf(parameter, textOf(parameter.name))] as const);
  const unreadable = values.some(([, value]) => value instanceof Error);
  const body = { actions: [{ type: "procedure", name: procedure.name, parameters: Object.fromEntries(values) }] };
  const check = useMutation({ mutationFn: () => call(api.POST("/api/v1/plans/check", { body })) });
  const propose = useMutation({ mutationFn: () => call(api.POST("/api/v1/plans", { body })), onSuccess: onStart });
  const type = (name: string, text: string): void => {
    setTyped({ ...typed, [name]: text });
    check.reset(); // what was checked is no longer what is on the screen
    propose.reset();
  };
  return (
    <Form className="stack" onSubmit={() => unreadable || check.mutate()}>
      <div className="form-grid">
        {parameters.map((parameter) => (
          <Field key={parameter.name} parameter={parameter} text={textOf(parameter.name)} onChange={(text) => type(parameter.name, text)} />
        ))}
      </div>
      <div className="row">
        <button disabled={unreadable || check.isPending}>
          <Eye /> Check
        </button>
        {may && (
          <button
            type="button"
            className="primary"
            disabled={unreadable || propose.isPending}
            onClick={(e) => e.currentTarget.form!.reportValidity() && propose.mutate()}
          >
            <Play /> Propose
          </button>
        )}
        <small>Check shows the envelope and the rehearsal, and starts nothing.</small>
      </div>
      {check.isPending && <Working>Checking and rehearsing…</Working>}
      <Failure error={propose.error ?? check.error} />
      {check.data && <Envelope proposal={check.data} />}
    </Form>
  );
}
