import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { api, artifactAddress, call } from "../api/client";
import type { Block, Run, Schemas } from "../api/types";

const nameOf = (path: string): string => path.split("/").at(-1) ?? "";

function summariesOf(run: Run): Schemas["PlanTable"][] {
  return (run.kind === "plan" && (run.result as Schemas["PlanResult"] | undefined)?.tables) || [];
}

/** tablesOf names a run's finished tables that make a curve, such as scan-1. */
export function tablesOf(run: Run): string[] {
  return summariesOf(run)
    .filter(({ points }) => points > 0)
    .map(({ csv }) => nameOf(csv).replace(/\.csv$/, ""))
    .filter((name) => !/^(read|response)-/.test(name));
}

/** arraysOf names the files of a run's frames and waveforms. */
export function arraysOf(run: Run): string[] {
  return summariesOf(run).flatMap(({ arrays }) => arrays?.map(nameOf) ?? []);
}

export function matricesOf(run: Run): string[] {
  return run.kind === "plan" ? (run.artifacts ?? []).map(nameOf).filter((name) => /^(scan|response)-\d+-slopes\.csv$/.test(name)) : [];
}

/** withoutStills leaves out the pictures of a matrix or of a last frame, for a page that shows those to be explored. */
export function withoutStills(run: Run): Block[] | undefined {
  const stills = [
    ...arraysOf(run).map((name) => name.replace(/npy$/, "png")),
    ...matricesOf(run).map((name) => name.replace(/^response-(\d+)-.*/, "correct-$1-matrix.png")),
  ];
  return run.ui_blocks?.filter(({ image }) => !stills.includes(nameOf(image?.path ?? "")));
}

export function usePoints(id: string, name: string, reading: string): UseQueryResult<Schemas["PlanPoints"]> {
  return useQuery({
    queryKey: ["points", id, name, reading],
    queryFn: ({ signal }) =>
      call(api.GET("/api/v1/runs/{id}/points/{name}", { params: { path: { id, name }, query: { reading } }, signal })),
    enabled: name !== "",
    staleTime: Infinity,
  });
}

/** An Account is what the console takes from a plan's run.json: the plan as it was approved, and what its files hold. */
interface Account {
  plan?: Schemas["Plan"];
  files?: Record<string, { channel?: string; units?: string }>;
}

/** useAccount reads it anew for each stage that is named. */
export function useAccount(id: string, stage: string): UseQueryResult<Account> {
  return useQuery({
    queryKey: ["account", id, stage],
    queryFn: async ({ signal }) => {
      const response = await fetch(artifactAddress(`runs/${id}/run.json`), { signal });
      if (!response.ok) throw new Error("The run’s account cannot be read");
      return (await response.json()) as Account;
    },
    retry: 3,
    staleTime: Infinity,
  });
}
