import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { useStatus } from "../api/queries";
import type { Meter } from "../api/types";
import { Badge } from "../ui/Badge";
import { Page } from "../ui/Layout";
import { Awaiting } from "../ui/Notice";
import { Limits } from "./Limits";
import { amount, isNearLimit, owner } from "./meter";
import { Usage } from "./Usage";

function Today({ meter }: { meter: Meter }): ReactNode {
  const { key, used, limit, reserved } = meter;
  const name = `${owner(meter)}, ${key === "daily_usd" ? "cost" : "tokens"}`;
  return (
    <div className={`tile ${isNearLimit(meter) ? "near" : ""}`} role="group" aria-label={name}>
      <span className="quiet">{name}</span>
      <div className="row spread">
        <span className="value">
          <strong>{amount(key, used).replace(" tokens", "")}</strong>
        </span>
        {isNearLimit(meter) && (
          <Badge tone="warn" icon={TriangleAlert}>
            {limit ? `${Math.floor((100 * used) / limit)}% used` : "over"}
          </Badge>
        )}
      </div>
      {limit !== undefined && <progress aria-label="Used" max={limit || 1} value={used} />}
      <small>
        {limit === undefined ? "with no limit" : `of ${amount(key, limit)}`}
        {reserved > 0 && `; ${amount(key, reserved)} reserved`}
      </small>
    </div>
  );
}

export function Budgets(): ReactNode {
  const status = useStatus();
  const meters = status.data?.budgets ?? [];
  return (
    <Page title="Budgets" about="What models have cost today, which ends at midnight UTC. At a limit, model calls stop; plans go on.">
      <Awaiting query={status} what="the budgets" />
      <div className="tiles">
        {meters
          .filter(({ key, scope, limit }) => limit !== undefined || scope === "overall" || key === "daily_tokens")
          .map((meter) => (
            <Today key={owner(meter) + meter.key} meter={meter} />
          ))}
      </div>
      <Usage meters={meters} />
      <Limits projects={[...new Set(meters.flatMap(({ scope, name }) => (scope === "project" && name ? [name] : [])))]} />
    </Page>
  );
}
