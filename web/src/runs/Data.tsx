import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo, useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import type { Run } from "../api/types";
import type { Cells } from "../heat/colours";
import { gridOf } from "../heat/grid";
import { HeatMap } from "../heat/HeatMap";
import { labelled, Plot } from "../plot";
import { Select } from "../ui/Fields";
import { apart, exact, number, visible } from "../ui/format";
import { Card, useFirst } from "../ui/Layout";
import { Awaiting } from "../ui/Notice";
import { arraysOf, matricesOf, tablesOf, useAccount, usePoints } from "./stored";

const actionOf = (name: string): number => Number(/^[a-z]+-(\d+)/.exec(name)?.[1]);

function Matrix({ id, name }: { id: string; name: string }): ReactNode {
  const query = useQuery({
    queryKey: ["matrix", id, name],
    queryFn: () => call(api.GET("/api/v1/runs/{id}/matrices/{name}", { params: { path: { id, name } } })),
    staleTime: Infinity,
  });
  const [rows, columns] = [query.data?.rows ?? [], query.data?.columns ?? []];
  const units = (row: number, column: number): string => {
    const [of, per] = [columns[column]?.units ?? "", rows[row]?.units];
    return per ? `${of || "1"}/${per}` : of;
  };
  return (
    <Card title={`Action ${actionOf(name)}: the response matrix`}>
      <Awaiting query={query} what="the matrix" />
      {query.data && (
        <HeatMap
          title="Response matrix"
          cells={query.data.cells as Cells}
          rows={{ title: "moved", label: (place) => rows[place]?.name ?? "" }}
          columns={{ title: "read", label: (place) => columns[place]?.name ?? "" }}
          units={units}
          diverging
        />
      )}
    </Card>
  );
}

function Grid({ id, table }: { id: string; table: string }): ReactNode {
  const [reading, setReading] = useState("");
  const [first, query] = [usePoints(id, table, ""), usePoints(id, table, reading)];
  const points = query.data;
  const grid = useMemo(() => points && gridOf(points.rows ?? []), [points]);
  const readings = first.data?.readings ?? [];
  const axis = (column: number, values: unknown[]): { title: string; label: (place: number) => string } => ({
    title: points?.columns?.[column] ?? "",
    label: (place) => {
      const [value, neighbours] = [values[place], [values[place - 1], values[place + 1]] as number[]];
      return `${typeof value === "number" ? apart(value, neighbours) : exact(value)} ${points?.units?.[column] ?? ""}`.trim();
    },
  });
  return (
    <Card
      title={`Action ${actionOf(table)}: the grid`}
      actions={<Select className="inline" label="Colour by" options={readings} value={reading || readings[0]} onChange={setReading} />}
    >
      <Awaiting query={query} what="the grid" />
      {grid && (
        <HeatMap
          title="Grid"
          cells={grid.cells}
          rows={axis(1, grid.down)}
          columns={axis(0, grid.across)}
          units={() => points?.units?.[2] ?? ""}
        />
      )}
    </Card>
  );
}

interface FramesProps {
  id: string;
  name: string;
  channel?: string;
  units?: string;
}

/** useSetting says what a scan had set when it took an array. A table's cell names the array's file and its index. */
function useSetting({ id, name, channel }: FramesProps, index: number): string {
  const points = usePoints(id, channel ? (/^[a-z]+-\d+/.exec(name)?.[0] ?? "") : "", channel ?? "").data;
  const row = points?.rows?.find(({ values }) => values?.at(-1) === `${name}[${index}]`);
  if (!points || !row) return "";
  const set = row
    .values!.slice(0, points.lead)
    .map((value, i) => `${points.columns?.[i]} = ${exact(value)} ${points.units?.[i] ?? ""}`.trim());
  return [...set, ...(row.invalid?.length ? ["INVALID"] : [])].join(", ");
}

function Frames(props: FramesProps): ReactNode {
  const { id, name, channel = name, units = "" } = props;
  const [wanted, setWanted] = useState(0);
  const query = useQuery({
    queryKey: ["frame", id, name, wanted],
    queryFn: async ({ signal }) => ({
      index: wanted,
      ...(await call(api.GET("/api/v1/runs/{id}/frames/{name}", { params: { path: { id, name }, query: { index: wanted } }, signal }))),
    }),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 10_000,
    structuralSharing: false,
  });
  const frame = query.data;
  const setting = useSetting(props, frame?.index ?? 0);
  const series = useMemo(() => (frame?.line ? [{ name: channel, x: frame.line.x ?? [], y: frame.line.y ?? [] }] : []), [frame, channel]);
  const bin = frame?.bin ?? 1;
  return (
    <Card title={`Action ${actionOf(name)}: ${visible(channel)}`}>
      <Awaiting query={query} what="the frame" />
      {frame && (
        <div className="row">
          <input
            type="range"
            className="frames"
            aria-label="Frame"
            min={1}
            max={frame.of}
            value={wanted + 1}
            onChange={(e) => setWanted(Number(e.target.value) - 1)}
          />
          <span>
            Frame {frame.index + 1} of {frame.of}
            {setting && `: ${visible(setting)}`}
          </span>
        </div>
      )}
      {frame?.line && <Plot title="Waveform" series={series} xLabel="item" yLabel={labelled(channel, units)} />}
      {frame?.cells && (
        <>
          <HeatMap
            title="Frame"
            cells={frame.cells as Cells}
            rows={{ title: "", label: (place) => `y ${place * bin}` }}
            columns={{ title: "", label: (place) => `x ${place * bin}` }}
            units={() => units}
            square
          />
          <small>
            Its shape is {frame.shape?.join(" × ")}. {bin > 1 && `Each cell is the mean of ${bin} × ${bin} pixels. `}
            {frame.peak !== undefined && `The highest pixel is ${number(frame.peak)}. `}The colours span this frame alone.
          </small>
        </>
      )}
    </Card>
  );
}

/** Data shows what a plan that has ended has stored: its matrices, its grids and its frames. */
export default function Data({ run }: { run: Run }): ReactNode {
  const { id } = run;
  const account = useAccount(id, "ended");
  const { plan, files } = account.data ?? {};
  const grids = tablesOf(run).filter((table) => table.startsWith("scan-") && plan?.actions?.[actionOf(table) - 1]?.outer);
  const [cards, more] = useFirst(
    [
      ...matricesOf(run).map((name) => <Matrix key={name} id={id} name={name} />),
      ...grids.map((table) => <Grid key={table} id={id} table={table} />),
      ...arraysOf(run).map((name) => (
        <Frames key={name} id={id} name={name} channel={files?.[name]?.channel} units={files?.[name]?.units} />
      )),
    ],
    4,
  );
  return (
    <>
      {cards}
      {more}
    </>
  );
}
