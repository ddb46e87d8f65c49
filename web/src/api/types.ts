import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Approval = Schemas["Approval"];
export type Block = Schemas["Block"];
export type Meter = Schemas["Meter"];
export type Proposal = Schemas["PlanProposal"];
export type Reading = Schemas["ChannelReading"];
export type Role = Schemas["Identity"]["role"];
export type Run = Schemas["Run"];
export type Status = Schemas["Status"];

interface Data {
  "run.state": Schemas["StateChange"];
  "model.text": Schemas["AgentText"];
  "model.retry": Schemas["AgentText"];
  "model.compacted": Schemas["AgentText"];
  "code.progress": Schemas["AgentText"];
  "job.progress": Schemas["JobProgress"];
  "model.reply": Schemas["AgentReply"];
  "tool.call": Schemas["LlmCall"];
  "tool.result": Schemas["AgentToolResult"];
  "plan.progress": Schemas["PlanProgress"];
  "plan.paused": Schemas["PlanNotice"];
  "plan.resumed": Schemas["PlanNotice"];
  "execute.output": Schemas["PythonPrinted"];
  "approval.pending": Approval;
  "approval.edited": Approval;
  "approval.approved": Approval;
  "approval.rejected": Approval;
  "approval.sent_back": Approval;
  "run.held": NonNullable<Run["error"]>;
  "approval.expired": Approval;
  "approval.cancelled": Approval;
  "budget.warning": Meter;
  "stop.latched": Schemas["Stop"];
  "stop.released": Schemas["Stop"];
  "watch.fired": Schemas["WatchFiring"];
  "watch.diagnosed": Schemas["WatchFiring"];
}

/** An event of a type that the console knows. The server sends others too, so no switch on the type is exhaustive. */
export type Event = { [Type in keyof Data]: Omit<Schemas["Event"], "type" | "data"> & { type: Type; data: Data[Type] } }[keyof Data];

export const openStates = ["queued", "waiting", "running", "paused"] as const;
export const endStates = ["done", "failed", "refused", "rejected", "expired", "cancelled", "stopped", "interrupted"] as const;

export function isOpen(state: string): boolean {
  return (openStates as readonly string[]).includes(state);
}
