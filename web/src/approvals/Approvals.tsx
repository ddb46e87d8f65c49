import { Bell, Inbox, MousePointerClick } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { usePaged } from "../api/queries";
import { State } from "../ui/Badge";
import { Tick } from "../ui/Fields";
import { moment, visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Awaiting, Empty, More } from "../ui/Notice";
import { ApprovalView, TimeLeft } from "./ApprovalView";

function NotifyMe(): ReactNode {
  const [permission, setPermission] = useState("Notification" in window ? Notification.permission : "denied");
  return (
    permission === "default" && (
      <button onClick={() => void Notification.requestPermission().then(setPermission)}>
        <Bell /> Notify this desktop
      </button>
    )
  );
}

/** Approvals opens none by itself: the next one must not slide under a pointer that is about to approve. */
export function Approvals({ id }: { id?: string }): ReactNode {
  const [all, setAll] = useParameter("all");
  const approvals = usePaged(["approvals", all], 50, (page) =>
    call(api.GET("/api/v1/approvals", { params: { query: { ...page, all: !!all } } })),
  );
  return (
    <div className="split">
      <nav className="index" aria-label="Inbox">
        <div className="lead">
          <h1>Approvals</h1>
          <Tick label="Show decided ones too" checked={!!all} onChange={(on) => setAll(on ? "yes" : "")} />
          <NotifyMe />
        </div>
        <Awaiting query={approvals} what="approvals" />
        {approvals.data?.map((approval) => (
          <Link
            key={approval.id}
            href={`/approvals/${approval.id}${all && "?all=yes"}`}
            className="entry"
            aria-current={approval.id === id ? "page" : undefined}
          >
            <span className="title">{visible(approval.summary)}</span>
            <small>
              {approval.kind} · {approval.authors?.[0]} · {moment(approval.created)}
            </small>
            {approval.state === "pending" ? (
              <TimeLeft until={approval.expires} />
            ) : (
              <State of={approval.sent_back ? "sent back" : approval.state} />
            )}
          </Link>
        ))}
        <More of={approvals} />
      </nav>
      <div className="detail">
        {id ? (
          <section className="card" aria-label="Approval">
            <ApprovalView key={id} id={id} alone />
          </section>
        ) : approvals.data?.length ? (
          <Empty icon={MousePointerClick} title="Choose an approval">
            You will see all that it would do before you decide.
          </Empty>
        ) : (
          approvals.isSuccess && (
            <Empty icon={Inbox} title="Nothing is waiting">
              Plans, tasks and code changes appear here when they need a person. Ask for one in the <Link href="/chat">chat</Link>.
            </Empty>
          )
        )}
      </div>
    </div>
  );
}
