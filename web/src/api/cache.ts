import { QueryClient } from "@tanstack/react-query";
import { Problem } from "./client";
import type { Event } from "./types";

// A browser that thinks it is offline may still reach a control network. And nothing may be held back to be sent later.
export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always",
      retry: (count, error) => count < 2 && error instanceof Problem && [0, 429, 503].includes(error.status),
    },
    mutations: { networkMode: "always" },
  },
});

/** The keys being refreshed, and whether each has to be once more. */
const refreshing = new Map<string, boolean>();

/** refresh fetches again what is under a key, one request at a time however often it is called. */
export async function refresh(...queryKey: string[]): Promise<void> {
  const name = queryKey.join("/");
  const busy = refreshing.has(name);
  refreshing.set(name, true);
  if (busy) return;
  while (refreshing.get(name)) {
    refreshing.set(name, cache.isFetching({ queryKey }) > 0); // a request under way may predate the change
    await cache.invalidateQueries({ queryKey }, { cancelRefetch: false });
    await new Promise((resume) => setTimeout(resume, 150));
  }
  refreshing.delete(name);
}

/** outdate refreshes what an event may have changed. */
export function outdate(event: Event): void {
  if (["model.text", "plan.progress", "job.progress", "execute.output"].includes(event.type)) return;
  for (const topic of ["status", "runs", "threads", "approvals", "audit"]) void refresh(topic);
  if (event.root) void refresh("tree", event.root);
  if (event.type.startsWith("watch.")) void refresh("watches");
  if (event.type === "model.reply") void refresh("usage");
  if (event.type.startsWith("approval.")) void refresh("approval", (event.data as { id: string }).id);
}
