import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, call } from "../api/client";
import type { Approval, Proposal, Schemas } from "../api/types";
import { moment, visible } from "../ui/format";
import { useFirst } from "../ui/Layout";
import { Failure } from "../ui/Notice";
import { amountsOf, spelled } from "./edit";

/** verdictOf is what its decider did. An approval that was later withdrawn, or expired, had been approved. */
export function verdictOf(approval: Approval): string {
  if (approval.sent_back) return "sent back";
  return approval.state === "rejected" ? "rejected" : "approved";
}

/** editsOf puts into words what the audit log says that each person changed. */
function editsOf(approval: Approval, entries: Schemas["AuditEntry"][]): string[] {
  const plan = approval.kind === "plan" ? (approval.payload as Proposal) : undefined;
  return entries.flatMap(({ operator, detail }) => {
    const { only, set = {} } = (detail as { edit?: Schemas["Changes"] }).edit ?? {};
    const values = Object.entries(set).map(([path, value]) => {
      const label = plan && amountsOf(plan, parseInt(path)).find((amount) => amount.path === path)?.label;
      return `${operator} changed ${label ? `${label} of action ${parseInt(path)}` : path} to ${spelled(value)}.`;
    });
    const left = plan?.actions?.map(({ number }) => number).filter((number) => only && !only.includes(number)) ?? [];
    return left.length > 0 ? [`${operator} left out action ${left.join(", ")}.`, ...values] : values;
  });
}

function Edits({ approval }: { approval: Approval }): ReactNode {
  const log = useQuery({
    queryKey: ["edits", approval.id, approval.hash],
    queryFn: () =>
      call(api.GET("/api/v1/audit", { params: { query: { run: approval.run, action: "approval", oldest: true, limit: 1000 } } })),
    staleTime: Infinity,
  });
  const own = log.data?.filter(({ detail }) => (detail as { approval?: string } | null)?.approval === approval.id) ?? [];
  const [edits, more] = useFirst(editsOf(approval, own), 10);
  return (
    <>
      {own[0] && own[0].summary !== approval.summary && <p className="quiet">It was asked for as: {visible(own[0].summary)}</p>}
      {edits.map((text, i) => (
        <p key={i}>{visible(text)}</p>
      ))}
      {more}
      <Failure error={log.error} retry={log.refetch} />
    </>
  );
}

/** History says who decided an approval, what that covers, what was changed on the way, and the comment. */
export function History({ approval }: { approval: Approval }): ReactNode {
  const { decided_by: by, decided, comment, withdrawn, edited } = approval;
  if (!by && !edited && !withdrawn) return null;
  return (
    <div className="verdict" role="status">
      {by && decided && (
        <p>
          <strong>
            {verdictOf(approval).replace(/^./, (first) => first.toUpperCase())} by {visible(by)}
          </strong>{" "}
          at {moment(decided)}: {visible(approval.summary)}
        </p>
      )}
      {comment && <p className="comment">“{visible(comment)}”</p>}
      {edited && <Edits approval={approval} />}
      {withdrawn && <p>Withdrawn: {visible(withdrawn)}</p>}
    </div>
  );
}
