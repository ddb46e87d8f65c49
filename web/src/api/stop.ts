import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { refresh } from "./cache";
import { api, call, makeWay } from "./client";
import type { Schemas } from "./types";

/** The server waits five seconds for runs to let go. */
const stopPatience = 10_000;
const makeWayAfter = 250;

/** pressStop does not queue behind reads that hang, as they all do when the store does. */
function pressStop(reason: string): Promise<Schemas["StopReport"]> {
  const slow = setTimeout(makeWay, makeWayAfter);
  const [body, signal] = [{ reason }, AbortSignal.timeout(stopPatience)];
  return call(api.POST("/api/v1/stop", { body, signal, priority: "high", keepalive: true })).finally(() => clearTimeout(slow));
}

export type Stop = UseMutationResult<Schemas["StopReport"], Error, string>;

/** useStop latches the emergency stop, given a reason. Show what comes of it with StopOutcome. */
export function useStop(): Stop {
  return useMutation({ mutationFn: pressStop, onSettled: () => void refresh("status") });
}
