import { useQuery } from "@tanstack/react-query";
import { useMemo, useState, type ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import type { Run, Schemas } from "../api/types";
import { labelled, Plot } from "../plot";
import { beside } from "../snapshots/changes";
import { Select } from "../ui/Fields";
import { count, moment, number, visible } from "../ui/format";
import { Card, Page, Table, useFirst } from "../ui/Layout";
import { Awaiting, Notice } from "../ui/Notice";
import { useRun } from "./FollowedRun";
import { titleOf } from "./RunTable";
import { chartOf } from "./scan";
import { tablesOf, usePoints } from "./stored";

type Points = Schemas["PlanPoints"];

/** curvesOf plots stored points as the live plot does, and names each curve after its run. */
function curvesOf(letter: string, { table, columns, units, lead, rows }: Points): ReturnType<typeof chartOf> {
  const report = { table, columns, units, lead, rows, done: rows?.length ?? 0, step: 0, action: 0, text: "", total: 0, seconds_left: 0 };
  const chart = chartOf([report], [{ column: lead, name: "" }]);
  return { ...chart, series: chart.series.map((one) => ({ ...one, name: one.name ? `${letter}, ${one.name}` : letter })) };
}

function Overlay({ a, b }: { a: Run; b: Run }): ReactNode {
  const [tablesA, tablesB] = [tablesOf(a), tablesOf(b)];
  const [[tableA, tableB], setTables] = useState([tablesA[0]!, tablesB[0]!] as const);
  const [chosen, setChosen] = useState("");
  const [firstA, firstB] = [usePoints(a.id, tableA, ""), usePoints(b.id, tableB, "")];
  const ofB = new Set(firstB.data?.readings);
  const shared = firstA.data?.readings?.filter((name) => ofB.has(name)) ?? [];
  const reading = [chosen, firstA.data?.columns?.at(-1), shared[0]].find((name) => name && shared.includes(name)) ?? "";
  const [queryA, queryB] = [usePoints(a.id, reading && tableA, reading), usePoints(b.id, reading && tableB, reading)];
  const [pointsA, pointsB] = [queryA.data, queryB.data];
  const chart = useMemo(() => {
    if (!pointsA || !pointsB) return undefined;
    const [one, other] = [curvesOf("A", pointsA), curvesOf("B", pointsB)];
    const xLabel = one.xLabel === other.xLabel ? one.xLabel : `A: ${one.xLabel}; B: ${other.xLabel}`;
    const units = [...new Set([pointsA, pointsB].map((points) => points.units?.at(-1)))].filter(Boolean).join(" in A, and in B ");
    return { xLabel, yLabel: labelled(pointsA.columns?.at(-1) ?? "", units), series: [...one.series, ...other.series] };
  }, [pointsA, pointsB]);
  const choices = (
    <>
      {tablesA.length > 1 && (
        <Select className="inline" label="Of A" options={tablesA} value={tableA} onChange={(t) => setTables([t, tableB])} />
      )}
      {tablesB.length > 1 && (
        <Select className="inline" label="Of B" options={tablesB} value={tableB} onChange={(t) => setTables([tableA, t])} />
      )}
      {shared.length > 1 && <Select className="inline" label="Reading" options={shared} value={reading} onChange={setChosen} />}
    </>
  );
  const awaited = (reading ? [queryA, queryB] : [firstA, firstB]).find((query) => !query.isSuccess);
  return (
    <Card title="Overlaid" actions={choices}>
      {awaited && <Awaiting query={awaited} what="the points" />}
      {!awaited && !reading && <Notice tone="plain">These two tables have no reading in common.</Notice>}
      {reading && chart && <Plot title="Both runs" {...chart} height={20} />}
    </Card>
  );
}

type Difference = Schemas["MemoryDifference"];

const headings: Record<Difference["part"], string> = {
  run: "Results",
  scalar: "Results",
  result: "Results",
  setting: "Settings",
  asked: "What was asked",
};
const aboutTheRuns = "About the runs";

function headingOf({ part, bookkeeping }: Difference): string {
  return bookkeeping ? aboutTheRuns : headings[part];
}

/** A Group has its own "Show more", so that a matrix among the results does not bury the rest. */
function Group({ heading, differences }: { heading: string; differences: Difference[] }): ReactNode {
  const [shown, more] = useFirst(differences, 12);
  if (shown.length === 0) return null;
  return (
    <>
      <h3 className="subheading">{heading}</h3>
      <Table label={heading} columns={["What", "A", "B", "B less A"]}>
        {shown.map(({ part, name, first: a, second: b, change }) => (
          <tr key={`${part} ${name}`}>
            <td>{visible(name)}</td>
            <td>{beside(a, b)}</td>
            <td>{beside(b, a)}</td>
            <td>{change === undefined ? "" : number(change)}</td>
          </tr>
        ))}
      </Table>
      {more}
    </>
  );
}

function Differences({ first, second }: { first: string; second: string }): ReactNode {
  const query = useQuery({
    queryKey: ["differences", first, second],
    queryFn: () => call(api.GET("/api/v1/runs/{id}/compare", { params: { path: { id: first }, query: { with: second } } })),
    gcTime: 0,
  });
  const differences = query.data?.differences ?? [];
  const counted = query.data && `${count(differences.length + (query.data.more ?? 0), "difference")}; ${query.data.same} the same`;
  return (
    <Card title="What differs" actions={<small>{counted}</small>}>
      <Awaiting query={query} what="the differences" />
      {[...new Set(Object.values(headings)), aboutTheRuns].map((heading) => (
        <Group key={heading} heading={heading} differences={differences.filter((one) => headingOf(one) === heading)} />
      ))}
    </Card>
  );
}

/** Compare overlays two runs' points, and lists all else in which they differ. */
export function Compare({ first, second }: { first: string; second: string }): ReactNode {
  const [a, b] = [useRun(first), useRun(second)];
  const about = Object.entries({ A: a.data, B: b.data }).map(
    ([letter, run]) =>
      run && (
        <p key={letter}>
          <strong>{letter}</strong> <Link href={`/runs/${run.id}`}>{titleOf(run)}</Link> · {visible(run.operator)} · {moment(run.created)}
        </p>
      ),
  );
  return (
    <Page title="Two runs" about={about}>
      <Awaiting query={a.isSuccess ? b : a} what="the runs" />
      {a.data && b.data && (
        <>
          {tablesOf(a.data).length > 0 && tablesOf(b.data).length > 0 && <Overlay a={a.data} b={b.data} />}
          <Differences first={first} second={second} />
        </>
      )}
    </Page>
  );
}
