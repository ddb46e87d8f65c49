import { useQuery } from "@tanstack/react-query";
import { MessageSquare } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay, useRuns, useStatus } from "../api/queries";
import { isOpen, type Run } from "../api/types";
import { Answer, NextMessage } from "../blocks";
import { Awaiting, Empty, More } from "../ui/Notice";
import { Composer } from "./Composer";
import { Threads } from "./Threads";
import { Turn } from "./Turn";

const onTheSimulator = [
  "read SR-DI-DCCT-01:SIGNAL",
  "plot SR01C-DI-EBPM-01:SA:X, SR02C-DI-EBPM-01:SA:X",
  "set SR01A-PC-HSTR-01:SETI to 1.5",
  "scan SR01A-PC-HSTR-01:SETI from -1 to 1 in 41 steps dwell 0.2 reading SR0[1-3]C-DI-EBPM-01:SA:X",
];

/** Scroller keeps to the end as the conversation grows, unless the reader has scrolled up. */
function Scroller({ children }: { children: ReactNode }): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = frame.current!;
    let [following, top] = [true, 0];
    const scrolled = (): void => {
      following = element.scrollHeight - element.scrollTop - element.clientHeight < 40 || (following && element.scrollTop >= top);
      top = element.scrollTop;
    };
    const observer = new ResizeObserver(() => following && element.scrollTo(0, element.scrollHeight));
    observer.observe(element.firstElementChild!);
    element.addEventListener("scroll", scrolled);
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", scrolled);
    };
  }, []);
  return (
    <div ref={frame} className="scroller" tabIndex={0} role="group" aria-label="Messages">
      <div className="turns">{children}</div>
    </div>
  );
}

type Send = (message: string) => Promise<Run>;

function Conversation({ thread, send, picker }: { thread: string; send: Send; picker: ReactNode }): ReactNode {
  const runs = useRuns({ thread_id: thread }, 30);
  const turns = runs.data?.filter((run) => !run.parent).toReversed() ?? [];
  const last = turns.at(-1);
  const busy = last && isOpen(last.state) ? last : undefined;
  const may = useMay("agent");
  const transcript = useQuery({
    queryKey: ["threads", thread],
    queryFn: async () => (await api.GET("/api/v1/threads/{id}", { params: { path: { id: thread } } })).data?.messages ?? [], // none until a worker has begun
  });
  const messageOf = (turn: Run): string | undefined =>
    transcript.data?.find((entry) => entry.run === turn.id && entry.role === "user")?.text;
  return (
    <>
      <Scroller>
        <Awaiting query={runs} what="the conversation" />
        {runs.data?.length === 0 && (
          <Empty icon={MessageSquare} title="Nothing has been said here">
            Type below to begin.
          </Empty>
        )}
        <More of={runs} label="Show earlier messages" />
        {turns.map((turn, i) => (
          <Answer key={turn.id} value={turn === last && turn.kind === "chat" && !busy && may ? send : undefined}>
            <NextMessage value={turns[i + 1] && messageOf(turns[i + 1]!)}>
              <Turn turn={turn} latest={turn === last} message={messageOf(turn)} />
            </NextMessage>
          </Answer>
        ))}
      </Scroller>
      {last?.kind !== "task" && <Composer thread={thread} send={send} busy={busy} picker={picker} />}
    </>
  );
}

export function Chat({ thread }: { thread?: string }): ReactNode {
  const status = useStatus().data;
  const [, navigate] = useLocation();
  const [chosen, setChosen] = useState(localStorage.getItem("model"));
  const models = status?.models ?? [];
  const model = models.find(({ name }) => name === chosen)?.name ?? status?.model ?? "";
  const send: Send = async (message) => {
    const turn = await call(api.POST("/api/v1/messages", { body: { message, thread_id: thread, model } }));
    void refresh("runs");
    if (!thread) navigate(`/chat/${turn.thread_id}`);
    return turn;
  };
  const picker = (
    <>
      <select
        aria-label="Model"
        value={model}
        onChange={(e) => {
          setChosen(e.target.value);
          localStorage.setItem("model", e.target.value);
        }}
      >
        {models.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {model === "phrases" && <small>No model is in use: Tandem understands only fixed phrases.</small>}
    </>
  );
  return (
    <div className="split">
      <Threads open={thread} />
      <div className="conversation">
        <h1 className="unseen">Chat</h1>
        {thread ? (
          <Conversation key={thread} thread={thread} send={send} picker={picker} />
        ) : (
          <>
            <Empty icon={MessageSquare} title="What shall we look at?">
              Ask in plain words. Nothing is written to the machine until it has been approved.
            </Empty>
            <Composer
              send={send}
              picker={picker}
              suggestions={status?.system === "sim" ? onTheSimulator : ["find beam current", "log errors since 2h"]}
            />
          </>
        )}
      </div>
    </div>
  );
}
