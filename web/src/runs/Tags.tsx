import { useMutation } from "@tanstack/react-query";
import { Tag, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Run, Schemas } from "../api/types";
import { Form, Input } from "../ui/Fields";
import { visible } from "../ui/format";
import { Card } from "../ui/Layout";
import { Failure } from "../ui/Notice";

/** TagLink leads to the runs that have a tag. */
export function TagLink({ tag }: { tag: string }): ReactNode {
  return (
    <Link className="badge info" href={`/runs?${new URLSearchParams({ tag })}`}>
      <Tag /> {visible(tag)}
    </Link>
  );
}

export function Tags({ run }: { run: Run }): ReactNode {
  const [typed, setTyped] = useState("");
  const may = useMay("operator");
  const change = useMutation({
    mutationFn: (body: Schemas["MemoryTagging"]) => call(api.POST("/api/v1/runs/{id}/tags", { params: { path: { id: run.id } }, body })),
    onSuccess: (_, { add }) => {
      if (add) setTyped("");
      void refresh("tree", run.root);
    },
  });
  if (!may && !run.tags?.length) return null;
  return (
    <Card title="Tags">
      {!!run.tags?.length && (
        <div className="row">
          {run.tags.map((tag) => (
            <span key={tag} className="tag">
              <TagLink tag={tag} />
              {may && (
                <button className="icon" aria-label={`Remove the tag ${tag}`} onClick={() => change.mutate({ remove: [tag] })}>
                  <X />
                </button>
              )}
            </span>
          ))}
        </div>
      )}
      {may && (
        <Form className="fields" onSubmit={() => change.mutate({ add: typed.split(",").filter((tag) => tag.trim()) })}>
          <Input label="New tag" className="short" required value={typed} onChange={setTyped} />
          <button disabled={change.isPending}>Add</button>
        </Form>
      )}
      <Failure error={change.error} />
    </Card>
  );
}
