import type { ReactNode } from "react";
import type { Event } from "../api/types";
import { warning, withLabels } from "../budgets/meter";
import { count, duration, moment, visible } from "../ui/format";
import { useFirst } from "../ui/Layout";

/** told is "" for the pieces of a stream, which are shown elsewhere. */
function told(event: Event): string {
  switch (event.type) {
    case "model.text":
    case "execute.output":
      return "";
    case "run.state":
      return `The run is ${event.data.state}`;
    case "plan.progress":
      return `Action ${event.data.action}: ${event.data.text}`;
    case "approval.pending":
      return `Asked to approve: ${event.data.summary}`;
    case "approval.approved":
    case "approval.rejected":
      return `${event.data.decided_by} ${event.data.state} it${event.data.comment ? `: ${event.data.comment}` : ""}`;
    case "approval.sent_back":
      return `${event.data.decided_by} sent it back: ${event.data.comment}`;
    case "run.held":
      return `Waiting, because ${withLabels(event.data.message)}`;
    case "model.reply":
      return (
        event.data.error ?? `${event.data.model} answered in ${duration(event.data.seconds)}, for ${count(event.data.cost.tokens, "token")}`
      );
    case "tool.call":
      return `The model called ${event.data.name}`;
    case "tool.result":
      return `${event.data.name} ${event.data.failed ? "failed" : "answered"}`;
    case "model.retry":
    case "model.compacted":
    case "code.progress":
    case "job.progress":
    case "plan.paused":
    case "plan.resumed":
      return event.data.text;
    case "budget.warning":
      return warning(event.data);
    case "stop.latched":
      return `Stopped: ${withLabels(event.data.reason)}`;
    default:
      return event.type.replace(".", " ").replace(/^./, (first) => first.toUpperCase());
  }
}

export function Timeline({ events }: { events: Event[] }): ReactNode {
  const lines = events.map((event) => ({ event, text: told(event) })).filter(({ text }) => text);
  const [shown, more] = useFirst(
    lines.filter(({ text }, i) => text !== lines[i - 1]?.text),
    100,
  );
  return (
    <>
      <ol className="timeline">
        {shown.map(({ event, text }) => (
          <li key={event.seq}>
            <time dateTime={event.time}>{moment(event.time)}</time> <span>{visible(text)}</span>
          </li>
        ))}
      </ol>
      {more}
    </>
  );
}
