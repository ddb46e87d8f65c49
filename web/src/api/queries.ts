import { useInfiniteQuery, useQuery, type InfiniteData, type UseInfiniteQueryResult, type UseQueryResult } from "@tanstack/react-query";
import { api, call } from "./client";
import type { paths } from "./schema";
import { isOpen, type Role, type Run, type Schemas, type Status } from "./types";

export function useMe(): Schemas["Identity"] | undefined {
  return useQuery({ queryKey: ["me"], queryFn: () => call(api.GET("/api/v1/me")), staleTime: 60_000 }).data;
}

const roles: Role[] = ["viewer", "agent", "operator", "admin"];

/** useMay only spares people a refusal: the server enforces the roles. */
export function useMay(role: Role): boolean {
  return roles.indexOf(useMe()?.role ?? "viewer") >= roles.indexOf(role);
}

/** useMayControl reports whether this person may pause or cancel a run. An agent may only those of its own login. */
export function useMayControl(run?: Run): boolean {
  const [agent, operator, me] = [useMay("agent"), useMay("operator"), useMe()];
  return operator || (agent && run?.operator === me?.name && run?.login === me?.login);
}

export function useStatus(): UseQueryResult<Status> {
  return useQuery({ queryKey: ["status"], queryFn: () => call(api.GET("/api/v1/status")), staleTime: 3000 });
}

/** useUnresolved lists the runs that have ended and still lock channels. */
export function useUnresolved(): string[] {
  return [
    ...new Set(
      useStatus()
        .data?.locks?.filter((lock) => !isOpen(lock.state))
        .map((lock) => lock.run),
    ),
  ];
}

export type Paged<T> = UseInfiniteQueryResult<T[]>;

/** usePaged lists items, newest first, a page at a time. */
export function usePaged<T extends { seq: number }>(
  queryKey: unknown[],
  limit: number,
  fetchPage: (page: { limit: number; before: number }, signal: AbortSignal) => Promise<T[]>,
): Paged<T> {
  return useInfiniteQuery({
    queryKey,
    initialPageParam: 0,
    queryFn: ({ pageParam, signal }) => fetchPage({ limit, before: pageParam }, signal),
    getNextPageParam: (page: T[]) => (page.length === limit ? page.at(-1)?.seq : undefined),
    select: (data: InfiniteData<T[]>) => data.pages.flat(),
  });
}

export type RunFilter = NonNullable<paths["/api/v1/runs"]["get"]["parameters"]["query"]>;

export function useRuns(filter: RunFilter, limit = 50): Paged<Run> {
  return usePaged(["runs", filter], limit, (page) => call(api.GET("/api/v1/runs", { params: { query: { ...filter, ...page } } })));
}

/** useTree returns a run and those below it, oldest first. */
export function useTree(root: string): UseQueryResult<Run[]> {
  return useQuery({
    queryKey: ["tree", root],
    queryFn: async () => (await call(api.GET("/api/v1/runs", { params: { query: { root, limit: 1000 } } }))).reverse(),
  });
}
