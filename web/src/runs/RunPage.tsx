import { Download } from "lucide-react";
import { lazy, useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { artifactAddress } from "../api/client";
import { useEvents } from "../api/events";
import { useStatus, useTree } from "../api/queries";
import { isOpen, type Event, type Run, type Schemas } from "../api/types";
import { State } from "../ui/Badge";
import { brief, dollars, duration, moment } from "../ui/format";
import { Card, Page } from "../ui/Layout";
import { Awaiting, Notice, Part } from "../ui/Notice";
import { Controls } from "./Controls";
import { useRun } from "./FollowedRun";
import { Output } from "./Output";
import { RunCard, Work } from "./RunCard";
import { RunTable, secondsOf, titleOf } from "./RunTable";
import { matricesOf, tablesOf, arraysOf, withoutStills } from "./stored";
import { Tags } from "./Tags";
import { Timeline } from "./Timeline";

const Data = lazy(() => import("./Data"));

/** metricsOf sums over the events of a run and of those below it. */
function metricsOf(run: Run, events: Event[]): [string, string][] {
  const sum = (of: (event: Event) => number | false | undefined): number => events.reduce((total, event) => total + (of(event) || 0), 0);
  const whole = (n?: number): string => (n ? n.toLocaleString("en") : "");
  const usd = sum((event) => event.type === "model.reply" && event.data.cost.usd);
  const waited = sum((event) => event.type === "approval.approved" && (Date.parse(event.time) - Date.parse(event.data.created)) / 1000);
  const all: [string, string][] = [
    ["Took", run.ended ? duration(secondsOf(run) ?? 0) : ""],
    ["Waited for approval", waited ? duration(waited) : ""],
    ["Points", whole(sum((event) => event.type === "plan.progress" && event.data.rows?.length))],
    ["Writes", whole(run.kind === "plan" ? (run.result as Schemas["PlanResult"] | undefined)?.puts : 0)],
    ["Model calls", whole(sum((event) => event.type === "model.reply" && 1))],
    ["Tool calls", whole(sum((event) => event.type === "tool.call" && 1))],
    ["Tokens", whole(sum((event) => event.type === "model.reply" && event.data.cost.tokens))],
    ["Cost", usd ? dollars(usd) : ""],
    ...Object.entries(run.scalars ?? {}).map(([name, value]): [string, string] => [name, brief(value)]),
  ];
  return all.filter(([, value]) => value);
}

function Known({ first }: { first: Run }): ReactNode {
  const tree = useTree(first.root).data ?? [];
  const run = tree.find(({ id }) => id === first.id) ?? first;
  const { events, past } = useEvents(run.root);
  const shown = useMemo(() => ({ ...run, ui_blocks: withoutStills(run) }), [run]);
  const stored = !isOpen(run.state) && [...tablesOf(run), ...arraysOf(run), ...matricesOf(run)].length > 0;
  const kin = new Set([run.id]);
  const below = tree.filter(({ id, parent }) => parent && kin.has(parent) && kin.add(id));
  const metrics = metricsOf(
    run,
    events.filter((event) => kin.has(event.run ?? "")),
  );
  const locks = useStatus().data?.locks?.filter((lock) => lock.run === run.id && !isOpen(lock.state)) ?? [];
  const about = (
    <span className="row">
      <State of={run.state} />
      <span>
        {run.kind} <code>{run.id}</code> · {run.operator} · project {run.project} · {moment(run.created)}
      </span>
      {run.parent && <Link href={`/runs/${run.parent}`}>Part of {run.parent}</Link>}
      {run.subject && <Link href={`/runs/${run.subject}`}>Follows {run.subject}</Link>}
      {run.sequel?.run && (
        <Link href={`/runs/${run.sequel.run}`}>
          Since {run.sequel.what} in {run.sequel.run}
        </Link>
      )}
      {run.thread_id && <Link href={`/chat/${run.thread_id}`}>Conversation</Link>}
      <Link href={`/audit?q=${run.id}`}>Audit entries</Link>
    </span>
  );
  return (
    <Page title={titleOf(run)} about={about}>
      {locks.length > 0 && (
        <Notice tone="warn">
          <strong>This run is unresolved.</strong> It locks{" "}
          {locks
            .slice(0, 10)
            .map((lock) => lock.channel)
            .join(", ")}
          {locks.length > 10 && ` and ${locks.length - 10} more`}. Look at the machine, then undo it or keep it as it is.
        </Notice>
      )}
      <Controls run={run} />
      <div className="columns" data-shows={run.root}>
        <div className="stack">
          <div className="card">
            <Awaiting query={past} what="the run’s events" />
            {run.state === "queued" && (
              <p className="quiet">
                It is waiting for a worker. If that lasts, check that <code>tandem serve</code> or <code>tandem worker</code> has a free
                one.
              </p>
            )}
            <Work run={shown} events={events} latest />
            {!isOpen(run.state) && <Output run={run} />}
          </div>
          {stored && (
            <Part what="the run’s data">
              <Data run={run} />
            </Part>
          )}
          {below
            .filter(({ state }) => isOpen(state))
            .map((child) => (
              <RunCard key={child.id} run={child} events={events} latest={false} />
            ))}
          {below.length > 0 && (
            <Card title="Runs that it started">
              <RunTable runs={below} label="Runs below" />
            </Card>
          )}
        </div>
        <div className="stack">
          {metrics.length > 0 && (
            <Card title="Metrics">
              <dl className="pairs">
                {metrics.map(([name, value]) => (
                  <div key={name}>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                  </div>
                ))}
              </dl>
            </Card>
          )}
          <Tags run={run} />
          {!!run.artifacts?.length && (
            <Card title="Downloads">
              <ul className="files">
                {run.artifacts.map((path) => (
                  <li key={path}>
                    <a href={artifactAddress(path)} download>
                      <Download /> {path.split("/").at(-1)}
                    </a>
                  </li>
                ))}
              </ul>
            </Card>
          )}
          <Card title="Timeline">
            <Timeline events={events.filter((event) => event.run === run.id)} />
          </Card>
        </div>
      </div>
    </Page>
  );
}

export function RunPage({ id }: { id: string }): ReactNode {
  const query = useRun(id);
  return query.data ? (
    <Known first={query.data} />
  ) : (
    <Page title={`Run ${id}`}>
      <Awaiting query={query} what="the run" />
    </Page>
  );
}
