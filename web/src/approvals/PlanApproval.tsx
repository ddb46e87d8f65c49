import { useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import type { Approval, Proposal } from "../api/types";
import { count, duration, visible } from "../ui/format";
import { useSettled } from "../ui/hooks";
import { noteInConsoleTerms } from "../ui/notes";
import { Failure, Notice, Working } from "../ui/Notice";
import { Actions } from "./Actions";
import { Decision, useBar, type Decide } from "./Decision";
import { editOf } from "./edit";
import { Rehearsal } from "./Rehearsal";

export function Outlook({ proposal }: { proposal: Proposal }): ReactNode {
  const written = proposal.targets?.filter((target) => target.chosen).length ?? 0;
  return (
    <>
      {proposal.notes?.map((text, i) => (
        <Notice key={i} tone="plain">
          {visible(noteInConsoleTerms(text))}
        </Notice>
      ))}
      {proposal.prediction && <Rehearsal prediction={proposal.prediction} />}
      <p>
        It writes{" "}
        {written === 0 ? (
          "nothing"
        ) : (
          <>
            {count(written, "channel")} on {proposal.live ? <strong className="badge live">the LIVE machine</strong> : "the simulator"}
          </>
        )}
        {proposal.seconds > 0 && `, and takes at least ${duration(proposal.seconds)}`}.
      </p>
    </>
  );
}

/** PlanApproval has the server check each edit as it is typed, and approves only what has passed and is on the screen. */
export function PlanApproval({ approval, decide }: { approval: Approval; decide: Decide }): ReactNode {
  const asked = approval.payload as Proposal;
  const all = asked.actions ?? [];
  const [chosen, setChosen] = useState<ReadonlySet<number>>(
    () => new Set(all.filter((action) => action.chosen).map((action) => action.number)),
  );
  const [typed, setTyped] = useState<Record<string, string>>({});
  const editable = !useBar(approval) && approval.state === "pending" && !asked.resumes;
  const sent = decide.isPending || decide.isSuccess;

  const { changes, errors } = editOf(asked, chosen, typed);
  const wanted = JSON.stringify(changes);
  const settled = useSettled(wanted);
  const [edited, unreadable, none] = [editable && wanted !== "{}", Object.keys(errors).length > 0, changes.only?.length === 0];
  const preview = useQuery({
    queryKey: ["preview", approval.hash, wanted],
    queryFn: ({ signal }) =>
      call(api.POST("/api/v1/approvals/{id}/preview", { params: { path: { id: approval.id } }, body: changes, signal })),
    enabled: edited && settled === wanted && !none,
    staleTime: Infinity,
    gcTime: 0,
    retry: false,
  });
  const checked = unreadable ? undefined : edited ? (preview.data?.payload as Proposal | undefined) : asked;

  const choose = (which: number, on: boolean): void =>
    setChosen(new Set(on ? [...chosen, which] : [...chosen].filter((other) => other !== which)));
  return (
    <>
      {asked.plan.description && (
        <p>
          <span className="quiet">{asked.by_model ? "The model’s description:" : "Description:"}</span> {visible(asked.plan.description)}
        </p>
      )}
      <Actions
        views={(checked ?? asked).actions ?? []}
        targets={(checked ?? asked).targets ?? []}
        checked={!!checked}
        editing={{ asked, chosen, typed, errors, editable, sent, choose, type: (path, text) => setTyped({ ...typed, [path]: text }) }}
      />
      {edited && unreadable && <Notice tone="plain">A field above cannot be read: {Object.values(errors)[0]}</Notice>}
      {checked && <Outlook proposal={checked} />}
      {none ? (
        <Notice tone="plain">Tick at least one action, or reject the plan.</Notice>
      ) : (
        edited && !unreadable && preview.isPending && <Working>Checking your changes…</Working>
      )}
      {edited && (
        <Failure
          error={preview.error}
          retry={preview.error && "status" in preview.error && preview.error.status === 0 ? preview.refetch : undefined}
        />
      )}
      <Decision
        approval={approval}
        decide={decide}
        changes={changes}
        unchecked={!checked}
        label={chosen.size < all.length ? `Approve ${chosen.size} of ${all.length}` : changes.set ? "Approve as edited" : "Approve"}
      />
    </>
  );
}
