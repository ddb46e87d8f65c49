import type { Schemas } from "../api/types";
import { labelled } from "../plot";
import type { Series } from "../plot/align";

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

/** readingsOf names the columns that can be plotted: what was read, or the figure that an optimisation or a correction lowers. */
export function readingsOf(reports: Progress[]): { column: number; name: string }[] {
  const first = headOf(reports);
  const all = (first?.columns ?? [])
    .map((name, column) => ({ column, name: labelled(name, first?.units?.[column]) }))
    .slice(first?.lead ?? 0);
  return isSearch(first) ? all.slice(-1) : all.filter(({ name }) => !name.endsWith(" std"));
}

/** chartOf plots some columns of one action's points. A reading that is INVALID or no number leaves a gap. */
export function chartOf(reports: Progress[], readings: { column: number; name: string }[]): { xLabel: string; series: Series[] } {
  const head = headOf(reports)!;
  const { columns, units, lead = 0 } = head;
  const rows = rowsOf(reports);
  const across = columns?.[0] === "channel" ? 1 : 0; // a scan of each of several channels
  const counted = isSearch(head) || lead === 0 || rows.some((row) => typeof row.values?.[across] !== "number");
  const x = rows.map((row, i) => (counted ? i + 1 : (row.values![across] as number)));
  const series = readings.map(({ column, name }) => ({
    name,
    x,
    y: rows.map(({ values, invalid }) =>
      typeof values?.[column] === "number" && !invalid?.includes(column - lead) ? values[column] : null,
    ),
  }));
  return { xLabel: counted ? "point" : labelled(columns?.[across] ?? "", units?.[across]), series };
}
