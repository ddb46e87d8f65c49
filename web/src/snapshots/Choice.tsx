import { useMutation } from "@tanstack/react-query";
import { Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { useMay } from "../api/queries";
import type { Run } from "../api/types";
import { Input, Tick } from "../ui/Fields";
import { count, visible } from "../ui/format";
import { Table, useFirst } from "../ui/Layout";
import { Failure } from "../ui/Notice";
import { beside } from "./changes";

/** A Difference is a channel that is not as it was. */
export interface Difference {
  channel: string;
  then: unknown;
  now: unknown;
  units?: string;
  note: ReactNode;
  restorable: boolean;
}

interface Props {
  differences: Difference[];
  /** The headings of the two values. */
  headings: [string, string];
  /** Without it, nothing can be ticked. */
  propose?: (channels: string[]) => Promise<Run>;
}

/** Choice lists differences, and proposes to write back the ticked ones. That plan is approved on its own page. */
export function Choice({ differences, headings, propose }: Props): ReactNode {
  const [ticks, setTicks] = useState<ReadonlySet<string>>(new Set());
  const [words, setWords] = useState("");
  const [, navigate] = useLocation();
  const may = useMay("agent") && !!propose;
  const fitting = differences.filter(({ channel }) => channel.toLowerCase().includes(words.trim().toLowerCase()));
  const [shown, more] = useFirst(fitting, 100);
  const tickable = (among: Difference[]): string[] => [...new Set(among.filter((one) => one.restorable).map((one) => one.channel))];
  const [offered, ticked] = [tickable(fitting), tickable(differences).filter((channel) => ticks.has(channel))];
  const restore = useMutation({ mutationFn: () => propose!(ticked), onSuccess: (run) => navigate(`/runs/${run.id}`) });
  const tick = (channels: string[], on: boolean): void => {
    const next = new Set(ticks);
    for (const channel of channels) next[on ? "add" : "delete"](channel);
    setTicks(next);
  };
  if (differences.length === 0) return null;
  return (
    <>
      <div className="fields">
        <Input label="Names that contain" type="search" value={words} onChange={setWords} />
        {may && offered.length > 0 && (
          <Tick
            label={`Tick all ${offered.length}`}
            checked={offered.every((name) => ticks.has(name))}
            onChange={(on) => tick(offered, on)}
          />
        )}
        <span className="gap" />
        {may && (
          <button className="primary" disabled={ticked.length === 0 || restore.isPending} onClick={() => restore.mutate()}>
            <Undo2 /> Propose to restore {count(ticked.length, "channel")}
          </button>
        )}
      </div>
      <Failure error={restore.error} />
      <Table label="Differences" columns={["Channel", ...headings, "Units", "Note"]}>
        {shown.map(({ channel, then, now, units, note, restorable }, i) => (
          <tr key={`${i} ${channel}`}>
            <td className="name">
              {may ? (
                <Tick
                  label={channel}
                  checked={restorable && ticks.has(channel)}
                  disabled={!restorable}
                  onChange={(on) => tick([channel], on)}
                />
              ) : (
                visible(channel)
              )}
            </td>
            <td className="tight">{beside(then, now)}</td>
            <td className="tight">{beside(now, then)}</td>
            <td>{visible(units ?? "")}</td>
            <td className="wide quiet">{note}</td>
          </tr>
        ))}
      </Table>
      {more}
    </>
  );
}
