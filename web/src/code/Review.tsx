import { useQuery } from "@tanstack/react-query";
import { Check, Reply, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import type { Approval, Block } from "../api/types";
import { Decision, useBar, type Decide } from "../approvals/Decision";
import { Blocks } from "../blocks";
import { readDraft, useDraft } from "../ui/draft";
import { Select } from "../ui/Fields";
import { count, number, visible } from "../ui/format";
import { Fold, Plain } from "../ui/Layout";
import { noteInConsoleTerms } from "../ui/notes";
import { letterOf, type Remark } from "./diff";
import { FileDiff, TakenOut } from "./FileDiff";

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

const blank: Draft = { whole: "", remarks: {} };
const draftName = ({ hash }: Approval): string => `review ${hash}`;
const remarksOf = (draft: Draft): Remark[] => Object.values(draft.remarks).flatMap((byPlace) => Object.values(byPlace));

/** Unsent keeps a reviewer's comments on the screen if the approval has ended without them. */
export function Unsent({ approval }: { approval: Approval }): ReactNode {
  if (approval.state === "pending") return null;
  const draft = readDraft(draftName(approval), blank);
  const letter = letterOf(draft.whole, remarksOf(draft));
  if (!letter || letter === approval.comment) return null;
  return (
    <figure className="block">
      <figcaption>These comments of yours were not sent</figcaption>
      <Plain label="Your unsent comments">{visible(letter)}</Plain>
    </figure>
  );
}

/** isReviewed tells a change that a model can revise, or that is one of several attempts. */
export function isReviewed({ kind, payload }: Approval): boolean {
  const order = payload as Order | undefined;
  return kind === "code" && (!!order?.revisable || !!order?.attempts?.length);
}

const isDiff = (block: Block): boolean => block.type === "diff";

/** withConsoleTerms rewrites the last of a change's facts, which says how a terminal sends it back. */
function withConsoleTerms(block: Block): Block {
  const last = block.type === "lines" && block.lines?.[0]?.startsWith("Branch ") && block.lines.at(-1);
  return last ? { ...block, lines: block.lines?.with(-1, noteInConsoleTerms(last)) } : block;
}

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
  const [draft, setDraft] = useDraft(draftName(approval), blank);
  const [bar, earlier] = [useBar(approval), useEarlier(approval)];
  const { about, own } = shownOf(order, attempt);
  const [open, proposed] = [approval.state === "pending" && !bar, attempt === order.attempt];
  const commenting = open && !!order.revisable && proposed; // only the attempt that is proposed can be revised
  const letter = letterOf(draft.whole, proposed ? remarksOf(draft) : []);
  const diffs = own.filter(isDiff);
  const earlierDiffs = earlier && proposed ? shownOf(earlier.payload as Order, attempt).own.filter(isDiff) : undefined;
  const unchanged = JSON.stringify(earlierDiffs) === JSON.stringify(diffs);
  const dropped = earlierDiffs?.filter((was) => !diffs.some(({ title }) => title === was.title)) ?? [];
  const attempts = (order.attempts ?? []).map(({ number: n, model, measured, lines }) => {
    const facts = [model, count(lines, "line"), measured !== undefined && `measured ${number(measured)}`].filter(Boolean);
    return [String(n), `${n}: ${facts.join(", ")}`] as const;
  });
  const busy = decide.isPending || decide.isSuccess;
  return (
    <>
      {earlier && (
        <Fold
          summary={`${unchanged ? "The diff is as it was" : "This is a revision"}. ${visible(earlier.decided_by ?? "")} sent the last one back.`}
        >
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
      <Blocks of={[...about, ...own.filter((block) => !isDiff(block)).map(withConsoleTerms)]} onDrawn={setDrawn} />
      {diffs.map(({ title: file = "", lines }) => (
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
      {dropped.map(({ title: file = "", lines }) => (
        <TakenOut key={file} file={file} earlier={lines ?? []} />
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
            <button
              disabled={busy || !letter}
              onClick={(e) => e.detail < 2 && decide.mutate({ approve: false, body: { comment: letter, revise: true } })}
            >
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
