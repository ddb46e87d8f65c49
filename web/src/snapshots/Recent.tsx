import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { Select } from "../ui/Fields";
import { count, moment, sentence, visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Card } from "../ui/Layout";
import { Awaiting, Notice } from "../ui/Notice";
import { some } from "../ui/some";
import { useChanges } from "./changes";
import { Choice, type Difference } from "./Choice";

const spans = [
  ["1", "An hour ago"],
  ["", "8 hours ago"],
  ["24", "A day ago"],
  ["168", "A week ago"],
] as const;

function differenceOf({ channel, before, now, units, by, time, run, note, problem, restorable }: Schemas["ChangesChange"]): Difference {
  const who = by === "unknown" ? "No record says who." : `By ${visible(by)}${time ? ` at ${moment(time)}` : ""}.`;
  const told = problem ? (
    `Not compared: ${visible(problem)}`
  ) : (
    <>
      {run ? <Link href={`/runs/${run}`}>{who}</Link> : who} {note && sentence(visible(note))}{" "}
      {!restorable && "Tandem cannot write it back."}
    </>
  );
  return { channel, then: before, now, units, restorable, note: told };
}

/** Recent compares every setting with an earlier time, of which nobody had to save a snapshot. */
export function Recent(): ReactNode {
  const [hours, setHours] = useParameter("hours");
  const changes = useChanges(Number(hours) > 0 ? Number(hours) : 8);
  const report = changes.isError ? undefined : changes.data;
  return (
    <Card title="What changed" actions={<Select className="inline" label="Since" options={spans} value={hours} onChange={setHours} />}>
      <Awaiting query={changes} what="the changes" />
      {report && (
        <>
          <p>
            Changed: {report.changes?.length ?? 0} of {count(report.settings, "setting")}, the largest first.{" "}
            {!!report.uncompared?.length && `${report.uncompared.length} cannot be compared. `}
            <span className="quiet">
              {report.sources?.map(({ name, time, channels }) => `${count(channels, "old value")} from the ${name}, at ${moment(time)}. `)}
              {!!report.slight?.length && `Below their display precision: ${visible(some(report.slight))}.`}
            </span>
          </p>
          {report.warnings?.map((text) => (
            <Notice key={text} tone="plain">
              {visible(text)}
            </Notice>
          ))}
          <Choice
            key={hours}
            differences={[...(report.changes ?? []), ...(report.uncompared ?? [])].map(differenceOf)}
            headings={["Before", "Now"]}
            propose={(channels) => call(api.POST("/api/v1/changes/put-back", { body: { since: report.since, channels } }))}
          />
        </>
      )}
    </Card>
  );
}
