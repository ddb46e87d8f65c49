import { useMutation, useQuery } from "@tanstack/react-query";
import { BellRing } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay, useMe, usePaged, useStatus } from "../api/queries";
import type { Schemas } from "../api/types";
import { Badge, type Tone } from "../ui/Badge";
import { Select, Tick } from "../ui/Fields";
import { moment, visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Card, Page, Table, useFirst } from "../ui/Layout";
import { Awaiting, Empty, Failure, More, Notice } from "../ui/Notice";
import { NewWatch } from "./NewWatch";
import { conditionOf, firingAddress, happened } from "./words";

type Watch = Schemas["WatchView"];

const states: Record<Watch["state"], [Tone, string]> = {
  not_carried: ["bad", "not watched"],
  starting: ["plain", "starting"],
  quiet: ["good", "quiet"],
  met: ["warn", "met"],
  lost: ["bad", "lost"],
  invalid: ["bad", "invalid"],
};

function Diagnoses({ watch: { mandate, standing, pending_approval: pending, no_diagnosis: why } }: { watch: Watch }): ReactNode {
  if (!mandate) return "–";
  if (pending) return <Link href={`/approvals/${pending}`}>They need an approval</Link>;
  if (why || !standing) return `None, because ${visible(why ?? "nobody has approved them")}`;
  return `${standing.uses} of ${standing.terms.uses} used, until ${moment(standing.terms.expires)}`;
}

function Remove({ watch }: { watch: Watch }): ReactNode {
  const [sure, setSure] = useState(false);
  const [agent, operator, me] = [useMay("agent"), useMay("operator"), useMe()];
  const remove = useMutation({
    mutationFn: () => call(api.DELETE("/api/v1/watches/{id}", { params: { path: { id: watch.name } } })),
    onSettled: () => void refresh("watches"),
  });
  if (!operator && !(agent && me?.name.toLowerCase() === watch.operator.toLowerCase())) return null;
  return (
    <div className="row">
      <button onClick={() => setSure(!sure)}>{sure ? "Keep it" : "Remove…"}</button>
      {sure && <button onClick={() => remove.mutate()}>Remove it, with its firings</button>}
      <Failure error={remove.error} />
    </div>
  );
}

function Firings({ names }: { names: string[] }): ReactNode {
  const [watch, setWatch] = useParameter("watch");
  const [unreviewed, setUnreviewed] = useParameter("unreviewed");
  const firings = usePaged(["watches", "firings", watch, unreviewed], 50, (page) =>
    call(api.GET("/api/v1/firings", { params: { query: { ...page, watch, unreviewed: !!unreviewed } } })),
  );
  const filters = (
    <>
      <Tick label="Only findings to review" checked={!!unreviewed} onChange={(on) => setUnreviewed(on ? "yes" : "")} />
      <Select className="inline" label="Of" options={[["", "Every watch"], ...names]} value={watch} onChange={setWatch} />
    </>
  );
  return (
    <Card title="Firings" actions={filters}>
      <Awaiting query={firings} what="the firings" />
      {firings.data?.length === 0 && <p className="quiet">There is none.</p>}
      {!!firings.data?.length && (
        <Table label="List of firings" columns={["Time", "Watch", "What", "Diagnosis"]}>
          {firings.data.map((firing) => (
            <tr key={firing.id}>
              <td className="tight">{moment(firing.time)}</td>
              <td className="tight">{visible(firing.watch)}</td>
              <td className="wide">
                <Link href={firingAddress(firing)}>{happened(firing)}</Link>
              </td>
              <td>{firing.diagnosis?.state ?? "–"}</td>
            </tr>
          ))}
        </Table>
      )}
      <More of={firings} />
    </Card>
  );
}

export function Watches(): ReactNode {
  const [channel] = useParameter("channel");
  const [may, summary] = [useMay("agent"), useStatus().data?.watches];
  // A watch goes quiet again without an event.
  const watches = useQuery({ queryKey: ["watches", "all"], queryFn: () => call(api.GET("/api/v1/watches")), refetchInterval: 3000 });
  const [shown, more] = useFirst(watches.data ?? [], 50);
  return (
    <Page title="Watches" about="A watch tells everyone who has the console open when a channel does something, or a time has come.">
      {summary?.warning && <Notice tone="bad">{visible(summary.warning)}</Notice>}
      {may && <NewWatch key={channel} channel={channel} />}
      <Awaiting query={watches} what="the watches" />
      {watches.data?.length === 0 && (
        <Empty icon={BellRing} title="Nothing is being watched">
          {may ? "Add a watch above, or with the bell on a channel’s tile." : "An operator can add a watch."}
        </Empty>
      )}
      {shown.length > 0 && (
        <>
          <Table label="Watches" columns={["State", "Name", "When", "Who", "Diagnoses", "Remove"]}>
            {shown.map((watch) => (
              <tr key={watch.id}>
                <td>
                  <Badge tone={states[watch.state][0]}>{states[watch.state][1]}</Badge>
                </td>
                <td className="tight">{visible(watch.name)}</td>
                <td className="wide">
                  {conditionOf(watch)} {watch.next && <small>next at {moment(watch.next)}</small>}
                </td>
                <td className="tight">{visible(watch.operator)}</td>
                <td className="tight">
                  <Diagnoses watch={watch} />
                </td>
                <td className="tight">
                  <Remove watch={watch} />
                </td>
              </tr>
            ))}
          </Table>
          {more}
          <Firings names={watches.data?.map(({ name }) => name) ?? []} />
        </>
      )}
    </Page>
  );
}
