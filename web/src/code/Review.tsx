import { useQuery } from "@tanstack/react-query";
import { Check, Reply, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import type { Approval, Block } from "../api/types";
import { Decision, useBar, type Decide } from "../approvals/Decision";
import { Blocks } from "../blocks";
import { useDraft } from "../ui/draft";
import { Select } from "../ui/Fields";
import { count, number, visible } from "../ui/format";
import { Fold, Plain } from "../ui/Layout";
import { letterOf, type Remark } from "./diff";
import { FileDiff } from "./FileDiff";

/** An Order is the part of a change's payload that its reviewer needs. An improvement has one for each verified attempt. */
interface Order {
  ui_blocks?: Block[];
  revisable?: boolean;
  attempt?: number;
  attempts?: { number: number; model: string; measured?: number; lines: number; order: Order }[];
}

/** A Draft is the comment on the whole change, and those on lines: by file, and then by their place in its diff. */
interface Draft {
  whole: string;
  remarks: Record<string, Record<number, Remark>>;
}

/** isReviewed tells a change that a model can revise, or that is one of several attempts. */
export function isReviewed({ kind, payload }: Approval): boolean {
  const order = payload as Order | undefined;
  return kind === "code" && (!!order?.revisable || !!order?.attempts?.length);
}

const isDiff = (block: Block): boolean => block.type === "diff";

/** shownOf is an attempt's own blocks, with what an improvement says of all its attempts. */
function shownOf(order: Order, attempt?: number): { about: Block[]; own: Block[] } {
  const [all, own] = [order.ui_blocks ?? [], order.attempts?.find(({ number }) => number === attempt)?.order.ui_blocks];
  if (!own) return { about: [], own: all };
  const firstAttempt = all.findIndex(({ title }) => /^Attempt \d+$/.test(title ?? ""));
  return { about: all.slice(0, Math.max(0, firstAttempt)), own };
}

/** useEarlier is the approval of the same run that was last sent back. */
function useEarlier({ id, run, seq }: Approval): Approval | null | undefined {
  return useQuery({
    queryKey: ["sent back before", id],
    queryFn: async () => {
      const [last] = await call(api.GET("/api/v1/approvals", { params: { query: { run, all: true, before: seq, limit: 1 } } }));
      return last?.sent_back ? call(api.GET("/api/v1/approvals/{id}", { params: { path: { id: last.id } } })) : null;
    },
    staleTime: Infinity,
  }).data;
}

/** Review shows a model's change, takes comments on its lines, and sends those back or decides. */
export function Review({ approval, decide }: { approval: Approval; decide: Decide }): ReactNode {
  const order = approval.payload as Order;
  const [attempt, setAttempt] = useState(order.attempt);
  const [drawn, setDrawn] = useState(false);
  const [draft, setDraft] = useDraft<Draft>(`review ${approval.hash}`, { whole: "", remarks: {} });
  const [bar, earlier] = [useBar(approval), useEarlier(approval)];
  const { about, own } = shownOf(order, attempt);
  const [open, proposed] = [approval.state === "pending" && !bar, attempt === order.attempt];
  const commenting = open && !!order.revisable && proposed; // only the attempt that is proposed can be revised
  const remarks = Object.values(draft.remarks).flatMap((byPlace) => Object.values(byPlace));
  const letter = letterOf(draft.whole, proposed ? remarks : []);
  const earlierDiffs = earlier && proposed ? shownOf(earlier.payload as Order, attempt).own.filter(isDiff) : undefined;
  const attempts = (order.attempts ?? []).map(({ number: n, model, measured, lines }) => {
    const facts = [model, count(lines, "line"), measured !== undefined && `measured ${number(measured)}`].filter(Boolean);
    return [String(n), `${n}: ${facts.join(", ")}`] as const;
  });
  const busy = decide.isPending || decide.isSuccess;
  return (
    <>
      {earlier && (
        <Fold summary={`This is a revision. ${visible(earlier.decided_by ?? "")} sent the last one back.`}>
          <Plain label="The earlier comments">{visible(earlier.comment ?? "")}</Plain>
        </Fold>
      )}
      {attempts.length > 1 && (
        <Select
          label="Attempt"
          options={attempts}
          value={String(attempt)}
          disabled={busy}
          onChange={(chosen) => setAttempt(Number(chosen))}
        />
      )}
      <Blocks of={[...about, ...own.filter((block) => !isDiff(block))]} onDrawn={setDrawn} />
      {own.filter(isDiff).map(({ title: file = "", lines }) => (
        <FileDiff
          key={`${attempt} ${file}`}
          file={file}
          diff={lines ?? []}
          earlier={earlierDiffs && (earlierDiffs.find(({ title }) => title === file)?.lines ?? [])}
          remarks={draft.remarks[`of ${file}`] ?? {}}
          onRemark={
            commenting
              ? (place, remark) =>
                  setDraft({ ...draft, remarks: { ...draft.remarks, [`of ${file}`]: { ...draft.remarks[`of ${file}`], [place]: remark } } })
              : undefined
          }
        />
      ))}
      {commenting && <small>Press a line’s number to comment on it. Reject ends the task, and sends no comment.</small>}
      {open ? (
        <div className="decision row">
          <input
            aria-label="Comment"
            placeholder="Comment on the whole change"
            value={draft.whole}
            onChange={(e) => setDraft({ ...draft, whole: e.target.value })}
          />
          {commenting && (
            <button disabled={busy || !letter} onClick={() => decide.mutate({ approve: false, body: { comment: letter, revise: true } })}>
              <Reply /> Send back
            </button>
          )}
          <button
            disabled={busy}
            onClick={(e) => e.detail < 2 && decide.mutate({ approve: false, body: order.revisable ? {} : { comment: letter } })}
          >
            <X /> Reject
          </button>
          <button
            className="primary"
            disabled={busy || !drawn}
            onClick={(e) =>
              e.detail < 2 && decide.mutate({ approve: true, body: { comment: letter, only: proposed ? undefined : [attempt!] } })
            }
          >
            <Check /> {attempts.length > 1 ? `Approve attempt ${attempt}` : "Approve"}
          </button>
        </div>
      ) : (
        <Decision approval={approval} decide={decide} unchecked />
      )}
    </>
  );
}
