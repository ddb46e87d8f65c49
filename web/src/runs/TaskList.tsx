import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import { useRuns, useStatus } from "../api/queries";
import { isOpen, type Approval, type Run } from "../api/types";
import { withLabels } from "../budgets/meter";
import { State } from "../ui/Badge";
import { moment, sentence, visible } from "../ui/format";
import { Table } from "../ui/Layout";
import { Awaiting, Hint, More } from "../ui/Notice";

const approvalsOf: Record<string, string> = { task: "its cost", response: "its response", plan: "a plan that it proposed" };

/** WaitsFor says what stands between a task and its next step. open is every run that has not ended. */
function WaitsFor({ task, open, pending }: { task: Run; open: Run[]; pending: Approval[] }): ReactNode {
  const whyQueued = useStatus().data?.why_queued?.[task.id];
  if (!isOpen(task.state)) return null;
  const below = open.filter(({ id, root }) => root === task.id && id !== task.id);
  const approval = pending.find(({ run }) => run === task.id || below.some(({ id }) => id === run));
  const held = [task, ...below].find((run) => run.waits_for)?.waits_for;
  if (approval) return <Link href={`/approvals/${approval.id}`}>Approval of {approvalsOf[approval.kind] ?? `its ${approval.kind}`}</Link>;
  if (held)
    return (
      <>
        {sentence(visible(withLabels(held.message)))} <Hint text={held.hint} />
      </>
    );
  if (task.state === "queued") return <Hint text={whyQueued ? `A worker: ${whyQueued}.` : "A worker."} />;
  if (task.state === "paused") return "Someone to resume it";
  const child = task.state === "waiting" && below[0];
  return child && <Link href={`/runs/${child.id}`}>{visible(`Its ${child.kind}: ${child.summary}`)}</Link>;
}

export function TaskList({ empty }: { empty: ReactNode }): ReactNode {
  const tasks = useRuns({ kind: "task" });
  const open = useRuns({ open: true }, 1000).data ?? [];
  const pending = useQuery({
    queryKey: ["approvals", "pending"],
    queryFn: () => call(api.GET("/api/v1/approvals", { params: { query: { limit: 1000 } } })),
  });
  if (tasks.data?.length === 0) return empty;
  return (
    <>
      <Awaiting query={tasks} what="tasks" />
      {tasks.data && (
        <div className="tasks">
          <Table label="Tasks" columns={["State", "What", "Waits for", "Who", "Project", "Asked"]}>
            {tasks.data.map((task) => (
              <tr key={task.id}>
                <td className="tight">
                  <State of={task.state} />
                </td>
                <td className="wide">
                  <Link href={`/runs/${task.id}`}>{visible(task.summary) || task.id}</Link>
                </td>
                <td className="waits">
                  <WaitsFor task={task} open={open} pending={pending.data ?? []} />
                </td>
                <td className="tight">{visible(task.operator)}</td>
                <td className="tight">{task.project}</td>
                <td className="tight">{moment(task.created)}</td>
              </tr>
            ))}
          </Table>
        </div>
      )}
      <More of={tasks} />
    </>
  );
}
