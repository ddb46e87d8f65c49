import { useMutation, useQuery } from "@tanstack/react-query";
import { ListChecks } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import { Form, Input, Select } from "../ui/Fields";
import { Card, Page } from "../ui/Layout";
import { Empty, Failure } from "../ui/Notice";
import { RunList } from "./RunTable";

function NewTask(): ReactNode {
  const [instructions, setInstructions] = useState("");
  const [project, setProject] = useState("default");
  const [agent, setAgent] = useState("general");
  const [, navigate] = useLocation();
  const agents = useQuery({ queryKey: ["agents"], queryFn: () => call(api.GET("/api/v1/agents")) });
  const submit = useMutation({
    mutationFn: () =>
      call(
        api.POST("/api/v1/projects/{project}/tasks", {
          params: { path: { project: project.trim() || "default" } },
          body: { instructions, agent_type: agent },
        }),
      ),
    onSuccess: (run) => navigate(`/runs/${run.id}`),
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
            onChange={(e) => setInstructions(e.target.value)}
          />
        </label>
        <div className="fields">
          <Input label="Project" value={project} onChange={setProject} />
          <Select label="Agent" options={Object.keys(agents.data ?? { general: 0 })} value={agent} onChange={setAgent} />
          <button className="primary" disabled={submit.isPending}>
            Submit
          </button>
        </div>
        <small>{agents.data?.[agent]?.description}</small>
        <Failure error={submit.error ?? agents.error} />
      </Form>
    </Card>
  );
}

export function Tasks(): ReactNode {
  const may = useMay("agent");
  return (
    <Page title="Tasks" about="Work that nobody has to watch. A person approves its cost first, and then its response.">
      {may && <NewTask />}
      <RunList
        filter={{ kind: "task" }}
        label="Tasks"
        empty={
          <Empty icon={ListChecks} title="No tasks yet">
            {may ? "Describe one above." : "An operator can submit one."}
          </Empty>
        }
      />
    </Page>
  );
}
