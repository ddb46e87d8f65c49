import { useMutation } from "@tanstack/react-query";
import { Atom, Play } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import { RunList } from "../runs/RunTable";
import { Form, Input, Select, Tick } from "../ui/Fields";
import { parseNumber } from "../ui/format";
import { Card, Page } from "../ui/Layout";
import { Empty, Failure } from "../ui/Notice";

const water = "3\nwater\nO  0.000  0.000  0.117\nH  0.000  0.757 -0.469\nH  0.000 -0.757 -0.469\n";
const mostBytes = 1 << 20;

/** A Payload's empty fields are left to the server's defaults. */
type Payload = Record<string, string | number | boolean | Error | undefined>;

function useText(label: string, placeholder: string, first = ""): [string | undefined, ReactNode] {
  const [text, setText] = useState(first);
  return [text.trim() || undefined, <Input className="short" label={label} placeholder={placeholder} value={text} onChange={setText} />];
}

function useNumber(label: string, placeholder: string): [number | Error | undefined, ReactNode] {
  const [text, setText] = useState("");
  const value = text.trim() ? parseNumber(text) : undefined;
  return [
    value,
    <Input
      className="short"
      label={label}
      placeholder={placeholder}
      value={text}
      onChange={setText}
      error={value instanceof Error ? value.message : undefined}
    />,
  ];
}

function JobForm({ kind, title, payload, children }: { kind: string; title: string; payload: Payload; children: ReactNode }): ReactNode {
  const [, navigate] = useLocation();
  const submit = useMutation({
    mutationFn: () => call(api.POST("/api/v1/jobs", { body: { kind, payload } })),
    onSuccess: (run) => navigate(`/runs/${run.id}`),
  });
  return (
    <Card title={title}>
      <Form className="stack" onSubmit={() => submit.mutate()}>
        {children}
        <Failure error={submit.error} />
        <div className="row">
          <button className="primary" disabled={submit.isPending || Object.values(payload).some((value) => value instanceof Error)}>
            <Play /> Run {kind}
          </button>
        </div>
      </Form>
    </Card>
  );
}

function Xtb(): ReactNode {
  const [molecule, setMolecule] = useState<{ xyz: string; name?: string }>({ xyz: water });
  const [method, setMethod] = useState("gfn2");
  const [opt, setOpt] = useState(false);
  const [cubes, setCubes] = useState(true);
  const [charge, chargeInput] = useNumber("Charge", "0");
  const [uhf, uhfInput] = useNumber("Unpaired", "0");
  const [solvent, solventInput] = useText("Solvent", "none");
  const load = useMutation({
    mutationFn: async (file: File) => {
      if (file.size > mostBytes) throw new Error(`${file.name} is larger than 1 MB, which no molecule for xtb is`);
      setMolecule({ xyz: await new Response(file).text(), name: file.name });
    },
  });
  return (
    <JobForm kind="xtb" title="Molecule: energy and orbitals" payload={{ ...molecule, method, opt, cubes, charge, uhf, solvent }}>
      <label className="field xyz">
        Geometry, as XYZ or MOL, in ångström
        <textarea required spellCheck={false} value={molecule.xyz} onChange={(e) => setMolecule({ xyz: e.target.value })} />
      </label>
      <label className="field">
        Or open a file
        <input type="file" onChange={(e) => e.target.files?.[0] && load.mutate(e.target.files[0])} />
      </label>
      <Failure error={load.error} />
      <div className="fields">
        {chargeInput}
        {uhfInput}
        {solventInput}
        <Select label="Method" options={["gfn2", "gfn1"]} value={method} onChange={setMethod} />
      </div>
      <div className="row">
        <Tick label="Optimise the geometry" checked={opt} onChange={setOpt} />
        <Tick label="HOMO and LUMO" checked={cubes} onChange={setCubes} />
      </div>
    </JobForm>
  );
}

function ChapmanJouguet(): ReactNode {
  const [fuel, fuelInput] = useText("Fuel", "H2", "H2");
  const [oxidizer, oxidizerInput] = useText("Oxidiser", "air", "air");
  const [phi, phiInput] = useText("Equivalence ratio", "1");
  const [diluent, diluentInput] = useText("Diluent", "none");
  const [dilution, dilutionInput] = useNumber("Its mole fraction", "0");
  const [temperature, temperatureInput] = useNumber("Temperature (K)", "298.15");
  const [pressure, pressureInput] = useNumber("Pressure (bar)", "1.01325");
  return (
    <JobForm
      kind="cj"
      title="Gas mixture: Chapman-Jouguet state"
      payload={{ fuel, oxidizer, phi, diluent, dilution, temperature, pressure }}
    >
      <div className="fields">
        {fuelInput}
        {oxidizerInput}
        {phiInput}
      </div>
      <small>A blend is written as CH4:9,C2H6:1, and a sweep of the ratio as 0.5:2:7 (from, to, points).</small>
      <div className="fields">
        {diluentInput}
        {dilutionInput}
      </div>
      <div className="fields">
        {temperatureInput}
        {pressureInput}
      </div>
    </JobForm>
  );
}

export function Jobs(): ReactNode {
  const may = useMay("agent");
  return (
    <Page title="Jobs" about="Calculations with xtb and Cantera. They run in the sandbox, and touch no equipment.">
      {may && (
        <div className="columns even">
          <Xtb />
          <ChapmanJouguet />
        </div>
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
