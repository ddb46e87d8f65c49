import { useMutation } from "@tanstack/react-query";
import { GitPullRequest } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay, useRuns, useStatus } from "../api/queries";
import type { Schemas } from "../api/types";
import { FromRun } from "../jobs/again";
import { RunList, RunTable } from "../runs/RunTable";
import { saveDraft, useDraft } from "../ui/draft";
import { Form, Input, Select } from "../ui/Fields";
import { Card, Page } from "../ui/Layout";
import { Empty, Failure, More } from "../ui/Notice";

const endings = [
  ["branch", "Keep the branch on the server"],
  ["push", "Push the branch"],
  ["request", "Push it, and open a pull request"],
] as const;

function fill({ code, project }: Schemas["Submitted"]): void {
  if (!code) return;
  const pushed = code.no_pr ? "push" : "request";
  const ending = code.no_push || code.dry_run ? "branch" : pushed;
  saveDraft("coding task", { goal: code.goal, model: code.model ?? "", project, ending });
}

function NewChange(): ReactNode {
  const [typed, setTyped] = useDraft("coding task", { goal: "", model: "", project: "default", ending: "branch" });
  const [, navigate] = useLocation();
  const models = useStatus().data?.models?.filter(({ provider }) => provider !== "built in") ?? [];
  const start = useMutation({
    mutationFn: () => {
      const { goal, model, ending } = typed;
      const body = { goal, model, no_push: ending === "branch", no_pr: ending !== "request" };
      return call(api.POST("/api/v1/code", { params: { query: { project: typed.project.trim() || "default" } }, body }));
    },
    onSuccess: (run) => {
      setTyped({ ...typed, goal: "" });
      void refresh("uses");
      navigate(`/runs/${run.id}`);
    },
  });
  return (
    <Card title="New coding task">
      <Form className="stack" onSubmit={() => start.mutate()}>
        <label className="field">
          What to change
          <textarea
            required
            placeholder="Fix the crash on an empty input file"
            value={typed.goal}
            onChange={(e) => setTyped({ ...typed, goal: e.target.value })}
          />
        </label>
        <div className="fields">
          <Input label="Project" value={typed.project} onChange={(project) => setTyped({ ...typed, project })} />
          <Select
            label="Model"
            options={[["", "The default for code"], ...models.map(({ name }) => name)]}
            value={typed.model}
            onChange={(model) => setTyped({ ...typed, model })}
          />
          <Select
            label="Once it is approved"
            options={endings}
            value={typed.ending}
            onChange={(ending) => setTyped({ ...typed, ending })}
          />
          <button className="primary" disabled={start.isPending}>
            Start
          </button>
        </div>
        <Failure error={start.error} />
      </Form>
    </Card>
  );
}

export function Code(): ReactNode {
  const may = useMay("agent");
  const improvements = useRuns({ kind: "improve" });
  const empty = (
    <Empty icon={GitPullRequest} title="No coding tasks yet">
      {may ? "Describe one above." : "An operator can start one."}
    </Empty>
  );
  return (
    <Page title="Code" about="A model changes the workspace’s repository in a sandbox, and the tests run. You then review the diff.">
      {may && (
        <FromRun fill={fill}>
          <NewChange />
        </FromRun>
      )}
      <RunList filter={{ kind: "code" }} label="Coding tasks" empty={empty} />
      {!!improvements.data?.length && (
        <Card title="Improvements">
          <RunTable runs={improvements.data} label="List of improvements" />
          <More of={improvements} />
        </Card>
      )}
    </Page>
  );
}
