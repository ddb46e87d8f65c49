import { useMutation, useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Schemas } from "../api/types";
import { Form, Input } from "../ui/Fields";
import { useSettled } from "../ui/hooks";
import { Card } from "../ui/Layout";
import { Awaiting, Failure, Loading } from "../ui/Notice";
import { limitOf, textOf } from "./limit";
import { labels } from "./meter";

const keys = Object.keys(labels) as (keyof typeof labels)[];

/** changeInWords says what someone else has made of a limit, and what that has replaced here. */
function changeInWords(label: string, was: number | undefined, now: number | undefined, typed: string): string {
  const own = typed === textOf(was) ? "" : `, in place of your ${typed.trim() || "empty field"}`;
  return `${label} now has ${now === undefined ? "no limit" : `their ${now}`}${own}.`;
}

function Allowance({ budget }: { budget: Schemas["Budget"] }): ReactNode {
  const may = useMay("admin");
  const [typed, setTyped] = useState(keys.map((key) => textOf(budget[key])));
  const limits = keys.map((key, i) => limitOf(key, typed[i]!));
  const [seen, setSeen] = useState(budget);
  const [theirs, setTheirs] = useState<string[]>([]);
  const params = { path: { project: budget.project } };
  const save = useMutation({
    mutationFn: () =>
      call(
        api.PUT("/api/v1/budgets/{project}", {
          params,
          body: { ...Object.fromEntries(keys.map((key, i) => [key, limits[i]])), version: seen.version },
        }),
      ),
    onSuccess: (saved) => {
      setSeen(saved);
      setTheirs([]);
      setTyped(keys.map((key) => textOf(saved[key]))); // as they were understood
      void refresh("status");
    },
    // If someone else has saved meanwhile, the fields that they changed now show their values, and the others keep what was typed.
    onError: async () => {
      const now = await call(api.GET("/api/v1/budgets/{project}", { params })).catch(() => seen);
      setTyped((typed) => keys.map((key, i) => (now[key] === seen[key] ? typed[i]! : textOf(now[key]))));
      setTheirs(keys.flatMap((key, i) => (now[key] === seen[key] ? [] : changeInWords(labels[key], seen[key], now[key], typed[i]!))));
      setSeen(now);
    },
  });
  return (
    <Form className="stack" onSubmit={() => save.mutate()}>
      <fieldset className="fields" disabled={!may}>
        {keys.map((key, i) => (
          <Input
            key={key}
            label={labels[key]}
            placeholder="no limit"
            value={typed[i]}
            error={limits[i] instanceof Error ? limits[i].message : undefined}
            onChange={(text) => {
              setTyped(typed.with(i, text));
              save.reset();
            }}
          />
        ))}
      </fieldset>
      <Failure error={save.error} />
      {theirs.length > 0 && <p role="status">{theirs.join(" ")}</p>}
      <div className="row">
        {may && (
          <button className="primary" disabled={save.isPending || limits.some((limit) => limit instanceof Error)}>
            Save limits of {budget.project}
          </button>
        )}
        <span className="quiet" role="status">
          {save.isSuccess
            ? "Saved."
            : may
              ? "0 allows nothing. The overall limits, in tandem.toml, still hold."
              : "An admin can change these."}
        </span>
      </div>
    </Form>
  );
}

export function Limits({ projects }: { projects: string[] }): ReactNode {
  const [typed, setTyped] = useState("default");
  const named = typed.trim() || "default";
  const project = useSettled(named);
  const budget = useQuery({
    queryKey: ["budget", project],
    queryFn: () => call(api.GET("/api/v1/budgets/{project}", { params: { path: { project } } })),
    gcTime: 0,
  });
  return (
    <Card
      title="A project’s limits"
      actions={<Input className="inline" label="Project" list="projects" value={typed} onChange={setTyped} />}
    >
      <datalist id="projects">
        {projects.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {/* While a name is being typed, the fields would still be those of the project before. */}
      {named !== project ? (
        <Loading what="the limits" />
      ) : budget.data ? (
        <Allowance key={project} budget={budget.data} />
      ) : (
        <Awaiting query={budget} what="the limits" />
      )}
    </Card>
  );
}
