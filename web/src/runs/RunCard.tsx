import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { isOpen, type Block, type Event, type Run, type Schemas } from "../api/types";
import { ApprovalView } from "../approvals/ApprovalView";
import { Blocks, Prose } from "../blocks";
import { LivePanel, panelAddress } from "../channels/LivePanel";
import { EditAgain } from "../jobs/again";
import { Orbitals } from "../jobs/Orbitals";
import { State } from "../ui/Badge";
import { exact, visible } from "../ui/format";
import { Plain, Table } from "../ui/Layout";
import { noteInConsoleTerms } from "../ui/notes";
import { Failure } from "../ui/Notice";
import { DataFiles, WentBack } from "./Afterwards";
import { Controls } from "./Controls";
import { Progress } from "./Progress";
import { titleOf } from "./RunTable";
import { isPlotted } from "./scan";

/** approvalsOf lists a run's approvals, the decided ones too, so that everyone sees a decision where it was asked for. */
function approvalsOf(events: Event[]): string[] {
  return [...new Set(events.filter((event) => event.type.startsWith("approval.")).map((event) => (event.data as { id: string }).id))];
}

/** repeatsPlot tells a result's chart of an action's points, which the live plot shows already. */
function repeatsPlot(block: Block): boolean {
  return block.type === "chart" && /^Action \d+: \d+ points?$/.test(block.title ?? "");
}

function Rollback({ of }: { of: Schemas["Restoration"][] }): ReactNode {
  return (
    <Table label="Rollback" columns={["Rolled back", "To", "Now", "Result", "Why"]}>
      {of.map(({ channel, value, now, state, detail }) => (
        <tr key={channel}>
          <td className="name">{channel}</td>
          <td>{exact(value)}</td>
          <td>{exact(now)}</td>
          <td>
            <State of={state} />
          </td>
          <td>{visible(detail ?? "")}</td>
        </tr>
      ))}
    </Table>
  );
}

interface Props {
  run: Run;
  /** Of its whole tree. */
  events: Event[];
  /** Only the latest work keeps a live panel open. */
  latest: boolean;
}

/** Work is what a run asks, does and has found. */
export function Work({ run, events: all, latest }: Props): ReactNode {
  const events = useMemo(() => all.filter((event) => event.run === run.id), [all, run.id]);
  const open = isOpen(run.state);
  const live = run.kind === "display" ? (run.result as Schemas["DisplaySampled"] | undefined)?.live : undefined;
  const printed = open
    ? events.map((event) => (event.type === "execute.output" ? event.data.text : "")).join("")
    : ["execute", "plan"].includes(run.kind) && (run.result as { output?: string } | undefined)?.output;
  const plotted = events.some((event) => event.type === "plan.progress" && isPlotted(event.data));
  const blocks = useMemo(() => run.ui_blocks?.filter((block) => !(plotted && repeatsPlot(block))), [run.ui_blocks, plotted]);
  return (
    <>
      <Failure error={run.error ?? run.waits_for} />
      {approvalsOf(events).map((id) => (
        <ApprovalView key={id} id={id} />
      ))}
      <Progress run={run} events={events} />
      {printed && <Plain label="Output">{visible(printed.slice(-20_000))}</Plain>}
      {live?.channels && latest ? <LivePanel id={run.id} channels={live.channels} seconds={live.span / 1e9} /> : <Blocks of={blocks} />}
      {live?.channels && <Link href={panelAddress(live.channels)}>Open these channels on their own page</Link>}
      {run.reply && <Prose text={run.kind === "procedure" ? noteInConsoleTerms(run.reply) : run.reply} />}
      <Orbitals run={run} eager={latest} />
      <WentBack run={run} />
      {!!run.rollback?.length && <Rollback of={run.rollback} />}
      <EditAgain run={run} />
    </>
  );
}

/** A RunCard is a run within a conversation or another run. */
export function RunCard(props: Props): ReactNode {
  const { run } = props;
  return (
    <section className="card" aria-label={`${run.kind} ${run.id}`}>
      <header className="row">
        <State of={run.state} />
        <Link className="summary" href={`/runs/${run.id}`}>
          {titleOf(run)}
        </Link>
      </header>
      <Work {...props} />
      <DataFiles run={run} />
      {run.state !== "waiting" && <Controls run={run} />}
    </section>
  );
}
