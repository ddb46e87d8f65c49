import { useSyncExternalStore } from "react";
import { cache, outdate, refresh } from "./cache";
import { api, call, Problem, socketTo } from "./client";
import { setClock, steadyNow } from "./clock";
import type { Event, Schemas } from "./types";

export { serverNow } from "./clock";

const beatEvery = 3000;
const beatPatience = 8000;
const retryAfter = 1000;
const batchFor = 40;

export interface Connection {
  state: "connecting" | "live" | "lost" | "logged out";
  since: number;
  overview?: Schemas["Overview"];
}

let connection: Connection = { state: "connecting", since: Date.now() };
let socket: WebSocket | undefined;
let dialled = 0; // when the socket was made
let seen: number | undefined; // the last event's seq
let batch: Event[] = [];
const watchers = new Set<() => void>();
const listeners = new Set<(events: Event[]) => void>();

function become(state: Connection["state"], overview = connection.overview): void {
  connection = { state, overview, since: state === connection.state ? connection.since : Date.now() };
  for (const watcher of watchers) watcher();
}

function drop(state: "lost" | "logged out"): void {
  if (socket) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
  socket = undefined;
  become(state);
}

function flush(): void {
  const events = batch;
  batch = [];
  events.forEach(outdate);
  for (const listener of listeners) queueMicrotask(() => listener(events)); // one that throws costs the others nothing
}

function open(): void {
  dialled = Date.now();
  socket = socketTo(`/api/v1/events?after=${seen}`);
  socket.onopen = () => {
    if (connection.state !== "connecting") void cache.invalidateQueries();
    become("live");
  };
  socket.onmessage = (message: MessageEvent<string>) => {
    const event = JSON.parse(message.data) as Event;
    seen = event.seq;
    if (batch.push(event) === 1) setTimeout(flush, batchFor);
  };
  socket.onclose = () => drop("lost");
}

/** beat asks the server where its events stand, since a socket that has died in silence looks like a quiet one. */
async function beat(seenBefore: number | undefined): Promise<void> {
  const announced = connection.overview?.last_event ?? 0;
  const asked = steadyNow();
  const overview = await call(api.GET("/api/v1/overview", { signal: AbortSignal.timeout(beatPatience) }));
  setClock(Date.parse(overview.time), asked, steadyNow());
  if (overview.last_event < announced) location.reload(); // another store, such as a restored backup
  const stuck = seen === seenBefore && (seen ?? 0) < announced && connection.state === "live";
  if (stuck || (socket?.readyState === WebSocket.CONNECTING && Date.now() - dialled > beatPatience)) drop("lost");
  seen ??= overview.last_event;
  become(connection.state === "logged out" ? "lost" : connection.state, overview);
  if (!socket) open();
  void refresh("status"); // a stop that is latched only in a file, or a budget's change, sends no event
}

/** connect keeps the stream of events open for the page's life. After a loss it resumes from the last event, so none is missed. */
export async function connect(): Promise<never> {
  for (let seenBefore = seen; ;) {
    await beat(seenBefore).catch((error: unknown) => drop(error instanceof Problem && error.status === 401 ? "logged out" : "lost"));
    seenBefore = seen;
    await new Promise((resume) => setTimeout(resume, connection.state === "lost" ? retryAfter : beatEvery));
  }
}

/** listen passes on events in order, until the function that it returns is called. */
export function listen(listener: (events: Event[]) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function watch(watcher: () => void): () => void {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}

export function useConnection<T>(pick: (connection: Connection) => T): T {
  return useSyncExternalStore(watch, () => pick(connection));
}
