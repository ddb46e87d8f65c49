import { useMutation, useQuery } from "@tanstack/react-query";
import { Clock } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call, Problem } from "../api/client";
import type { Approval, Block, Schemas } from "../api/types";
import { Answer, Blocks } from "../blocks";
import { isReviewed, Review, Unsent } from "../code/Review";
import { Badge, State } from "../ui/Badge";
import { dollars, duration, moment, sentence, visible } from "../ui/format";
import { useNow } from "../ui/hooks";
import { Figures, Fold, Plain } from "../ui/Layout";
import { Awaiting, Failure, Notice } from "../ui/Notice";
import { Decision, type Decide, type Verdict } from "./Decision";
import { History, verdictOf } from "./History";
import { PlanApproval } from "./PlanApproval";

export function TimeLeft({ until }: { until: string }): ReactNode {
  const left = Math.floor((Date.parse(until) - useNow()) / 1000);
  if (until.startsWith("9999"))
    return (
      <Badge tone="warn" icon={Clock}>
        never expires
      </Badge>
    );
  return (
    <Badge tone={left < 120 ? "bad" : "warn"} icon={Clock}>
      {left <= 0 ? "expired" : `${left < 120 || left > 3600 ? duration(left) : `${Math.floor(left / 60)} min`} left`}
    </Badge>
  );
}

function Cost({ label, cost }: { label: string; cost: Schemas["Cost"] }): ReactNode {
  const price = cost.priced ? dollars(cost.usd) : "no price is set";
  return (
    <Figures
      items={[
        { label: `${label} tokens`, value: cost.tokens.toLocaleString("en") },
        { label: `${label} cost`, value: price },
      ]}
    />
  );
}

/** Whole is an approval that cannot be edited. It cannot be approved until its blocks are on the screen. */
function Whole({ approval, decide }: { approval: Approval; decide: Decide }): ReactNode {
  const [drawn, setDrawn] = useState(false);
  const payload = (approval.payload ?? {}) as { ui_blocks?: Block[] };
  const response = approval.kind === "response" && (payload as Schemas["TaskResponse"]);
  return (
    <>
      {approval.kind === "task" && <Cost label="Estimated" cost={(payload as Schemas["TaskOrder"]).estimate} />}
      {response && <Cost label="Spent" cost={response.spent} />}
      <Answer value={undefined}>
        <Blocks
          of={payload.ui_blocks?.length ? payload.ui_blocks : [{ type: "json", title: "What will run", json: payload }]}
          onDrawn={setDrawn}
        />
      </Answer>
      {response && (
        <details>
          <summary>The response as it will be delivered, with all that Markdown leaves out</summary>
          <Plain label="As written">{visible(response.response)}</Plain>
        </details>
      )}
      <Decision approval={approval} decide={decide} unchecked={!drawn} />
    </>
  );
}

/** Refusal tells whoever lost a race to decide that nothing of theirs was used. */
function Refusal({ approval, decide }: { approval: Approval; decide: Decide }): ReactNode {
  const { error, variables } = decide;
  if (!(error instanceof Problem && error.code === "approval.decided")) return <Failure error={error} />;
  const refusal = !variables?.approve && variables?.body.revise ? "request for a revision" : "rejection";
  const own = variables?.approve ? `${variables.body.set || variables.body.only ? "edited " : ""}approval` : refusal;
  const done = approval.sent_back ? "sent this back" : `${verdictOf(approval)} this`;
  return (
    <Notice tone="bad">
      <strong>Your {own} came too late, and had no effect.</strong>{" "}
      {approval.decided_by ? `${visible(approval.decided_by)} had already ${done}.` : sentence(visible(error.message))}
    </Notice>
  );
}

/** Reading holds the approval as it was first shown. If it changes, nothing can be decided until the reader has asked to see that. */
function Reading({ approval, folded }: { approval: Approval; folded: boolean }): ReactNode {
  const [read, setRead] = useState(approval.hash);
  const [params, edited] = [{ path: { id: approval.id } }, approval.hash !== read && approval.state === "pending"];
  const Content = approval.kind === "plan" ? PlanApproval : isReviewed(approval) ? Review : Whole;
  const decide = useMutation({
    mutationFn: (verdict: Verdict) =>
      verdict.approve
        ? call(api.POST("/api/v1/approvals/{id}/approve", { params, body: { hash: read, ...verdict.body } }))
        : call(api.POST("/api/v1/approvals/{id}/reject", { params, body: { hash: read, ...verdict.body } })),
    onSettled: () => void refresh("approval", approval.id),
  });
  // Once someone else has decided, ticks and edits that were made here must not pass for theirs.
  const content = <Content key={approval.hash + approval.state} approval={approval} decide={decide} />;
  return (
    <>
      {edited ? (
        <Notice
          tone="warn"
          action={
            <button
              onClick={() => {
                setRead(approval.hash);
                decide.reset();
              }}
            >
              Show it as it is now
            </button>
          }
        >
          {decide.data?.state === "pending"
            ? "Your edit is stored, and someone else must approve it."
            : "This has changed since it was shown to you, so nothing was approved."}
        </Notice>
      ) : folded ? (
        <Fold summary="Show it in full">{content}</Fold>
      ) : (
        content
      )}
      <Refusal approval={approval} decide={decide} />
      <Unsent approval={approval} />
    </>
  );
}

/** ApprovalView shows all that an approval would do, and takes the decision. Within a run, a decided one folds to its history. Key it by id. */
export function ApprovalView({ id, alone }: { id: string; alone?: boolean }): ReactNode {
  const query = useQuery({
    queryKey: ["approval", id],
    queryFn: () => call(api.GET("/api/v1/approvals/{id}", { params: { path: { id } } })),
    gcTime: 0,
  });
  const approval = query.data;
  if (!approval) return <Awaiting query={query} what="the approval" />;
  const pending = approval.state === "pending";
  const folded = !pending && !alone;
  return (
    <div
      className={folded ? "stack decided" : "stack"}
      role="group"
      aria-label={`${folded ? "Decision on" : "Approval of"} a ${approval.kind}`}
    >
      {alone && <h2 className="summary">{visible(approval.summary)}</h2>}
      {!(folded && approval.decided_by) && (
        <div className="row">
          {pending ? <TimeLeft until={approval.expires} /> : <State of={approval.sent_back ? "sent back" : approval.state} />}
          <span className="quiet">
            Asked by {visible(approval.authors?.join(", then edited by ") ?? "")} at {moment(approval.created)}
          </span>
          <span className="gap" />
          {alone && <Link href={`/runs/${approval.run}`}>Follow its run</Link>}
        </div>
      )}
      <History approval={approval} />
      <Reading approval={approval} folded={folded} />
    </div>
  );
}
