import { useQuery } from "@tanstack/react-query";
import { Download, SearchX } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { Input } from "../ui/Fields";
import { moment, visible } from "../ui/format";
import { useParameter, useSettled } from "../ui/hooks";
import { Page, Plain, Table } from "../ui/Layout";
import { Awaiting, Empty, More, Notice } from "../ui/Notice";

/** Chain verifies only when the page opens and when asked, since that reads the whole log. */
function Chain(): ReactNode {
  const head = useQuery({
    queryKey: ["chain"],
    queryFn: () => call(api.GET("/api/v1/audit/verify")),
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  if (!head.isSuccess) return <Awaiting query={head} what="the chain’s state" />;
  return (
    <Notice
      tone="good"
      action={
        <button disabled={head.isFetching} onClick={() => void head.refetch()}>
          Verify again
        </button>
      }
    >
      <strong>The chain holds</strong> up to entry {head.data.entries}, as of {moment(head.dataUpdatedAt)}. Keep its head elsewhere, to
      prove later that nothing was rewritten: <code>{head.data.hash}</code>
    </Notice>
  );
}

function Entry({ entry }: { entry: Schemas["AuditEntry"] }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <tr>
      <td className="quiet">{entry.seq}</td>
      <td className="tight">{moment(entry.time)}</td>
      <td className="tight">{visible(entry.operator)}</td>
      <td className="name">{entry.action}</td>
      <td className="name">{entry.run && <Link href={`/runs/${entry.run}`}>{entry.run}</Link>}</td>
      <td className="wide">
        <details onToggle={(e) => setOpen(e.currentTarget.open)}>
          <summary>{visible(entry.summary) || entry.action}</summary>
          {open && (
            <Plain label={`Entry ${entry.seq}`}>
              {visible(JSON.stringify({ login: entry.login, detail: entry.detail, hash: entry.hash }, null, 2))}
            </Plain>
          )}
        </details>
      </td>
    </tr>
  );
}

export function Audit(): ReactNode {
  const [words, setWords] = useParameter("q");
  const [day, setDay] = useParameter("since");
  const since = new Date(`${day}T00:00`);
  const search = {
    q: useSettled(words),
    ...(since.getFullYear() >= 1970 && since.getFullYear() < 10_000 && { since: since.toISOString() }),
  };
  const entries = usePaged(["audit", search], 100, (page) => call(api.GET("/api/v1/audit", { params: { query: { ...search, ...page } } })));
  const exports = [
    ["csv", "CSV"],
    ["jsonl", "JSON lines"],
  ].map(([format = "", name]) => (
    <a key={format} className="button" download href={`/api/v1/audit/export?${new URLSearchParams({ ...search, format })}`}>
      <Download /> Export {name}
    </a>
  ));
  return (
    <Page title="Audit" about="Who decided what, and when. An export holds all that fits the search." actions={exports}>
      <Chain />
      <div className="fields">
        <Input
          className="grow"
          label="Search for people, actions, runs, channels or words"
          type="search"
          value={words}
          onChange={setWords}
        />
        <Input label="Since" type="date" value={day} onChange={setDay} />
      </div>
      <Awaiting query={entries} what="the audit log" />
      {entries.data?.length === 0 && (
        <Empty icon={SearchX} title="No entry fits">
          Use fewer words, or an earlier day.
        </Empty>
      )}
      {!!entries.data?.length && (
        <Table label="Audit log" columns={["#", "Time", "Who", "Action", "Run", "What"]}>
          {entries.data.map((entry) => (
            <Entry key={entry.seq} entry={entry} />
          ))}
        </Table>
      )}
      <More of={entries} />
    </Page>
  );
}
