import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { artifactAddress } from "../api/client";
import type { Run } from "../api/types";
import { visible } from "../ui/format";
import { Fold, Plain } from "../ui/Layout";
import { Awaiting } from "../ui/Notice";

const mostShown = 1_000_000;

/** readStart reads no more of a file than can be shown. */
async function readStart(path: string, signal: AbortSignal): Promise<string> {
  const response = await fetch(artifactAddress(path), { signal });
  if (!response.ok || !response.body) throw new Error("The output cannot be read");
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (text.length <= mostShown) {
    const { done, value } = await reader.read();
    if (done) return text;
    text += value;
  }
  await reader.cancel();
  return text;
}

function Whole({ path }: { path: string }): ReactNode {
  const query = useQuery({ queryKey: ["output", path], queryFn: ({ signal }) => readStart(path, signal), staleTime: Infinity, gcTime: 0 });
  if (query.data === undefined) return <Awaiting query={query} what="the output" />;
  return (
    <>
      <Plain label="All of the output">{visible(query.data.slice(0, mostShown))}</Plain>
      {query.data.length > mostShown && <small>These are its first million characters. Downloads has the whole file.</small>}
    </>
  );
}

/** Output offers all that a script or a procedure printed, of which its result has only the start and the end. */
export function Output({ run }: { run: Run }): ReactNode {
  const path = run.artifacts?.find((one) => one.endsWith("/output.txt"));
  return (
    path && (
      <Fold summary="All that it printed">
        <Whole path={path} />
      </Fold>
    )
  );
}
