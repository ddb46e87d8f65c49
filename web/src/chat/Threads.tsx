import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { useMe, usePaged } from "../api/queries";
import { useDraft } from "../ui/draft";
import { moment, visible } from "../ui/format";
import { useSettled } from "../ui/hooks";
import { Awaiting, More } from "../ui/Notice";

function Found({ operator, words, open }: { operator: string; words: string; open?: string }): ReactNode {
  // Events refresh the list, but not a search, which reads whole conversations.
  const threads = usePaged([words ? "thread search" : "threads", { operator, words }], 50, (page, signal) =>
    call(api.GET("/api/v1/threads", { params: { query: { ...page, operator, q: words } }, signal })),
  );
  return (
    <>
      <Awaiting query={threads} what="conversations" />
      {threads.data?.length === 0 && words && <p className="quiet">None{operator && " of yours"} has all those words.</p>}
      {threads.data?.map((thread) => (
        <Link key={thread.id} href={`/chat/${thread.id}`} className="entry" aria-current={thread.id === open ? "page" : undefined}>
          <span className="title">{visible(thread.title)}</span>
          <small>
            {visible(thread.operator)} · {moment(thread.updated)}
          </small>
        </Link>
      ))}
      <More of={threads} />
    </>
  );
}

/** Threads lists a person's own conversations or everyone's, and searches them. A viewer has none of their own. */
export function Threads({ open }: { open?: string }): ReactNode {
  const me = useMe();
  const [chosen, setChosen] = useDraft("whose conversations", "");
  const [typed, setTyped] = useDraft("conversation search", "");
  const words = useSettled(typed.trim());
  const whose = chosen || (me?.role === "viewer" ? "all" : "mine");
  return (
    <nav className="index" aria-label="Conversations">
      <Link href="/chat" className="button">
        <Plus /> New conversation
      </Link>
      <div className="search">
        <input
          type="search"
          aria-label="Search conversations"
          placeholder="Search"
          value={typed}
          onChange={(e) => setTyped(e.target.value)}
        />
        <select aria-label="Whose conversations" value={whose} onChange={(e) => setChosen(e.target.value)}>
          <option value="mine">Mine</option>
          <option value="all">Everyone’s</option>
        </select>
      </div>
      {me && <Found operator={whose === "mine" ? me.name : ""} words={words} open={open} />}
    </nav>
  );
}
