import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { artifactAddress } from "../api/client";
import { isOpen, type Run, type Schemas } from "../api/types";
import { count, exact, number, visible } from "../ui/format";
import { Fold, useFirst } from "../ui/Layout";
import { Notice } from "../ui/Notice";

/** WentBack names the channels that a finished scan has returned, as its last read found them. */
export function WentBack({ run }: { run: Run }): ReactNode {
  const returned = (run.kind === "plan" && (run.result as Schemas["PlanResult"] | undefined)?.went_back) || [];
  const lines = returned.map(({ channel, value, units = "" }) =>
    visible(`${channel} went back to ${typeof value === "number" ? number(value, 11) : exact(value)} ${units}`.trim() + "."),
  );
  if (lines.length === 0) return null;
  return (
    <Notice tone="good">
      {lines.length <= 3 ? (
        lines.join(" ")
      ) : (
        <Fold summary={`${count(lines.length, "channel")} went back to where they were.`}>
          <div>
            {lines.map((line) => (
              <p key={line}>{line}</p>
            ))}
          </div>
        </Fold>
      )}
    </Notice>
  );
}

/** DataFiles links to what an ended run has measured or made, without its records for other programs. */
export function DataFiles({ run }: { run: Run }): ReactNode {
  const [paths, more] = useFirst(run.artifacts?.filter((path) => !/\/(run|metrics)\.json$/.test(path)) ?? [], 6);
  if (isOpen(run.state) || paths.length === 0) return null;
  return (
    <div className="row" role="group" aria-label="Downloads">
      {paths.map((path) => (
        <a key={path} className="button" href={artifactAddress(path)} download>
          <Download /> {visible(path.split("/").at(-1)!)}
        </a>
      ))}
      {more}
    </div>
  );
}
