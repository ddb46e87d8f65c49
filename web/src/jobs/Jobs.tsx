import { useMutation } from "@tanstack/react-query";
import { Atom, Play } from "lucide-react";
import type { ChangeEvent, ReactNode } from "react";
import { useLocation } from "wouter";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Schemas } from "../api/types";
import { RunList } from "../runs/RunTable";
import { saveDraft, useDraft } from "../ui/draft";
import { Form, Input, Select, Tick } from "../ui/Fields";
import { parseNumber, parseWhole, visible } from "../ui/format";
import { Card, Page } from "../ui/Layout";
import { Empty, Failure, Notice } from "../ui/Notice";
import { FromRun } from "./again";

const water = "3\nwater\nO  0.000  0.000  0.117\nH  0.000  0.757 -0.469\nH  0.000 -0.757 -0.469\n";
const mostBytes = 1 << 20;

/** A Draft is what a form's fields hold, by the keys of the payload, and the project. */
type Draft = Record<string, string | boolean>;

/** A Payload's empty fields are left to the server's defaults. */
type Payload = Record<string, string | number | boolean | Error | undefined>;

const parsers: Record<string, (text: string) => number | Error> = {
  charge: parseNumber,
  uhf: parseNumber,
  cycles: parseWhole,
  dilution: parseNumber,
  temperature: parseNumber,
  pressure: parseNumber,
};

function valueOf(key: string, typed: string | boolean): Payload[string] {
  if (typeof typed === "boolean") return typed;
  if (typed.trim() === "") return undefined;
  return parsers[key]?.(typed) ?? (key === "xyz" ? typed : typed.trim());
}

/** fill makes a job's request the draft of its form. A program may have sent it with a key's other spelling. */
function fill({ job, project }: Schemas["Submitted"]): void {
  if (!job) return;
  const aliases: Record<string, string> = { chrg: "charge", oxidiser: "oxidizer" };
  const draft: Draft = { project };
  for (const [key, value] of Object.entries(job.payload)) {
    if (value === null) continue;
    const typed = typeof value === "boolean" ? value : [value].flat().map(String).join(", ");
    draft[aliases[key.toLowerCase()] ?? key.toLowerCase()] = typed;
  }
  saveDraft(`job ${job.kind.toLowerCase()}`, draft);
  saveDraft(`job ${job.kind.toLowerCase()} refusal`, "");
}

interface Job {
  kind: string;
  draft: Draft;
  payload: Payload;
  set: (changes: Draft) => void;
  input: (key: string, label: string, placeholder: string) => ReactNode;
}

function useJob(kind: string, blank: Draft): Job {
  const [draft, setDraft] = useDraft(`job ${kind}`, blank);
  const payload = Object.fromEntries(Object.entries(draft).map(([key, typed]) => [key, valueOf(key, typed)]));
  const set = (changes: Draft): void => setDraft({ ...draft, ...changes });
  const input = (key: string, label: string, placeholder: string): ReactNode => (
    <Input
      className="short"
      label={label}
      placeholder={placeholder}
      value={String(draft[key] ?? "")}
      error={payload[key] instanceof Error ? payload[key].message : undefined}
      onChange={(text) => set({ [key]: text })}
    />
  );
  return { kind, draft, payload, set, input };
}

function JobForm({ job, title, held, children }: { job: Job; title: string; held?: boolean; children: ReactNode }): ReactNode {
  const { kind } = job;
  const { project, ...payload } = job.payload;
  const [, navigate] = useLocation();
  const submit = useMutation({
    mutationFn: () =>
      call(api.POST("/api/v1/jobs", { params: { query: { project: project as string | undefined } }, body: { kind, payload } })),
    onSuccess: (run) => navigate(`/runs/${run.id}`),
  });
  return (
    <Card title={title}>
      <Form className="stack" onSubmit={() => submit.mutate()}>
        {children}
        <Failure error={submit.error} />
        <div className="fields">
          <Input
            label="Project"
            placeholder="default"
            value={String(job.draft.project ?? "")}
            onChange={(name) => job.set({ project: name })}
          />
          <button className="primary" disabled={held || submit.isPending || Object.values(payload).some((value) => value instanceof Error)}>
            <Play /> Run {kind}
          </button>
        </div>
      </Form>
    </Card>
  );
}

