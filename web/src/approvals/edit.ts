import type { Proposal, Schemas } from "../api/types";
import { parseNumber, parseWhole } from "../ui/format";

type Action = Schemas["PlanAction"];

const labels = {
  value: "Value",
  values: "Values",
  start: "From",
  stop: "To",
  steps: "Steps",
  dwell: "Dwell (s)",
  seconds: "Wait (s)",
  timeout: "Time-out (s)",
  samples: "Samples",
  interval: "Interval (s)",
  low: "Low",
  high: "High",
  cycles: "Cycles",
  decay: "Decay",
  max_evaluations: "Most evaluations",
  probe: "Probe",
  until: "Until rms",
  max_iterations: "Most steps",
  gain: "Gain",
  singular_values: "Singular values",
} satisfies Partial<Record<keyof Action, string>>;

const counts = /\.(steps|samples|cycles|max_evaluations|max_iterations|singular_values)$/;

/** An Amount is something in an action that an approver may change. */
export interface Amount {
  /** As the API names it: 4.steps. */
  path: string;
  label: string;
  asked: unknown;
}

export function amountsOf(proposal: Proposal, number: number): Amount[] {
  const action = proposal.plan.actions?.[number - 1];
  if (!action || proposal.undoes || proposal.resumes) return [];
  const members = action.writes?.map(({ channel, value }, i) => ({
    path: `${number}.writes.${i + 1}`,
    label: action.relative ? `Change ${channel} by` : channel,
    asked: value,
  }));
  if (members?.length) return members.filter(({ asked }) => asked !== null); // a command has no value
  const given: Action = action.type === "scan" ? { dwell: 0, ...action } : action;
  return (Object.keys(labels) as (keyof typeof labels)[])
    .filter((key) => given[key] !== undefined && !(key === "until" && action.type === "wait"))
    .map((key) => ({ path: `${number}.${key}`, label: key === "value" && action.relative ? "Change by" : labels[key], asked: given[key] }));
}

export function spelled(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** parse reads what was typed as the sort of value that was asked for. */
function parse(text: string, { path, asked }: Amount): unknown {
  if (typeof asked === "string") return text;
  if (typeof asked === "number") return counts.test(path) ? parseWhole(text) : parseNumber(text);
  const decimal = /(?:\[|\s),?([-+]?\d+,\d+(?:e[-+]?\d+)?)(?=,?\s|\])/i.exec(text)?.[1];
  if (decimal && /\s,|,\s/.test(text))
    return new Error(`${decimal} could be one number or two. Write decimals with a point, and put a space after every comma.`);
  try {
    return JSON.parse(text);
  } catch {
    return new Error("Type a list, such as [1, 2.5].");
  }
}

export interface Edit {
  changes: Schemas["Changes"];
  /** Why what was typed cannot be read, by path. */
  errors: Record<string, string>;
}

/** editOf holds only what differs from the proposal, and nothing of an action that is not chosen. */
export function editOf(proposal: Proposal, chosen: ReadonlySet<number>, typed: Record<string, string>): Edit {
  const edit: Edit = { changes: {}, errors: {} };
  if (proposal.actions?.some((action) => action.chosen !== chosen.has(action.number)))
    edit.changes.only = [...chosen].sort((a, b) => a - b);
  for (const [path, text] of Object.entries(typed)) {
    const number = parseInt(path);
    const amount = amountsOf(proposal, number).find((one) => one.path === path);
    if (!amount || !chosen.has(number)) continue;
    const value = parse(text, amount);
    if (value instanceof Error) edit.errors[path] = value.message;
    else if (spelled(value) !== spelled(amount.asked)) edit.changes.set = { ...edit.changes.set, [path]: value };
  }
  return edit;
}
