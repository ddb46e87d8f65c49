import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRuns, useUnresolved, type RunFilter } from "../api/queries";
import type { Run } from "../api/types";
import { Badge, State } from "../ui/Badge";
import { duration, moment, visible } from "../ui/format";
import { Table } from "../ui/Layout";
import { Awaiting, More } from "../ui/Notice";
import { TagLink } from "./Tags";

export function secondsOf(run: Run): number | undefined {
  return run.ended ? (Date.parse(run.ended) - Date.parse(run.created)) / 1000 : undefined;
}

/** titleOf keeps a model's description of a plan out of the heading while someone decides. The approval shows it as the model's. */
export function titleOf(run: Run): string {
  return run.kind === "plan" && run.state === "waiting" ? "A plan needs approval" : visible(run.summary) || run.id;
}

/** A Pick is a first column, in which runs can be ticked. */
type Pick = (run: Run) => ReactNode;

export function RunTable({ runs, label, pick }: { runs: Run[]; label: string; pick?: Pick }): ReactNode {
  const unresolved = useUnresolved();
  return (
    <Table label={label} columns={[...(pick ? ["Compare"] : []), "State", "What", "Kind", "Who", "Project", "Asked", "Took"]}>
      {runs.map((run) => (
        <tr key={run.id} className={unresolved.includes(run.id) ? "unresolved" : ""}>
          {pick && <td>{pick(run)}</td>}
          <td className="tight">
            <State of={run.state} />{" "}
            {unresolved.includes(run.id) && (
              <Badge tone="warn" icon={TriangleAlert}>
                unresolved
              </Badge>
            )}
          </td>
          <td className="wide">
            <Link href={`/runs/${run.id}`}>{visible(run.summary) || run.id}</Link>
            {run.tags?.map((tag) => (
              <TagLink key={tag} tag={tag} />
            ))}
          </td>
          <td>{run.kind}</td>
          <td className="tight">{run.operator}</td>
          <td className="tight">{run.project}</td>
          <td className="tight">{moment(run.created)}</td>
          <td className="tight">{run.ended ? duration(secondsOf(run) ?? 0) : "–"}</td>
        </tr>
      ))}
    </Table>
  );
}

export function RunList({ filter, label, empty, pick }: { filter: RunFilter; label: string; empty: ReactNode; pick?: Pick }): ReactNode {
  const runs = useRuns(filter);
  return (
    <>
      <Awaiting query={runs} what={label.toLowerCase()} />
      {runs.data && (runs.data.length > 0 ? <RunTable runs={runs.data} label={label} pick={pick} /> : empty)}
      <More of={runs} />
    </>
  );
}
