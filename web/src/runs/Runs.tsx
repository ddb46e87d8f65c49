import { Activity } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunFilter } from "../api/queries";
import { endStates, openStates } from "../api/types";
import { Input, Select, Tick } from "../ui/Fields";
import { useParameter, useSettled } from "../ui/hooks";
import { Page } from "../ui/Layout";
import { Empty } from "../ui/Notice";
import { RunList } from "./RunTable";

const kinds = [
  "plan",
  "chat",
  "task",
  "subagent",
  "aside",
  "execute",
  "job",
  "install",
  "module",
  "code",
  "code_job",
  "code_loop",
  "code_push",
  "code_split",
  "improve",
  "display",
  "logbook",
  "mcp",
];

export function Runs(): ReactNode {
  const [state, setState] = useParameter("state");
  const [kind, setKind] = useParameter("kind");
  const [project, setProject] = useParameter("project");
  const [effects, setEffects] = useParameter("effects");
  const filter: RunFilter = { kind, project: useSettled(project), effects: !!effects, open: state === "open" };
  if (state && state !== "open") filter.state = state as RunFilter["state"];
  const empty = (
    <Empty icon={Activity} title="No runs">
      {state || kind || project || effects ? (
        <>
          None fits these filters. <Link href="/runs">Show all</Link>
        </>
      ) : (
        <>
          Every plan, task and job appears here. Start one in the <Link href="/chat">chat</Link>.
        </>
      )}
    </Empty>
  );
  return (
    <Page title="Runs" about="Every piece of work, newest first.">
      <div className="fields">
        <Select
          label="State"
          options={[["", "Any"], ["open", "Not ended"], ...openStates, ...endStates]}
          value={state}
          onChange={setState}
        />
        <Select label="Kind" options={[["", "Any"], ...kinds]} value={kind} onChange={setKind} />
        <Input label="Project" value={project} onChange={setProject} />
        <Tick label="Only those that changed something" checked={!!effects} onChange={(on) => setEffects(on ? "yes" : "")} />
      </div>
      <RunList filter={filter} label="Runs" empty={empty} />
    </Page>
  );
}
