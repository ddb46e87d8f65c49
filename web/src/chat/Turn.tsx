import { useQuery } from "@tanstack/react-query";
import { Check, ChevronRight, Ellipsis, X } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { useEvents } from "../api/events";
import { useTree } from "../api/queries";
import type { Run } from "../api/types";
import { Blocks, Prose } from "../blocks";
import { RunCard } from "../runs/RunCard";
import { duration, moment, visible } from "../ui/format";
import { Plain } from "../ui/Layout";
import { Awaiting, Failure, Notice, Working } from "../ui/Notice";
import { partsOf, storyOf, type Beat } from "./story";

function indented(json: string): string {
  try {
    return visible(JSON.stringify(JSON.parse(json), null, 2));
  } catch {
    return visible(json); // a model's arguments need not be JSON
  }
}

function ToolCall({ beat: { call: asked, result }, thread }: { beat: Extract<Beat, { type: "call" }>; thread: string }): ReactNode {
  const [open, setOpen] = useState(false);
  const answer = useQuery({
    queryKey: ["answer", thread, asked.id],
    queryFn: async () =>
      (await call(api.GET("/api/v1/threads/{id}", { params: { path: { id: thread } } }))).messages?.find((m) => m.call_id === asked.id)
        ?.text ?? "",
    enabled: open && !!result,
    staleTime: Infinity,
  });
  return (
    <>
      <details className="call" onToggle={(e) => setOpen(e.currentTarget.open)}>
        <summary>
          <ChevronRight className="chevron" /> <code>{visible(asked.name)}</code>
          {!result ? (
            <>
              <Ellipsis /> no result yet
            </>
          ) : result.failed ? (
            <>
              <X /> failed
            </>
          ) : (
            <>
              <Check /> {result.run ? "done" : duration(result.seconds)}
            </>
          )}
        </summary>
        <small>The model asked</small>
        <Plain label="Arguments">{indented(asked.arguments)}</Plain>
        {open && result && (
          <>
            <small>It was told</small>
            <Awaiting query={answer} what="the result" />
            {answer.data && <Plain label="Result">{indented(answer.data)}</Plain>}
          </>
        )}
      </details>
      <Blocks of={result?.ui_blocks} />
    </>
  );
}

/** A Turn is one message of a person's, and all that came of it. */
export function Turn({ turn, message, latest }: { turn: Run; message?: string; latest: boolean }): ReactNode {
  const { events, past } = useEvents(turn.id);
  const tree = useTree(turn.id).data;
  const story = useMemo(() => storyOf(turn.id, events), [turn.id, events]);
  const [asked, added] = partsOf(message ?? turn.summary);
  const tell = (beat: Beat, i: number): ReactNode => {
    if (beat.type === "words") return <Prose key={i} text={beat.text} />;
    if (beat.type === "notice")
      return (
        <Notice key={i} tone="plain">
          {visible(beat.text)}
        </Notice>
      );
    if (beat.type === "call") return <ToolCall key={i} beat={beat} thread={turn.thread_id ?? ""} />;
    const run = tree?.find(({ id }) => id === beat.id);
    return run && <RunCard key={i} run={run} events={events} latest={latest} />;
  };
  return (
    <article className="turn" data-shows={turn.id}>
      <div className="asked">
        <p>{visible(asked)}</p>
        {added && (
          <details>
            <summary className="quiet">The result must fit a schema</summary>
            <p>{visible(added)}</p>
          </details>
        )}
        <small>
          {turn.operator} · <Link href={`/runs/${turn.id}`}>{moment(turn.created)}</Link>
        </small>
      </div>
      <Awaiting query={past} what="the reply" />
      {story.map(tell)}
      {turn.kind === "chat" ? <Failure error={turn.error} /> : <RunCard run={turn} events={events} latest={latest} />}
      {(turn.state === "queued" || turn.state === "running") && (
        <Working>{turn.state === "queued" ? "Waiting for a worker…" : "Working…"}</Working>
      )}
    </article>
  );
}
