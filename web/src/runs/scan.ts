import type { Schemas } from "../api/types";
import { labelled } from "../plot";
import type { Series } from "../plot/align";
import { apart, exact } from "../ui/format";

type Progress = Schemas["PlanProgress"];

function isSearch(report?: Progress): boolean {
  return /^(optimize|correct)-/.test(report?.table ?? "") || (!report?.table && report?.columns?.at(-1) === "objective");
}

/** isPlotted tells the reports whose rows make a curve. One reading of each channel does not, and nor do a correction's probes. */
export function isPlotted(report: Progress): boolean {
  return !!report.rows?.length && !/^(read|response)-/.test(report.table ?? "");
}

/** rowsOf gathers a table's rows. Those that were retaken give way to the later ones. */
function rowsOf(reports: Progress[]): Schemas["PlanRow"][] {
  const rows: Schemas["PlanRow"][] = [];
  for (const report of reports) {
    if (report.table) rows.length = Math.min(rows.length, Math.max(0, report.done - (report.rows?.length ?? 0)));
    for (const row of report.rows ?? []) rows.push(row);
  }
  return rows;
}

/** headOf is the latest report that starts its table, since a procedure's can gain columns. */
function headOf(reports: Progress[]): Progress | undefined {
  return reports.findLast((report) => report.units) ?? reports[0];
}

/** isArray tells a cell that only says where a frame or a waveform is stored. */
function isArray(cell: unknown): boolean {
  return typeof cell === "string" && /\.npy\[\d+\]$/.test(cell);
}

/** readingsOf names the columns that can be plotted: what was read, or the figure that an optimisation or a correction lowers. */
export function readingsOf(reports: Progress[]): { column: number; name: string }[] {
  const first = headOf(reports);
  const all = (first?.columns ?? [])
    .map((name, column) => ({ column, name: labelled(name, first?.units?.[column]) }))
    .slice(first?.lead ?? 0)
    .filter(({ column }) => !isArray(first?.rows?.[0]?.values?.[column]));
  return isSearch(first) ? all.slice(-1) : all.filter(({ name }) => !name.endsWith(" std"));
}

/** lineColumn is the column whose value tells a scan's lines apart: the channel of a for_each, or the outer value of a grid. */
function lineColumn(head?: Progress): number | undefined {
  if (head?.lead !== 2 || isSearch(head) || !/^(scan-|$)/.test(head.table ?? "")) return undefined;
  return head.columns?.[0] === "channel" ? 0 : 1;
}

/** hasLines reports whether each reading is drawn as several lines. */
export function hasLines(reports: Progress[]): boolean {
  return lineColumn(headOf(reports)) !== undefined;
}

/** linesOf splits rows into a scan's lines, by name. A plain scan has one, with no name. */
function linesOf(head: Progress, rows: Schemas["PlanRow"][]): [name: string, rows: Schemas["PlanRow"][]][] {
  const column = lineColumn(head);
  if (column === undefined) return [["", rows]];
  const lines = new Map<unknown, Schemas["PlanRow"][]>();
  for (const row of rows) {
    const value = row.values?.[column];
    if (!lines.has(value)) lines.set(value, []);
    lines.get(value)!.push(row);
  }
  const numbers = [...lines.keys()].filter((value) => typeof value === "number");
  return [...lines].map(([value, own]) => {
    const shown = typeof value === "number" ? `${apart(value, numbers)} ${head.units?.[column] ?? ""}`.trim() : exact(value);
    return [shown, own];
  });
}

/** chartOf plots some columns of one action's points. A reading that is INVALID or no number leaves a gap. */
export function chartOf(
  reports: Progress[],
  readings: { column: number; name: string }[],
): { xLabel: string; series: Series[]; legend?: string } {
  const head = headOf(reports)!;
  const { columns, units, lead = 0 } = head;
  const rows = rowsOf(reports);
  const across = columns?.[0] === "channel" ? 1 : 0; // a scan of each of several channels
  const counted = isSearch(head) || lead === 0 || rows.some((row) => typeof row.values?.[across] !== "number");
  const [count, first] = head.table?.startsWith("correct-") ? ["step", 0] : ["point", 1]; // a correction begins with how things stood
  const series = linesOf(head, rows).flatMap(([line, own]) => {
    const x = own.map((row, i) => (counted ? i + first : (row.values![across] as number)));
    return readings.map(({ column, name }) => ({
      name: !line ? name : readings.length > 1 ? `${name}, ${line}` : line,
      x,
      y: own.map(({ values, invalid }) =>
        typeof values?.[column] === "number" && !invalid?.includes(column - lead) ? values[column] : null,
      ),
    }));
  });
  const legend = lineColumn(head) === 1 ? `A line for each value of ${columns?.[1]}` : undefined;
  return { xLabel: counted ? count : labelled(columns?.[across] ?? "", units?.[across]), series, legend };
}
