import { useEffect, useState } from "react";
import { socketTo } from "../api/client";
import { serverNow, useConnection } from "../api/connection";
import type { Reading } from "../api/types";

/** A Trace is by the time of arrival, in seconds, since servers' clocks may differ. A null is a time without a usable value. */
export interface Trace {
  x: number[];
  y: (number | null)[];
  units: string;
}

export interface Watched {
  /** It is empty while there is no connection, so that no old value passes for a live one. */
  readings: Map<string, Reading>;
  traces: Map<string, Trace>;
}

const mostPoints = 6000;

export function plottable({ value, severity }: { value: unknown; severity: string }): number | null {
  return typeof value === "number" && severity !== "INVALID" ? value : null;
}

function extended(trace: Trace | undefined, now: number, reading: Reading | undefined, seconds: number): Trace {
  const { x, y, units } = trace ?? { x: [], y: [], units: "" };
  const from = Math.max(0, x.findIndex((at) => at >= now - seconds) - 1, x.length - mostPoints);
  return { x: [...x.slice(from), now], y: [...y.slice(from), reading ? plottable(reading) : null], units: reading?.units || units };
}

/** useWatch follows channels, and keeps their last so many seconds. */
export function useWatch(channels: string[], seconds = 0): Watched {
  const [watched, setWatched] = useState<Watched>({ readings: new Map(), traces: new Map() });
  const [attempt, setAttempt] = useState(0);
  const live = useConnection((c) => c.state === "live");
  const query = new URLSearchParams(channels.map((name) => ["channel", name])).toString();
  useEffect(() => {
    if (!live || !query) return;
    const take = (fresh: Reading[] | "lost"): void => {
      const now = serverNow() / 1000;
      setWatched((before) => {
        const traces = new Map(before.traces);
        const values =
          fresh === "lost" ? [...traces.keys()].map((name) => [name, undefined] as const) : fresh.map((r) => [r.channel, r] as const);
        for (const [name, value] of seconds > 0 ? values : []) traces.set(name, extended(traces.get(name), now, value, seconds));
        return { traces, readings: new Map(fresh === "lost" ? [] : [...before.readings, ...fresh.map((r) => [r.channel, r] as const)]) };
      });
    };
    let retry: number | undefined;
    const socket = socketTo(`/api/v1/channels/watch?${query}`);
    socket.onmessage = (message: MessageEvent<string>) => take(JSON.parse(message.data) as Reading[]);
    socket.onclose = () => {
      take("lost");
      retry = window.setTimeout(() => setAttempt(attempt + 1), 1000);
    };
    return () => {
      socket.onmessage = socket.onclose = null;
      socket.close();
      clearTimeout(retry);
      take("lost");
    };
  }, [query, live, attempt, seconds]);
  return watched;
}
