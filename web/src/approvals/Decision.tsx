import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { Check, Reply, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import { useMay, useMe, useStatus } from "../api/queries";
import type { Approval, Schemas } from "../api/types";
import { Failure } from "../ui/Notice";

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

/** useBar says why this person cannot decide an approval, if they cannot. The server enforces it. */
export function useBar(approval: Approval): string | undefined {
  const [may, me, status] = [useMay("operator"), useMe(), useStatus().data];
  if (!may) return "An operator must decide this.";
  if (!status?.second_person) return undefined;
  if (approval.authors?.some((name) => name.toLowerCase() === me?.name.toLowerCase()))
    return "A second person must decide this, since you asked for it or edited it.";
  return me?.verified ? undefined : "Deciding takes a second person here. Log in with your own token to be one.";
}

/** Withdraw lets whoever asked take their request back, which needs no second person. */
function Withdraw({ approval }: { approval: Approval }): ReactNode {
  const [may, me] = [useMay("agent"), useMe()];
  const cancel = useMutation({ mutationFn: () => call(api.POST("/api/v1/runs/{id}/cancel", { params: { path: { id: approval.run } } })) });
  if (!may || approval.authors?.[0]?.toLowerCase() !== me?.name.toLowerCase()) return null;
  return (
    <>
      <button disabled={cancel.isPending || cancel.isSuccess} onClick={() => cancel.mutate()}>
        <X /> Withdraw
      </button>
      <Failure error={cancel.error} />
    </>
  );
}

/** Decision is not a form, so that Enter in a field approves nothing. */
export function Decision({ approval, decide, changes, unchecked, label = "Approve" }: Props): ReactNode {
  const [comment, setComment] = useState("");
  const bar = useBar(approval);
  if (approval.state !== "pending") return null;
  if (bar)
    return (
      <div className="row spread">
        <p className="quiet">{bar}</p>
        <Withdraw approval={approval} />
      </div>
    );
  const busy = decide.isPending || decide.isSuccess;
  return (
    <div className="decision row">
      <input
        aria-label="Comment"
        placeholder={approval.kind === "response" ? "Comment, or what to do differently" : "Comment (optional)"}
        value={comment}
        onChange={(e) => setComment(e.target.value)}
      />
      {approval.kind === "response" && (
        <button
          disabled={busy || !comment.trim()}
          onClick={(e) => e.detail < 2 && decide.mutate({ approve: false, body: { comment, revise: true } })}
        >
          <Reply /> Send back
        </button>
      )}
      <button disabled={busy} onClick={(e) => e.detail < 2 && decide.mutate({ approve: false, body: { comment } })}>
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
