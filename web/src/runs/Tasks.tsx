import { useMutation, useQuery } from "@tanstack/react-query";
import { ListChecks } from "lucide-react";
import { type ReactNode } from "react";
import { useLocation } from "wouter";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Schemas } from "../api/types";
import { FromRun } from "../jobs/again";
import { saveDraft, useDraft } from "../ui/draft";
import { Form, Input, Select } from "../ui/Fields";
import { visible } from "../ui/format";
import { Card, Page } from "../ui/Layout";
import { Empty, Failure } from "../ui/Notice";
import { TaskList } from "./TaskList";

type Draft = Schemas["TaskRequest"] & { project: string };

function fill({ task, project }: Schemas["Submitted"]): void {
  if (task) saveDraft("task", { ...task, project });
}

function NewTask(): ReactNode {
  const [draft, setDraft] = useDraft<Draft>("task", { instructions: "", project: "default" });
  const { project, ...request } = draft;
  const { instructions, agent_type: agent = "general", model, context, result_schema: schema } = request;
  const kept = [model && `the model ${model}`, context?.length && `${context.join(", ")} as context`, schema && "a schema for its result"];
  const [, navigate] = useLocation();
  const agents = useQuery({ queryKey: ["agents"], queryFn: () => call(api.GET("/api/v1/agents")) });
  const submit = useMutation({
    mutationFn: () =>
      call(
        api.POST("/api/v1/projects/{project}/tasks", {
          params: { path: { project: project.trim() || "default" } },
          body: { ...request, agent_type: agent },
        }),
      ),
    onSuccess: (run) => {
      saveDraft("task", { instructions: "", project, agent_type: agent });
      navigate(`/runs/${run.id}`);
    },
  });
  return (
    <Card title="New task">
      <Form className="stack" onSubmit={() => submit.mutate()}>
        <label className="field">
          Instructions
          <textarea
            required
            placeholder="Why did the orbit drift last night?"
            value={instructions}
            onChange={(e) => setDraft({ ...draft, instructions: e.target.value })}
          />
        </label>
        <div className="fields">
          <Input label="Project" value={project} onChange={(name) => setDraft({ ...draft, project: name })} />
          <Select
            label="Agent"
            options={Object.keys(agents.data ?? { general: 0 })}
            value={agent}
            onChange={(name) => setDraft({ ...draft, agent_type: name })}
          />
          <button className="primary" disabled={submit.isPending}>
            Submit
          </button>
        </div>
        <small>{agents.data?.[agent]?.description}</small>
        {kept.some(Boolean) && (
          <div className="row">
            <small>As before, it has {visible(kept.filter(Boolean).join(", and "))}.</small>
            <button type="button" onClick={() => setDraft({ instructions, project, agent_type: agent })}>
              Leave that out
            </button>
          </div>
        )}
        <Failure error={submit.error ?? agents.error} />
      </Form>
    </Card>
  );
}

export function Tasks(): ReactNode {
  const may = useMay("agent");
  return (
    <Page title="Tasks" about="Work that nobody has to watch. A person approves its cost first, and then its response.">
      {may && (
        <FromRun fill={fill}>
          <NewTask />
        </FromRun>
      )}
      <TaskList
        empty={
          <Empty icon={ListChecks} title="No tasks yet">
            {may ? "Describe one above." : "An operator can submit one."}
          </Empty>
        }
      />
    </Page>
  );
}
