import { useQuery } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import { isOpen, type Run, type Schemas } from "../api/types";
import { useParameter } from "../ui/hooks";
import { Awaiting } from "../ui/Notice";

const forms: Record<string, string> = { job: "/jobs", task: "/tasks", code: "/code" };

/** EditAgain leads from a job, a task or a coding task that has ended to its form, filled in as it was sent. */
export function EditAgain({ run }: { run: Run }): ReactNode {
  const form = run.kind === "code" && run.subject ? undefined : forms[run.kind]; // an undo has no form
  if (!useMay("agent") || isOpen(run.state) || !form) return null;
  return (
    <Link className="button" href={`${form}?from=${run.id}`}>
      <Pencil /> Edit and run again
    </Link>
  );
}

/** FromRun holds a form back until fill has saved, as its draft, the request of the run that the address names. */
export function FromRun({ fill, children }: { fill: (submitted: Schemas["Submitted"]) => void; children: ReactNode }): ReactNode {
  const [id, setId] = useParameter("from");
  const submitted = useQuery({
    queryKey: ["submitted", id],
    queryFn: () => call(api.GET("/api/v1/runs/{id}/submitted", { params: { path: { id } } })),
    enabled: id !== "",
  });
  useEffect(() => {
    if (!id || !submitted.data) return;
    fill(submitted.data);
    setId("");
  });
  return (
    <>
      {id && <Awaiting query={submitted} what="the request" />}
      {(!id || submitted.isError) && children}
    </>
  );
}
