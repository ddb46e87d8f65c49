import type { ReactNode } from "react";
import type { Proposal, Schemas } from "../api/types";
import { Input, Tick } from "../ui/Fields";
import { count, exact, sentence, visible } from "../ui/format";
import { Figures, Fold, Plain, useFirst } from "../ui/Layout";
import { Notice } from "../ui/Notice";
import { amountsOf, spelled, type Amount } from "./edit";
import { foldNotes } from "./families";
import { mostUnfolded, Writes } from "./Writes";

type View = Schemas["PlanActionView"];

/** Editing is the approver's ticks and fields. */
export interface Editing {
  /** As it was asked for. */
  asked: Proposal;
  chosen: ReadonlySet<number>;
  typed: Record<string, string>;
  errors: Record<string, string>;
  editable: boolean;
  sent: boolean;
  choose: (number: number, on: boolean) => void;
  type: (path: string, text: string) => void;
}

interface Props {
  views: View[];
  targets: Schemas["PlanTarget"][];
  editing: Editing;
}

/** Code is a procedure's parameters, and all that it will run. */
function Code({ action }: { action?: Schemas["PlanAction"] }): ReactNode {
  if (!action?.code) return null;
  const name = `${action.name ?? "procedure"}.py`;
  const parameters = Object.entries(action.parameters ?? {}).map(([label, value]) => ({ label, value: exact(value) }));
  const titled = (file: string, text: string): string => `${visible(file)}, ${count(text.trimEnd().split("\n").length, "line")}`;
  return (
    <>
      {parameters.length > 0 && (
        <div className="parameters" role="group" aria-label="Parameters">
          <Figures items={parameters} />
        </div>
      )}
      <figure className="block code">
        <figcaption>{titled(name, action.code)}</figcaption>
        <Plain label={name}>{visible(action.code)}</Plain>
      </figure>
      {Object.entries(action.files ?? {}).map(([file, text]) => (
        <Fold key={file} summary={`It imports ${titled(file, text)}`}>
          <Plain label={file}>{visible(text)}</Plain>
        </Fold>
      ))}
    </>
  );
}

function Notes({ of }: { of: string[] }): ReactNode {
  const [notes, more] = useFirst(foldNotes(of), 20);
  return (
    <>
      {notes.map((text, i) => (
        <Notice key={i} tone="warn">
          {sentence(visible(text))}
        </Notice>
      ))}
      {more}
    </>
  );
}

function Fields({ number, amounts, editing }: { number: number; amounts: Amount[]; editing: Editing }): ReactNode {
  const [shown, more] = useFirst(amounts, 200);
  return (
    <div className="fields" role="group" aria-label={`Edit action ${number}`}>
      {shown.map(({ path, label, asked }) => (
        <Input
          key={path}
          label={label}
          className={typeof asked === "number" ? "short" : ""}
          value={editing.typed[path] ?? spelled(asked)}
          error={editing.errors[path]}
          disabled={editing.sent}
          onChange={(text) => editing.type(path, text)}
        />
      ))}
      {more}
    </div>
  );
}

function Action({ view, targets, editing }: Omit<Props, "views"> & { view: View }): ReactNode {
  const { asked, editable, sent } = editing;
  const on = editing.chosen.has(view.number);
  const amounts = editable && on ? amountsOf(asked, view.number) : [];
  const action = asked.plan.actions?.[view.number - 1];
  const fields = amounts.length > 0 && <Fields number={view.number} amounts={amounts} editing={editing} />;
  return (
    <li className={on ? "" : "skipped"}>
      <Tick
        label={`${view.number}. ${view.text}`}
        checked={on}
        disabled={!editable || sent}
        onChange={(now) => editing.choose(view.number, now)}
      />
      {!!view.writes?.length && <Writes action={view} targets={targets} />}
      {fields && action?.writes && amounts.length > mostUnfolded ? (
        <Fold summary={`Edit the ${amounts.length} values`}>{fields}</Fold>
      ) : (
        fields
      )}
      <Notes of={view.notes ?? []} />
      <Code action={action} />
    </li>
  );
}

function Each({ views, ...rest }: Props): ReactNode {
  const [shown, more] = useFirst(views, 100);
  return (
    <>
      <ol className="actions">
        {shown.map((view) => (
          <Action key={view.number} view={view} {...rest} />
        ))}
      </ol>
      {more}
    </>
  );
}

/** A Stretch is many writes in a row, as a restore or an undo has them. It sums up those that are ticked. */
function Stretch({ views, targets, editing }: Props): ReactNode {
  const ticked = views.filter(({ number }) => editing.chosen.has(number));
  const writes = ticked.flatMap((view) => view.writes ?? []);
  const numbers = `${views[0]!.number} to ${views.at(-1)!.number}`;
  const left = views.length - ticked.length;
  return (
    <li>
      <p className="tick">
        Actions {numbers}: {count(writes.length, "write")}
        {left > 0 && `, with ${count(left, "action")} left out`}
      </p>
      {writes.length > 0 && (
        <Writes action={{ number: 0, type: "write", writes }} targets={targets} label={`Writes of actions ${numbers}`} />
      )}
      <Notes of={views.flatMap((view) => view.notes ?? [])} />
      <Fold summary={editing.editable ? "Tick or edit each, in their order" : "Show each, in their order"}>
        <Each views={views} targets={targets} editing={editing} />
      </Fold>
    </li>
  );
}

/** stretchesOf gathers each long row of writes, and leaves every other action by itself. */
function stretchesOf(views: View[]): View[][] {
  const rows: View[][] = [];
  for (const view of views) {
    const row = rows.at(-1);
    if (view.type === "write" && row?.[0]?.type === "write" && row[0].number > 0) row.push(view);
    else rows.push([view]);
  }
  return rows.flatMap((row) => (row.length > mostUnfolded ? [row] : row.map((view) => [view])));
}

/** Actions lists what a plan does. Until an edit has been checked, the new values are struck through. */
export function Actions({ views, checked, ...rest }: Props & { checked: boolean }): ReactNode {
  const [stretches, more] = useFirst(stretchesOf(views), 100);
  return (
    <>
      <ol className={`actions ${checked ? "" : "unchecked"}`}>
        {stretches.map((row) =>
          row.length > 1 ? (
            <Stretch key={row[0]!.number} views={row} {...rest} />
          ) : (
            <Action key={row[0]!.number} view={row[0]!} {...rest} />
          ),
        )}
      </ol>
      {more}
    </>
  );
}
