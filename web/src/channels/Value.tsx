import { CircleHelp, ClockAlert, OctagonAlert, TriangleAlert, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import { serverAhead } from "../api/clock";
import type { Reading } from "../api/types";
import { Badge } from "../ui/Badge";
import { brief, count, duration, visible } from "../ui/format";
import { useNow } from "../ui/hooks";
import { isOld, type LiveReading } from "./watch";

/** Alarm is nothing for a healthy reading. */
export function Alarm({ reading }: { reading?: Reading }): ReactNode {
  if (!reading || reading.severity === "NO_ALARM") return null;
  if (reading.error)
    return (
      <Badge tone="plain" icon={Unplug}>
        unreachable
      </Badge>
    );
  const words = `${reading.severity} ${visible(reading.status ?? "")}`;
  if (reading.severity === "INVALID")
    return (
      <span className="badge invalid">
        <CircleHelp /> {words}
      </span>
    );
  return reading.severity === "MAJOR" ? (
    <Badge tone="bad" icon={OctagonAlert}>
      {words}
    </Badge>
  ) : (
    <Badge tone="warn" icon={TriangleAlert}>
      {words}
    </Badge>
  );
}

/** Value shows a reading to its channel's precision. One from useWatch also shows its age once its server has gone silent. */
export function Value({ reading }: { reading?: LiveReading }): ReactNode {
  const now = useNow() - serverAhead();
  if (!reading) return <span className="value quiet">no reading</span>;
  const old = isOld(reading, now);
  return (
    <>
      <span className={`value ${old ? "old" : reading.severity.toLowerCase()}`}>
        <strong title={typeof reading.value === "number" ? String(reading.value) : undefined}>
          {brief(reading.value, reading.precision)}
        </strong>{" "}
        {visible(reading.units)}
      </span>
      {old && " "}
      {old && (
        <Badge tone="warn" icon={ClockAlert}>
          no answer for {duration(Math.round((now - reading.heard!) / 1000))}
        </Badge>
      )}
    </>
  );
}

/** Age says when a reading was last new. A healthy setting may be days old. */
export function Age({ reading }: { reading?: LiveReading }): ReactNode {
  const now = useNow() - serverAhead();
  if (reading?.updated === undefined || reading.error) return null;
  const seconds = Math.floor((now - reading.updated) / 1000);
  const age = seconds >= 2 * 86400 ? count(Math.floor(seconds / 86400), "day") : duration(seconds);
  return <small>{seconds < 2 ? "Updated just now" : `Updated ${age} ago`}</small>;
}
