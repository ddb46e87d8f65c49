import type { ReactNode } from "react";
import type { Stop } from "../api/stop";
import { Notice } from "./Notice";

/** StopOutcome says whatever a press of the stop has left in doubt. */
export function StopOutcome({ stop }: { stop: Stop }): ReactNode {
  const unacknowledged = stop.data?.unacknowledged ?? [];
  const unhalted = (stop.data?.motions ?? []).filter((motion) => motion.unhalted);
  const dismiss = (
    <button type="button" onClick={stop.reset}>
      Dismiss
    </button>
  );
  return (
    <>
      {stop.error && (
        <Notice tone="bad" action={dismiss}>
          <strong>The stop was not confirmed. Use the hardware’s own stop.</strong> {stop.error.message}
        </Notice>
      )}
      {unacknowledged.length > 0 && (
        <Notice tone="bad" action={dismiss}>
          <strong>These runs have not acknowledged the stop: {unacknowledged.join(", ")}.</strong> Use the hardware’s own stop if in doubt.
        </Notice>
      )}
      {unhalted.length > 0 && (
        <Notice tone="bad" action={dismiss}>
          <strong>{unhalted.map((motion) => motion.text).join(" ")}</strong> Use the hardware’s own stop.
        </Notice>
      )}
      {stop.data?.warning && (
        <Notice tone="warn" action={dismiss}>
          {stop.data.warning}
        </Notice>
      )}
    </>
  );
}
