import { useQuery } from "@tanstack/react-query";
import { Pencil, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { api, call } from "../api/client";
import { FollowedRun } from "../runs/FollowedRun";
import { visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Card, Fold, Plain } from "../ui/Layout";
import { Awaiting, Empty, Failure } from "../ui/Notice";
import { ProcedureForm } from "./ProcedureForm";

const addressOf = (name: string): string => `/procedures/${encodeURIComponent(name)}`;

function Procedure({ name }: { name: string }): ReactNode {
  const [run] = useParameter("run");
  const [, navigate] = useLocation();
  const query = useQuery({
    queryKey: ["procedure", name],
    queryFn: () => call(api.GET("/api/v1/procedures/{id}", { params: { path: { id: name } } })),
    gcTime: 0,
  });
  const procedure = query.data;
  const again = run && (
    <Link className="button" href={addressOf(name)}>
      <Pencil /> Back to the form
    </Link>
  );
  return (
    <>
      <Card title={visible(name)} actions={again}>
        <Awaiting query={query} what="the procedure" />
        <Failure error={procedure?.error} />
        {procedure && !run && (
          <>
            <p className="quiet">{visible(procedure.description)}</p>
            {!procedure.error && <ProcedureForm procedure={procedure} onStart={({ id }) => navigate(`${addressOf(name)}?run=${id}`)} />}
            <Fold summary="Its source">
              <Plain label="Source">{visible(procedure.source ?? "")}</Plain>
            </Fold>
          </>
        )}
      </Card>
      {run && <FollowedRun key={run} id={run} />}
    </>
  );
}

export function Procedures({ name }: { name?: string }): ReactNode {
  const procedures = useQuery({ queryKey: ["procedures"], queryFn: () => call(api.GET("/api/v1/procedures")) });
  const ownFirst = procedures.data?.toSorted((a, b) => Number(a.shipped) - Number(b.shipped));
  return (
    <div className="split">
      <nav className="index" aria-label="Procedures">
        <div className="lead">
          <h1>Procedures</h1>
        </div>
        <Awaiting query={procedures} what="the procedures" />
        {ownFirst?.map((one) => (
          <Link key={one.name} href={addressOf(one.name)} className="entry" aria-current={one.name === name ? "page" : undefined}>
            <strong>{visible(one.name)}</strong>
            <small className="title">{one.error ? "It cannot be used." : visible(one.description)}</small>
          </Link>
        ))}
      </nav>
      <div className="detail stack">
        {name ? (
          <Procedure key={name} name={name} />
        ) : (
          <Empty icon={Workflow} title="Choose a procedure">
            Fill in its form, see what it may do, and follow it here. It needs no model.
          </Empty>
        )}
      </div>
    </div>
  );
}
