import { useMutation } from "@tanstack/react-query";
import { Gauge, OctagonX, TriangleAlert, WifiOff } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useConnection } from "../api/connection";
import { useMay, useStatus, useUnresolved } from "../api/queries";
import type { Schemas } from "../api/types";
import { isNearLimit, warning, withLabels } from "../budgets/meter";
import { moment, sentence, visible } from "../ui/format";
import { Failure } from "../ui/Notice";

function Stopped({ stop }: { stop: Schemas["Stop"] }): ReactNode {
  const [sure, setSure] = useState(false);
  const may = useMay("operator");
  const release = useMutation({
    mutationFn: () => call(api.DELETE("/api/v1/stop", { params: { query: { id: stop.id } } })),
    onSettled: () => void refresh("status"),
  });
  const all = stop.scope === "all";
  return (
    <>
      <div className={`banner ${all ? "alarm" : "warn"}`} role="alert">
        <OctagonX />
        <p>
          <strong>{all ? "The emergency stop is on." : `Model calls of ${stop.scope} ${stop.target} are stopped.`}</strong> {stop.operator}{" "}
          at {moment(stop.time)}: {sentence(visible(withLabels(stop.reason)))}{" "}
          {all && "Nothing is written, and nothing has been rolled back. "}
          {!may && "An operator can release it."}
        </p>
        {may && sure && <button onClick={() => release.mutate()}>Yes, it is safe to release</button>}
        {may && <button onClick={() => setSure(!sure)}>{sure ? "Leave it on" : "Release…"}</button>}
      </div>
      <Failure error={release.error} />
    </>
  );
}

/** Banners show what holds now and needs a person. None can be dismissed. */
export function Banners(): ReactNode {
  const lostSince = useConnection((c) => (c.state === "lost" ? c.since : 0));
  const status = useStatus().data;
  const unresolved = useUnresolved();
  const near = status?.budgets?.filter(isNearLimit) ?? [];
  return (
    <section className="banners" aria-label="Warnings">
      {lostSince > 0 && (
        <div className="banner alarm" role="alert">
          <WifiOff />
          <p>
            <strong>The connection was lost at {moment(lostSince)}.</strong> What you see is out of date, and the stop may not get through.
            Trying again…
          </p>
        </div>
      )}
      {status?.stops?.map((stop) => (
        <Stopped key={stop.id} stop={stop} />
      ))}
      {unresolved.length > 0 && (
        <div className="banner warn" role="alert">
          <TriangleAlert />
          <p>
            <strong>The machine may not be as it was.</strong> Undo or keep{" "}
            {unresolved.map((id) => (
              <Link key={id} href={`/runs/${id}`}>
                run {id}
              </Link>
            ))}{" "}
            to free the channels.
          </p>
        </div>
      )}
      {near[0] && (
        <div className="banner warn" role="status">
          <Gauge />
          <p>
            <strong>Budget warning.</strong> {warning(near[0])}{" "}
            <Link href="/budgets">{near.length > 1 ? `See this and ${near.length - 1} more` : "See the budgets"}</Link>
          </p>
        </div>
      )}
    </section>
  );
}
