import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, call, Problem } from "../api/client";
import { useStatus } from "../api/queries";
import { panelAddress } from "../channels/LivePanel";
import { Alarm, Value } from "../channels/Value";
import { titleOf } from "../runs/RunTable";
import { shift, useChanges } from "../snapshots/changes";
import { State } from "../ui/Badge";
import { count, moment, visible } from "../ui/format";
import { Card, useFirst } from "../ui/Layout";
import { Awaiting, Notice } from "../ui/Notice";
import { some } from "../ui/some";
import { firingAddress, happened } from "../watches/words";

/** Few is a list that fits a wall screen. */
function Few({ items, none }: { items: ReactNode[]; none: string }): ReactNode {
  const [shown, more] = useFirst(items, 4);
  if (items.length === 0) return <p className="quiet">{none}</p>;
  return (
    <>
      <ul className="few">{shown}</ul>
      {more}
    </>
  );
}

/** isUnset tells the faults that only say that a workspace has nothing to show here. */
function isUnset(error: Error | null): boolean {
  return error instanceof Problem && ["catalog.not_configured", "changes.no_settings", "changes.no_past"].includes(error.code);
}

export function Alarms({ among }: { among: string[] }): ReactNode {
  const alarms = useQuery({
    queryKey: ["alarms", among],
    queryFn: ({ signal }) => call(api.POST("/api/v1/channels/alarms", { body: { channels: among }, signal })),
    refetchInterval: (query) => Math.max(5000, 5 * (query.state.data?.channels ?? 0)), // a screen reads at most 200 channels a second
    gcTime: 0,
  });
  const found = alarms.isError ? undefined : alarms.data;
  const unread = found?.unread ?? [];
  const answering = (found?.channels ?? 0) - unread.length;
  const items = found?.alarms?.map((reading) => (
    <li key={reading.channel}>
      <Link className="name" href={panelAddress([reading.channel])}>
        {visible(reading.channel)}
      </Link>
      <span className="row">
        <Alarm reading={reading} /> <Value reading={reading} />
      </span>
    </li>
  ));
  return (
    <Card title="Alarms" actions={found && <small>at {moment(alarms.dataUpdatedAt)}</small>}>
      {isUnset(alarms.error) ? <p className="quiet">No channel is known.</p> : <Awaiting query={alarms} what="the alarms" />}
      {answering > 0 && <Few items={items ?? []} none={`None among ${count(answering, "channel")}.`} />}
      {unread.length > 0 && <Notice tone="warn">No answer from {visible(some(unread))}.</Notice>}
      {found?.warnings?.map((text) => (
        <small key={text}>{visible(text)}</small>
      ))}
    </Card>
  );
}

export function Changed(): ReactNode {
  const changes = useChanges(8);
  const report = changes.isError ? undefined : changes.data;
  const items = report?.changes?.map(({ channel, before, now, units, by }) => (
    <li key={channel}>
      <span className="name">{visible(channel)}</span>
      <small>
        {shift(before, now, units)} · {by === "unknown" ? "no record says who" : visible(by)}
      </small>
    </li>
  ));
  const uncompared = report?.uncompared?.length ?? 0;
  const compared = (report?.settings ?? 0) - uncompared;
  const none = uncompared > 0 ? `None of the ${count(compared, "setting")} compared` : "No setting";
  // A baseline may be younger than the time that was asked for.
  const since = Math.max(...[report?.since, ...(report?.sources ?? []).map(({ time }) => time)].map((time) => Date.parse(time ?? "")));
  return (
    <Card title="Changed lately" actions={<Link href="/snapshots">Compare</Link>}>
      {isUnset(changes.error) ? <p className="quiet">No earlier settings are known.</p> : <Awaiting query={changes} what="the changes" />}
      {compared > 0 && <Few items={items ?? []} none={`${none} differs from ${moment(since)}.`} />}
      {uncompared > 0 && <Notice tone="warn">{count(uncompared, "setting")} cannot be compared.</Notice>}
    </Card>
  );
}

export function Fired(): ReactNode {
  const watches = useStatus().data?.watches;
  const items = watches?.recent?.map((firing) => (
    <li key={firing.id}>
      <Link href={firingAddress(firing)}>
        {visible(firing.watch)} at {moment(firing.time)}
      </Link>
      <small>
        {happened(firing)}
        {firing.diagnosis?.state === "unreviewed" && " · findings to review"}
      </small>
    </li>
  ));
  return (
    <Card title="Watches" actions={<Link href="/watches">{watches?.count ? `All ${watches.count}` : "Add one"}</Link>}>
      {watches?.warning && <Notice tone="bad">Nothing is watching them now.</Notice>}
      {watches && <Few items={items ?? []} none={watches.count ? "None has fired in the past day." : "Nothing is being watched."} />}
    </Card>
  );
}

export function Running(): ReactNode {
  const status = useStatus();
  const runs = status.data?.runs ?? [];
  const waitsOnAnother = new Set(runs.map(({ parent }) => parent));
  const items = runs
    .filter(({ id }) => !waitsOnAnother.has(id))
    .map((run) => (
      <li key={run.id}>
        <Link className="title" href={`/runs/${run.id}`}>
          {titleOf(run)}
        </Link>
        <span className="row">
          <State of={run.state} /> <small>{visible(run.operator)}</small>
        </span>
      </li>
    ));
  return (
    <Card title="Running">
      <Awaiting query={status} what="the runs" />
      {status.isSuccess && <Few items={items} none="Nothing is running." />}
    </Card>
  );
}
