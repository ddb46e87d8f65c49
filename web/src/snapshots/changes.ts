import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useEffect } from "react";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { serverNow } from "../api/clock";
import { listen } from "../api/connection";
import { isOpen, type Schemas } from "../api/types";
import { apart, brief, visible } from "../ui/format";

/** beside shows a value with the digits that tell it from another. */
export function beside(value: unknown, other: unknown): string {
  return typeof value === "number" && typeof other === "number" ? apart(value, [other]) : brief(value);
}

export function shift(before: unknown, now: unknown, units = ""): string {
  return `${beside(before, now)} → ${beside(now, before)} ${visible(units)}`.trim();
}

/** useChanges compares every setting with some hours ago: now and then, and whenever a plan ends. */
export function useChanges(hours: number): UseQueryResult<Schemas["ChangesReport"]> {
  useEffect(() => {
    const plans = new Set<string | undefined>();
    return listen((events) => {
      for (const event of events) {
        if (event.type.startsWith("plan.") || event.type === "approval.approved") plans.add(event.run);
        if (event.type === "run.state" && !isOpen(event.data.state) && plans.delete(event.run)) void refresh("changes");
      }
    });
  }, []);
  return useQuery({
    queryKey: ["changes", hours],
    queryFn: ({ signal }) =>
      call(api.POST("/api/v1/changes", { body: { since: new Date(serverNow() - hours * 3_600_000).toISOString() }, signal })),
    refetchInterval: (query) => Math.max(15_000, 10 * (query.state.data?.settings ?? 0)), // a screen reads at most 100 settings a second
    gcTime: 0,
  });
}
