import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useEffect, useId, useMemo, useState } from "react";
import { api, call } from "./client";
import { listen } from "./connection";
import type { Event } from "./types";

async function readPast(root: string, signal: AbortSignal): Promise<Event[]> {
  let events: Event[] = [];
  for (let more = true; more;) {
    const query = { root, after: events.at(-1)?.seq ?? 0, limit: 1000 };
    const page = (await call(api.GET("/api/v1/events", { params: { query }, signal }))) as Event[];
    events = events.concat(page);
    more = page.length === query.limit;
  }
  return events;
}

/**
 * useEvents returns every event of a tree of runs, from its start, as they come. It listens before it reads the past,
 * so the two overlap and leave no gap. Key the component by root.
 */
export function useEvents(root: string): { events: Event[]; past: UseQueryResult<Event[]> } {
  const [live, setLive] = useState<Event[]>([]);
  useEffect(
    () =>
      listen((all) => {
        const ours = all.filter((event) => event.root === root);
        if (ours.length > 0) setLive((earlier) => earlier.concat(ours));
      }),
    [root],
  );
  const past = useQuery({
    queryKey: ["events", root, useId()],
    queryFn: ({ signal }) => readPast(root, signal),
    staleTime: Infinity,
    gcTime: 0,
    structuralSharing: false,
  });
  const events = useMemo(() => {
    const last = past.data?.at(-1)?.seq ?? 0;
    return past.data?.concat(live.filter((event) => event.seq > last)) ?? [];
  }, [past.data, live]);
  return { events, past };
}
