import { useQuery } from "@tanstack/react-query";
import { Gauge } from "lucide-react";
import type { ReactNode } from "react";
import { api, call } from "../api/client";
import type { Meter, Schemas } from "../api/types";
import { Plot } from "../plot";
import { Select, Tick } from "../ui/Fields";
import { dollars } from "../ui/format";
import { useNow, useParameter } from "../ui/hooks";
import { Card, Table } from "../ui/Layout";
import { Awaiting, Empty } from "../ui/Notice";

type Row = Schemas["Usage"];

const dayLength = 86_400_000;

function total(rows: Row[], of: "calls" | "tokens" | "usd"): number {
  return rows.reduce((sum, row) => sum + row[of], 0);
}

function distinct(rows: Row[], of: "project" | "model"): string[] {
  return [...new Set(rows.map((row) => row[of]))].sort();
}

/** Usage plots each day's spending against the daily limit that is now in force. */
export function Usage({ meters }: { meters: Meter[] }): ReactNode {
  const [span, setSpan] = useParameter("days");
  const [project, setProject] = useParameter("project");
  const [money, setMoney] = useParameter("usd");
  const [byModel, setByModel] = useParameter("models");
  const [withLimit, setWithLimit] = useParameter("limit");
  const days = Number(span) || 30;
  const today = Math.floor(useNow() / dayLength);
  const usage = useQuery({ queryKey: ["usage", days], queryFn: () => call(api.GET("/api/v1/usage", { params: { query: { days } } })) });
  const rows = usage.data?.filter((row) => !project || row.project === project) ?? [];
  const [unit, by] = [money ? "usd" : "tokens", byModel ? "model" : "project"] as const;

  const dates = Array.from({ length: usage.data ? days : 0 }, (_, i) =>
    new Date((today - days + 1 + i) * dayLength).toISOString().slice(0, 10),
  );
  const x = dates.map((date) => Date.parse(`${date}T00:00`) / 1000); // the plot labels local time
  const daily = (name: string, some: Row[]): { name: string; x: number[]; y: number[] } => ({
    name,
    x,
    y: dates.map((date) =>
      total(
        some.filter((row) => row.day === date),
        unit,
      ),
    ),
  });
  const series = distinct(rows, by).map((name) =>
    daily(
      name,
      rows.filter((row) => row[by] === name),
    ),
  );
  if (series.length > 1) series.unshift(daily("all", rows));
  const limit = meters.find(
    (m) => m.key === `daily_${unit}` && (project ? m.scope === "project" && m.name === project : m.scope === "overall"),
  )?.limit;
  // Unless it is asked for, a far limit is left out, since it would flatten all else.
  const limited = limit !== undefined && (withLimit ? withLimit === "yes" : !!series[0]?.y.some((spent) => spent >= limit / 10));
  if (limited) series.push({ name: "daily limit", x, y: x.map(() => limit) });

  return (
    <Card title="Over time">
      <div className="fields">
        <Select
          label="Period"
          options={[
            ["7", "7 days"],
            ["", "30 days"],
            ["90", "90 days"],
            ["366", "A year"],
          ]}
          value={span}
          onChange={setSpan}
        />
        <Select
          label="Of"
          options={[["", "All projects"], ...distinct(usage.data ?? [], "project")]}
          value={project}
          onChange={setProject}
        />
        <Select
          label="Split by"
          options={[
            ["", "Project"],
            ["yes", "Model"],
          ]}
          value={byModel}
          onChange={setByModel}
        />
        <Select
          label="Count"
          options={[
            ["", "Tokens"],
            ["yes", "Dollars"],
          ]}
          value={money}
          onChange={setMoney}
        />
        {limit !== undefined && <Tick label="Show the limit" checked={limited} onChange={(on) => setWithLimit(on ? "yes" : "no")} />}
      </div>
      <Awaiting query={usage} what="the usage" />
      {usage.isSuccess && rows.length === 0 && (
        <Empty icon={Gauge} title="Nothing was spent">
          No model was called in this period. Fixed phrases cost nothing.
        </Empty>
      )}
      {rows.length > 0 && (
        <>
          <Plot title="Usage by day" series={series} yLabel={money ? "dollars a day" : "tokens a day"} time height={13} />
          <Table label="Usage in this period" columns={["Project", "Model", "Calls", "Tokens", "Cost"]}>
            {distinct(rows, "project").flatMap((name) => {
              const own = rows.filter((row) => row.project === name);
              return distinct(own, "model").map((model) => {
                const some = own.filter((row) => row.model === model);
                return (
                  <tr key={`${name} ${model}`}>
                    <td>{name}</td>
                    <td>{model}</td>
                    <td>{total(some, "calls").toLocaleString("en")}</td>
                    <td>{total(some, "tokens").toLocaleString("en")}</td>
                    <td>{total(some, "usd") ? dollars(total(some, "usd")) : "–"}</td>
                  </tr>
                );
              });
            })}
          </Table>
        </>
      )}
    </Card>
  );
}
