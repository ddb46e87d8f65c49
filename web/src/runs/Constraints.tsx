import type { ReactNode } from "react";
import type { Event, Schemas } from "../api/types";
import { labelled, Plot } from "../plot";
import { count, visible } from "../ui/format";
import { useFirst } from "../ui/Layout";
import { chartOf } from "./scan";
import { useAccount } from "./stored";

type Progress = Schemas["PlanProgress"];

function Constraint({ reports, constraint }: { reports: Progress[]; constraint: Schemas["PlanConstraint"] }): ReactNode {
  const { channel, above, below } = constraint;
  const head = reports.findLast(({ units }) => units);
  const column = head?.columns?.indexOf(channel, head.lead) ?? -1;
  const [readings] = column < 0 ? [] : chartOf(reports, [{ column, name: labelled(channel, head?.units?.[column]) }]).series;
  if (!readings) return null;
  const broken = readings.y.filter((y) => y !== null && !(y > (above ?? -Infinity) && y < (below ?? Infinity))).length;
  const bounds = Object.entries({ above, below }).flatMap(([side, bound]) =>
    bound === undefined ? [] : [{ name: `${side} ${bound}`, x: readings.x, y: readings.x.map(() => bound) }],
  );
  return (
    <figure className="block">
      <figcaption>
        {visible(channel)} must be {bounds.map(({ name }) => name).join(" and ")}. That was broken at {broken} of{" "}
        {count(readings.y.length, "point")}.
      </figcaption>
      <Plot title="Constraint" series={[readings, ...bounds]} xLabel="point" height={11} />
    </figure>
  );
}

function OfAction({ id, reports }: { id: string; reports: Progress[] }): ReactNode {
  const { action } = reports[0]!;
  const all = useAccount(id, `action ${action}`).data?.plan?.actions?.[action - 1]?.constraints ?? [];
  const [constraints, more] = useFirst(all, 3);
  return (
    <>
      {constraints.map((constraint, i) => (
        <Constraint key={i} reports={reports} constraint={constraint} />
      ))}
      {more}
    </>
  );
}

/** Constraints plots those of the optimisation under way against their bounds. Once the run has ended, its result has that chart. */
export function Constraints({ id, events }: { id: string; events: Event[] }): ReactNode {
  const searches = events.flatMap((event) =>
    event.type === "plan.progress" && event.data.table?.startsWith("optimize-") && event.data.rows?.length ? [event.data] : [],
  );
  const action = searches.at(-1)?.action;
  return action !== undefined && <OfAction key={action} id={id} reports={searches.filter((report) => report.action === action)} />;
}
