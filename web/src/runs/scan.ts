import type { Schemas } from "../api/types";
import { labelled } from "../plot";
import type { Series } from "../plot/align";

type Progress = Schemas["PlanProgress"];

/** readingsOf names the columns that can be plotted: what was read, or an optimisation's objective. */
export function readingsOf([first]: Progress[]): { column: number; name: string }[] {
  const all = (first?.columns ?? [])
    .map((name, column) => ({ column, name: labelled(name, first?.units?.[column]) }))
    .slice(first?.lead ?? 1);
  return all.at(-1)?.name === "objective" ? all.slice(-1) : all.filter(({ name }) => !name.endsWith(" std"));
}

/** chartOf plots some columns of one action's points. A reading that is INVALID or no number leaves a gap. */
export function chartOf(reports: Progress[], readings: { column: number; name: string }[]): { xLabel: string; series: Series[] } {
  const { columns, units, lead = 1 } = reports[0]!;
  const rows: Schemas["PlanRow"][] = [];
  for (const report of reports) for (const row of report.rows ?? []) rows.push(row);
  const across = columns?.[0] === "channel" ? 1 : 0; // a scan of each of several channels
  const counted = columns?.at(-1) === "objective" || rows.some((row) => typeof row.values?.[across] !== "number");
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
