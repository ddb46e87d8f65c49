import { Activity, GitCompare } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { RunFilter } from "../api/queries";
import { endStates, openStates, type Run } from "../api/types";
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
  "procedure",
  "watch",
  "diagnosis",
];

export function Runs(): ReactNode {
  const [state, setState] = useParameter("state");
  const [kind, setKind] = useParameter("kind");
  const [project, setProject] = useParameter("project");
  const [effects, setEffects] = useParameter("effects");
  const [search, setSearch] = useParameter("q");
  const [tag, setTag] = useParameter("tag");
  const [channel, setChannel] = useParameter("channel");
  const typed = {
    project: useSettled(project),
    search: useSettled(search),
    tag: useSettled(tag.trim()),
    channel: useSettled(channel.trim()),
  };
  const filter: RunFilter = { ...typed, kind, effects: !!effects, open: state === "open" };
  if (state && state !== "open") filter.state = state as RunFilter["state"];
  const empty = (
    <Empty icon={Activity} title="No runs">
      {state || kind || project || effects || search || tag || channel ? (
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
  const [picked, setPicked] = useState<string[]>([]);
  const [, navigate] = useLocation();
  const pick = ({ id }: Run): ReactNode => (
    <label className="tick">
      <input
        type="checkbox"
        aria-label={`Compare ${id}`}
        checked={picked.includes(id)}
        onChange={(e) => setPicked(e.target.checked ? [...picked.slice(-1), id] : picked.filter((other) => other !== id))}
      />
    </label>
  );
  const compare = (
    <button disabled={picked.length < 2} onClick={() => navigate(`/runs/${picked[0]}/compare/${picked[1]}`)}>
      <GitCompare /> {picked.length === 2 ? "Compare the two" : `Tick ${picked.length === 1 ? "one more" : "two"} to compare`}
    </button>
  );
  return (
    <Page title="Runs" about="Every piece of work, newest first." actions={compare}>
      <div className="fields">
        <Input label="Search" className="grow" type="search" placeholder="orbit correction" value={search} onChange={setSearch} />
        <Input label="Channel or pattern" value={channel} onChange={setChannel} />
        <Input label="Tag" className="short" value={tag} onChange={setTag} />
        <Select
          label="State"
          options={[["", "Any"], ["open", "Not ended"], ...openStates, ...endStates]}
          value={state}
          onChange={setState}
        />
        <Select label="Kind" options={[["", "Any"], ...kinds]} value={kind} onChange={setKind} />
        <Input label="Project" className="short" value={project} onChange={setProject} />
        <Tick label="Only those that changed something" checked={!!effects} onChange={(on) => setEffects(on ? "yes" : "")} />
      </div>
      <RunList filter={filter} label="Runs" empty={empty} pick={pick} />
    </Page>
  );
}
