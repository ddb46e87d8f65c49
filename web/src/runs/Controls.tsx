import { useMutation } from "@tanstack/react-query";
import { Pause, Pin, Play, StepForward, Undo2, Upload, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay, useMayControl, useUnresolved } from "../api/queries";
import { isOpen, type Run } from "../api/types";
import { Failure } from "../ui/Notice";

type Verb = "pause" | "resume" | "cancel" | "keep" | "undo" | "continue" | "push";

/** isUndoable tells a run that has left something which Undo can take back. */
function isUndoable({ kind, effects, state }: Run): boolean {
  return kind === "install" ? state === "done" : !!effects && ["plan", "code", "code_push", "improve"].includes(kind);
}

/** unpushedTask is the task whose branch a run has left on the server, if there is one. */
function unpushedTask({ kind, result }: Run): string | undefined {
  const change = result as { task?: string; commit?: string; pushed?: boolean } | undefined;
  return ["code", "code_push", "improve"].includes(kind) && change?.commit && !change.pushed ? change.task : undefined;
}

/** Controls offers what can be done to a run in its state. Undo, continue and push only propose, and lead to their own run. */
export function Controls({ run }: { run: Run }): ReactNode {
  const [, navigate] = useLocation();
  const [may, mayKeep, unresolved] = [useMay("agent"), useMay("operator"), useUnresolved().includes(run.id)];
  const mayControl = useMayControl(run);
  const task = unpushedTask(run);
  const control = useMutation({
    mutationFn: (verb: Verb) =>
      verb === "push"
        ? call<Run>(api.POST("/api/v1/code/push", { params: { query: { project: run.project } }, body: { task: task! } }))
        : call<Run>(api.POST(`/api/v1/runs/{id}/${verb}`, { params: { path: { id: run.id } } })),
    onSuccess: (answer) => {
      if (answer.id !== run.id) navigate(`/runs/${answer.id}`);
      void refresh("status");
      void refresh("tree", run.root);
    },
  });
  const offer = (applies: boolean, verb: Verb, Icon: LucideIcon, label: string): ReactNode =>
    applies && (
      // The second click of a double one was aimed at whatever was here before.
      <button disabled={control.isPending} onClick={(e) => e.detail < 2 && control.mutate(verb)}>
        <Icon /> {label}
      </button>
    );
  const [plan, open, held] = [run.kind === "plan", isOpen(run.state), run.request === "pause" || run.state === "paused"];
  if (!(open ? mayControl : may) || !(open || unresolved || task || isUndoable(run))) return null;
  return (
    <>
      <div className="row">
        {offer(plan && run.state === "running" && !held, "pause", Pause, "Pause")}
        {offer(open && held, "resume", Play, "Resume")}
        {offer(open && run.request !== "cancel", "cancel", Undo2, plan && run.effects ? "Cancel and roll back" : "Cancel")}
        {offer(!open && !!task, "push", Upload, "Push…")}
        {offer(!open, "undo", Undo2, "Undo")}
        {offer(unresolved && plan, "continue", StepForward, "Continue")}
        {offer(unresolved && mayKeep, "keep", Pin, "Keep as it is")}
        {open && run.request === "cancel" && <span className="quiet">Cancelling…</span>}
      </div>
      <Failure error={control.error} />
    </>
  );
}
