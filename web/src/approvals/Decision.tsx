import type { UseMutationResult } from "@tanstack/react-query";
import { Check, Reply, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useMay, useMe, useStatus } from "../api/queries";
import type { Approval, Schemas } from "../api/types";

export type Verdict = { approve: true; body: Omit<Schemas["Approve"], "hash"> } | { approve: false; body: Schemas["Reject"] };
export type Decide = UseMutationResult<Approval, Error, Verdict>;

interface Props {
  approval: Approval;
  decide: Decide;
  changes?: Schemas["Changes"];
  /** What is on the screen is incomplete, or has not passed its check. */
  unchecked?: boolean;
  label?: string;
}

/** Decision is not a form, so that Enter in a field approves nothing. */
export function Decision({ approval, decide, changes, unchecked, label = "Approve" }: Props): ReactNode {
  const [comment, setComment] = useState("");
  const [may, me, status] = [useMay("operator"), useMe(), useStatus().data];
  if (approval.state !== "pending") return null;
  if (!may) return <p className="quiet">An operator must decide this.</p>;
  const own = status?.second_person && approval.authors?.some((name) => name.toLowerCase() === me?.name.toLowerCase());
  const busy = decide.isPending || decide.isSuccess;
  return (
    <div className="decision row">
      {own && <p className="quiet">A second person must approve this, since you asked for it or edited it.</p>}
      <input
        aria-label="Comment"
        placeholder={approval.kind === "response" ? "Comment, or what to do differently" : "Comment (optional)"}
        value={comment}
        onChange={(e) => setComment(e.target.value)}
      />
      {approval.kind === "response" && (
        <button disabled={busy || !comment.trim()} onClick={() => decide.mutate({ approve: false, body: { comment, revise: true } })}>
          <Reply /> Send back
        </button>
      )}
      <button disabled={busy} onClick={() => decide.mutate({ approve: false, body: { comment } })}>
        <X /> Reject
      </button>
      <button
        className="primary"
        disabled={busy || unchecked}
        // The second click of a double one was aimed at whatever was here before.
        onClick={(e) => e.detail < 2 && decide.mutate({ approve: true, body: { ...changes, comment } })}
      >
        <Check /> {label}
      </button>
    </div>
  );
}
