import createClient from "openapi-fetch";
import { sendOnce } from "./once";
import type { paths } from "./schema";
import type { Schemas } from "./types";

let reads = new AbortController();

function abandonReads(): void {
  reads.abort();
  reads = new AbortController();
}

const otherTabs = new BroadcastChannel("make way");
otherTabs.onmessage = abandonReads;

/** makeWay abandons every tab's reads, which are tried again. A browser's tabs share six connections to a server. */
export function makeWay(): void {
  abandonReads();
  otherTabs.postMessage(null);
}

function send(request: Request): Promise<Response> {
  if (/\/api\/v1\/(stop|overview)$/.test(request.url)) return fetch(request); // one cannot wait, and the other's failure means a lost connection
  if (request.method === "GET") return fetch(request, { signal: AbortSignal.any([request.signal, reads.signal]) });
  return request.method === "POST" ? sendOnce(request) : fetch(request);
}

export const api = createClient<paths>({ fetch: send });

/** A Problem is a request's failure. Its status is 0 if the server did not answer. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly hint: string,
    readonly status = 0,
    readonly code = "",
  ) {
    super(message);
  }
}

interface Answer<T> {
  data?: T;
  error?: unknown;
  response: Response;
}

/** call returns a request's document, or throws its Problem. */
export async function call<T>(request: Promise<Answer<T>>): Promise<NonNullable<T>> {
  const { data, error, response } = await request.catch(() => {
    throw new Problem("The server did not answer", "Check the connection, and look whether it took effect before you try again.");
  });
  if (response.ok) return data as NonNullable<T>;
  const { detail, hint, code } = (error ?? {}) as Partial<Schemas["Problem"]>;
  throw new Problem(detail ?? `The server answered ${response.status}`, hint ?? "Try again.", response.status, code);
}

/** post calls one of the routes that are for browsers alone, and so are not in the OpenAPI document. */
export async function post(path: "/login" | "/logout", body: object = {}): Promise<void> {
  const request = fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  await call(request.then(async (response) => ({ response, error: response.ok ? null : ((await response.json()) as unknown) })));
  if (path === "/logout") sessionStorage.clear(); // the drafts are not the next person's
}

export function socketTo(path: string): WebSocket {
  return new WebSocket(location.origin.replace(/^http/, "ws") + path);
}

/** artifactAddress takes a path within the workspace: runs/ID/NAME. */
export function artifactAddress(path: string): string {
  const [, run = "", ...name] = path.split("/");
  return `/api/v1/runs/${encodeURIComponent(run)}/artifacts/${encodeURIComponent(name.join("/"))}`;
}
