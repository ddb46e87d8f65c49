import { CircleHelp, OctagonAlert, TriangleAlert, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import type { Reading } from "../api/types";
import { Badge } from "../ui/Badge";
import { brief, visible } from "../ui/format";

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

export function Value({ reading }: { reading?: Reading }): ReactNode {
  if (!reading) return <span className="value quiet">no reading</span>;
  return (
    <span className={`value ${reading.severity.toLowerCase()}`}>
      <strong>{brief(reading.value)}</strong> {visible(reading.units)}
    </span>
  );
}
