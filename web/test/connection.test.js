import { afterEach, beforeEach, expect, test, vi } from "vitest";

// The clock, the server and its sockets are stand-ins.
const server = vi.hoisted(() => ({}));
vi.mock("../src/api/cache", () => ({ cache: { invalidateQueries() {} }, outdate() {}, refresh() {} }));
vi.mock("../src/api/client", () => ({
  Problem: class extends Error {},
  api: { GET() {} },
  call: async () => (server.up ? { last_event: 7, time: new Date().toISOString() } : Promise.reject(new Error("down"))),
  socketTo: (path) => server.sockets[server.sockets.push({ path, readyState: 0, close: vi.fn() }) - 1],
}));

beforeEach(() => {
  Object.assign(server, { up: true, sockets: [] });
  vi.resetModules().useFakeTimers().stubGlobal("WebSocket", { CONNECTING: 0 });
});
afterEach(() => vi.useRealTimers());

test("after a long loss, a slow handshake is waited for, but not for ever", async () => {
  (await import("../src/api/connection")).connect();
  await vi.advanceTimersByTimeAsync(1);
  server.up = false;
  await vi.advanceTimersByTimeAsync(60_000);
  Object.assign(server, { up: true, sockets: [] });
  await vi.advanceTimersByTimeAsync(6000);
  expect(server.sockets.map(({ path }) => path)).toEqual(["/api/v1/events?after=7"]);
  await vi.advanceTimersByTimeAsync(6000);
  expect(server.sockets).toHaveLength(2);
  expect(server.sockets[0].close).toHaveBeenCalled();
});
