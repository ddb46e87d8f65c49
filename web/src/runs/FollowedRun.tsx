import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, call } from "../api/client";
import { useEvents } from "../api/events";
import { useTree } from "../api/queries";
import type { Run } from "../api/types";
import { Awaiting } from "../ui/Notice";
import { RunCard } from "./RunCard";

/** useRun is a run as it was when it was first asked for. useTree keeps it up to date. */
export function useRun(id: string): UseQueryResult<Run> {
  return useQuery({ queryKey: ["run", id], queryFn: () => call(api.GET("/api/v1/runs/{id}", { params: { path: { id } } })), gcTime: 0 });
}

function Known({ first }: { first: Run }): ReactNode {
  const run = useTree(first.root).data?.find(({ id }) => id === first.id) ?? first;
  const { events } = useEvents(first.root);
  return (
    <div className="followed" data-shows={run.root}>
      <RunCard run={run} events={events} latest />
    </div>
  );
}

/** FollowedRun is a run's card on the page that started it. Key it by id. */
export function FollowedRun({ id }: { id: string }): ReactNode {
  const query = useRun(id);
  return query.data ? <Known first={query.data} /> : <Awaiting query={query} what="the run" />;
}
