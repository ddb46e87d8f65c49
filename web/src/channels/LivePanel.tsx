import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import type { ReactNode } from "react";
import { api, call } from "../api/client";
import { serverAhead } from "../api/clock";
import type { Schemas } from "../api/types";
import { labelled, Plot } from "../plot";
import type { Series } from "../plot/align";
import { exact, visible } from "../ui/format";
import { useNow } from "../ui/hooks";
import { Span } from "../ui/Span";
import { WatchButton } from "../watches/WatchButton";
import { useKeptWatch } from "./panels";
import { Age, Alarm, Value } from "./Value";
import { isOld, type LiveReading } from "./watch";

export function panelAddress(channels: string[]): string {
  return `/channels?${new URLSearchParams(channels.map((name) => ["watch", name]))}`;
}

function permitted({ writable, min, max, allowed, units = "", max_step: step, max_rate: rate }: Schemas["Limits"]): string {
  if (!writable) return "Cannot be written";
  const values = allowed ? allowed.map(exact).join(", ") : min === undefined ? "a command" : `${min} to ${max} ${units}`.trim();
  return `Limits: ${values}${step ? `, steps of ${step}` : ""}${rate ? `, ${rate} ${units}/s` : ""}`;
}

function Tile({ channel, reading, remove }: { channel: string; reading?: LiveReading; remove?: (channel: string) => void }): ReactNode {
  const limits = useQuery({
    queryKey: ["limits", channel],
    queryFn: () => call(api.GET("/api/v1/limits", { params: { query: { channel } } })),
  });
  return (
    <div className="tile" role="group" aria-label={channel}>
      <div className="row spread">
        <span className="name">{visible(channel)}</span>
        <span className="gap" />
        <WatchButton channel={channel} />
        {remove && (
          <button className="icon" aria-label={`Remove ${channel}`} onClick={() => remove(channel)}>
            <X />
          </button>
        )}
      </div>
      <div className="row">
        <Value reading={reading} /> <Alarm reading={reading} />
      </div>
      {limits.data?.writable && <Span min={limits.data.min} max={limits.data.max} now={reading?.value} />}
      <Age reading={reading} />
      <small>{visible(reading?.error?.message ?? limits.error?.message ?? (limits.data ? permitted(limits.data) : ""))}</small>
    </div>
  );
}

/** Trends gives a plot to each unit, since a current and a pressure cannot share an axis. */
export function Trends({ title, traces }: { title: string; traces: (Series & { units: string })[] }): ReactNode {
  const numeric = traces.filter(({ y }) => y.some((value) => value !== null));
  return [...new Set(numeric.map(({ units }) => units))].map((units) => (
    <Plot
      key={units}
      title={labelled(title, units)}
      series={numeric.filter((trace) => trace.units === units)}
      yLabel={units}
      time
      steps
      height={11}
    />
  ));
}

interface Props {
  /** A panel that comes back under the same id has its traces still. */
  id: string;
  channels: string[];
  /** How much of the past is kept; 0 for none. */
  seconds: number;
  plotted?: boolean;
  remove?: (channel: string) => void;
}

export function LivePanel({ id, channels, seconds, plotted = seconds > 0, remove }: Props): ReactNode {
  const { readings, traces } = useKeptWatch(id, channels, seconds);
  const now = useNow();
  const series = channels.map((name) => {
    const { x, y, units } = traces.get(name) ?? { x: [], y: [], units: "" };
    const [reading, last] = [readings.get(name), x.at(-1) ?? 0];
    const [from, to] = [now / 1000 - seconds, Math.max(now / 1000, last + 0.001)];
    // A value holds up to the next gap, which begins now or when its server was last heard.
    const silent = isOld(reading, now - serverAhead());
    const heldTo = silent ? Math.max(last, (reading!.heard! + serverAhead()) / 1000) : to;
    const shown = x.map((at) => Math.max(at, from));
    const start = Math.min(to - 30, (shown[0] ?? to) - 0.001); // the axis spans at least half a minute
    return { name, units, x: [start, ...shown, Math.max(heldTo, from), to], y: [null, ...y, null, null] };
  });
  return (
    <div className="stack" role="group" aria-label="Live panel">
      <div className="tiles">
        {channels.map((name) => (
          <Tile key={name} channel={name} reading={readings.get(name)} remove={remove} />
        ))}
      </div>
      {plotted && <Trends title="Live values" traces={series} />}
    </div>
  );
}
