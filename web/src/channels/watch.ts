import { useEffect, useMemo, useState } from "react";
import { socketTo } from "../api/client";
import { serverAhead, steadyNow } from "../api/clock";
import { useConnection } from "../api/connection";
import type { Reading } from "../api/types";
import { extended, plottable, type Trace } from "./trace";

export { plottable, type Trace };

/** A LiveReading knows its age. Its times are on the steady clock. */
export interface LiveReading extends Reading {
  /** When its server last sent it, or answered for it. */
  heard?: number;
  /** When it was new. For the first of a watch, that goes by its server's stamp. */
  updated?: number;
}

export interface Watched {
  /** It is empty while there is no connection, so that no old value passes for a live one. */
  readings: Map<string, LiveReading>;
  /** On the server's clock. */
  traces: Map<string, Trace>;
}

/** The server confirms a quiet channel at least every four seconds. */
export const oldAfter = 5000;

/** isOld reports whether a reading's server has been silent for too long for it to pass as live. */
export function isOld(reading: LiveReading | undefined, now: number): boolean {
  return reading?.heard !== undefined && !reading.error && now - reading.heard > oldAfter;
}

type Message = Reading[] | { answering: string[] };

/** knownUntil is the time, in seconds, up to which a reading is known to have held. */
function knownUntil(reading: LiveReading | undefined, now: number): number {
  return (isOld(reading, now) ? reading!.heard! : now) / 1000;
}

function withMessage(before: Watched, message: Message, now: number, seconds: number): Watched {
  const readings = new Map(before.readings);
  if (!Array.isArray(message)) {
    for (const name of message.answering) if (readings.has(name)) readings.set(name, { ...readings.get(name)!, heard: now });
    return { readings, traces: before.traces };
  }
  const traces = new Map(before.traces);
  for (const reading of message) {
    const [last, stamp] = [readings.get(reading.channel), Date.parse(reading.time)];
    const stamped = stamp > 0 ? Math.min(now, stamp - serverAhead()) : undefined;
    const updated = !last || last.error ? stamped : last.time === reading.time && stamp > 0 ? last.updated : now;
    readings.set(reading.channel, { ...reading, heard: now, updated });
    if (seconds === 0) continue;
    let trace = traces.get(reading.channel);
    if (isOld(last, now)) trace = extended(trace, knownUntil(last, now), null, seconds);
    trace = extended(trace, now / 1000, plottable(reading), seconds);
    traces.set(reading.channel, { ...trace, units: reading.units || trace.units });
  }
  return { readings, traces };
}

/** keeping forgets the readings of all channels but some, and ends their traces. */
function keeping(before: Watched, kept: string[], now: number, seconds: number): Watched {
  const [readings, traces] = [new Map(before.readings), new Map(before.traces)];
  for (const [name, reading] of before.readings) {
    if (kept.includes(name)) continue;
    readings.delete(name);
    if (traces.has(name)) traces.set(name, extended(traces.get(name), knownUntil(reading, now), null, seconds));
  }
  return { readings, traces };
}

/** useWatch follows channels, and keeps their last so many seconds. Those that stay in the list lose nothing when it changes. */
export function useWatch(channels: string[], seconds = 0): Watched {
  const [watched, setWatched] = useState<Watched>({ readings: new Map(), traces: new Map() });
  const [attempt, setAttempt] = useState(0);
  const live = useConnection((c) => c.state === "live");
  const query = new URLSearchParams(channels.map((name) => ["channel", name])).toString();
  useEffect(() => {
    const keep = (names: string[]): void => {
      const now = steadyNow();
      setWatched((before) => keeping(before, names, now, seconds));
    };
    keep(live ? new URLSearchParams(query).getAll("channel") : []);
    if (!live || !query) return;
    let retry: number | undefined;
    const socket = socketTo(`/api/v1/channels/watch?${query}&confirm=true`);
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      const [message, now] = [JSON.parse(data) as Message, steadyNow()];
      setWatched((before) => withMessage(before, message, now, seconds));
    };
    socket.onclose = () => {
      keep([]);
      retry = window.setTimeout(() => setAttempt(attempt + 1), 1000);
    };
    return () => {
      socket.onmessage = socket.onclose = null;
      socket.close();
      clearTimeout(retry);
    };
  }, [query, live, attempt, seconds]);
  const ahead = serverAhead() / 1000;
  const traces = useMemo(
    () => new Map([...watched.traces].map(([name, trace]) => [name, { ...trace, x: trace.x.map((at) => at + ahead) }])),
    [watched.traces, ahead],
  );
  return { readings: watched.readings, traces };
}