async function readMolecule(file: File): Promise<string> {
  if (file.size > mostBytes) throw new Error(`${file.name} is larger than 1 MB, which no molecule for xtb is.`);
  return new Response(file).text();
}

function Xtb(): ReactNode {
  const job = useJob("xtb", { xyz: water, cubes: true });
  const { draft, set, input } = job;
  const [refusal, setRefusal] = useDraft("job xtb refusal", "");
  const load = useMutation({ mutationFn: readMolecule, onError: (error) => setRefusal(error.message) });
  const setMolecule = (xyz: string, name = ""): void => {
    set({ xyz, name });
    setRefusal("");
  };
  const choose = ({ target }: ChangeEvent<HTMLInputElement>): void => {
    const file = target.files?.[0];
    target.value = ""; // or the same name, chosen again, would be no change
    if (file) load.mutate(file, { onSuccess: (xyz) => setMolecule(xyz, file.name) });
  };
  const keep = (
    <button type="button" onClick={() => setRefusal("")}>
      Use the geometry above
    </button>
  );
  return (
    <JobForm job={job} title="Molecule: energy and orbitals" held={refusal !== "" || load.isPending}>
      <label className="field xyz">
        Geometry, as XYZ or MOL, in ångström{draft.name && `, from ${visible(String(draft.name))}`}
        <textarea required spellCheck={false} value={String(draft.xyz ?? "")} onChange={(e) => setMolecule(e.target.value)} />
      </label>
      <label className="field">
        Or open a file
        <input type="file" onChange={choose} />
      </label>
      {refusal && (
        <Notice tone="bad" action={keep}>
          <strong>{visible(refusal)}</strong> The geometry above is still the earlier one.
        </Notice>
      )}
      <div className="fields">
        {input("charge", "Charge", "0")}
        {input("uhf", "Unpaired", "0")}
        {input("solvent", "Solvent", "none")}
        <Select
          label="Method"
          options={["gfn2", "gfn1"]}
          value={String(draft.method ?? "gfn2").toLowerCase()}
          onChange={(method) => set({ method })}
        />
        {(draft.opt || draft.cycles) && input("cycles", "Most cycles", "automatic")}
      </div>
      <div className="row">
        <Tick label="Optimise the geometry" checked={!!draft.opt} onChange={(opt) => set({ opt })} />
        <Tick label="HOMO and LUMO" checked={!!draft.cubes} onChange={(cubes) => set({ cubes })} />
      </div>
    </JobForm>
  );
}

function ChapmanJouguet(): ReactNode {
  const job = useJob("cj", { fuel: "H2", oxidizer: "air" });
  const { draft, input } = job;
  return (
    <JobForm job={job} title="Gas mixture: Chapman-Jouguet state">
      <div className="fields">
        {input("fuel", "Fuel", "H2")}
        {input("oxidizer", "Oxidiser", "air")}
        {input("phi", "Equivalence ratio", "1")}
        {"mixture" in draft && input("mixture", "Or mole fractions", "H2:2,O2:1")}
      </div>
      <small>A blend is written as CH4:9,C2H6:1, and a sweep of the ratio as 0.5:2:7 (from, to, points).</small>
      <div className="fields">
        {input("diluent", "Diluent", "none")}
        {input("dilution", "Its mole fraction", "0")}
      </div>
      <div className="fields">
        {input("temperature", "Temperature (K)", "298.15")}
        {input("pressure", "Pressure (bar)", "1.01325")}
      </div>
    </JobForm>
  );
}

export function Jobs(): ReactNode {
  const may = useMay("agent");
  return (
    <Page title="Jobs" about="Calculations with xtb and Cantera. They run in the sandbox, and touch no equipment.">
      {may && (
        <FromRun fill={fill}>
          <div className="columns even">
            <Xtb />
            <ChapmanJouguet />
          </div>
        </FromRun>
      )}
      <RunList
        filter={{ kind: "job" }}
        label="Jobs"
        empty={
          <Empty icon={Atom} title="No jobs yet">
            {may ? "Run one of the examples above." : "An operator can run one."}
          </Empty>
        }
      />
    </Page>
  );
}
