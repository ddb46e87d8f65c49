import { useMutation, useQuery } from "@tanstack/react-query";
import { Check, X } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Schemas } from "../api/types";
import { Prose } from "../blocks";
import { panelAddress } from "../channels/LivePanel";
import { Plot } from "../plot";
import type { Series } from "../plot/align";
import { FollowedRun } from "../runs/FollowedRun";
import { brief, duration, exact, moment, sentence, visible } from "../ui/format";
import { Card, Page, Table, useFirst } from "../ui/Layout";
import { Awaiting, Failure, Notice, Working } from "../ui/Notice";
import { happened, type Firing } from "./words";

function Values({ label, rows }: { label: string; rows: { time: string; channel?: string; value: unknown; fault?: string }[] }): ReactNode {
  const [shown, more] = useFirst(rows, 20);
  return (
    <>
      <Table label={label} columns={["Time", label]}>
        {shown.map(({ time, channel, value, fault }, i) => (
          <tr key={i}>
            <td className="tight">{moment(time)}</td>
            <td className="wide">
              {visible(channel ?? "")} {fault ?? exact(value)}
            </td>
          </tr>
        ))}
      </Table>
      {more}
    </>
  );
}

/** MinuteBefore plots a number against the watch's bound, and lists a state or a text. */
function MinuteBefore({ firing }: { firing: Firing }): ReactNode {
  const { samples, channel = "", units, watch: id } = firing;
  const watch = useQuery({
    queryKey: ["watch", id],
    queryFn: () => call(api.GET("/api/v1/watches/{id}", { params: { path: { id } } })),
  }).data;
  const series = useMemo((): Series[] => {
    const x = (samples ?? []).map(({ time }) => Date.parse(time) / 1000);
    const y = (samples ?? []).map(({ value, fault }) => (typeof value === "number" && !fault ? value : null));
    if (y.every((value) => value === null)) return [];
    const [from, last] = [x[0]!, x.at(-1)!];
    const to = last + Math.max(0.001, (last - from) / 30); // so that the value that fired is drawn as a step
    const bounds = [watch?.above, watch?.below].filter((bound) => bound !== undefined);
    return [
      { name: channel, x: [...x, to], y: [...y, y.at(-1) ?? null] },
      ...bounds.map((bound) => ({ name: `bound ${bound}`, x: [from, to], y: [bound, bound] })),
    ];
  }, [samples, channel, watch]);
  if (!samples?.length) return <p className="quiet">Its samples are no longer kept.</p>;
  if (series.length === 0) return <Values label="Value" rows={samples.toReversed()} />;
  return <Plot title="The minute before" series={series} yLabel={units} time steps />;
}

function Review({ id }: { id: string }): ReactNode {
  const [comment, setComment] = useState("");
  const review = useMutation({
    mutationFn: (accept: boolean) => call(api.POST("/api/v1/firings/{id}/review", { params: { path: { id } }, body: { accept, comment } })),
    onSuccess: () => void refresh("watches"),
  });
  if (!useMay("operator")) return <p className="quiet">An operator must review these findings.</p>;
  return (
    <>
      <div className="decision row">
        <input
          aria-label="Comment on the findings"
          placeholder="Comment (optional)"
          value={comment}
          onChange={(e) => setComment(e.target.value)}
        />
        <button disabled={review.isPending} onClick={() => review.mutate(false)}>
          <X /> Dismiss the findings
        </button>
        <button className="primary" disabled={review.isPending} onClick={() => review.mutate(true)}>
          <Check /> Accept the findings
        </button>
      </div>
      <Failure error={review.error} />
    </>
  );
}

function Diagnosis({ id, of }: { id: string; of: Schemas["WatchDiagnosis"] }): ReactNode {
  return (
    <>
      <Card title="Diagnosis" actions={of.run && <Link href={`/runs/${of.run}`}>How the model went about it</Link>}>
        {of.state === "working" && <Working>A model is looking into it…</Working>}
        {of.state === "skipped" && <Notice tone="plain">There is none, because {sentence(visible(of.why ?? ""))}</Notice>}
        {of.state === "failed" && <Notice tone="bad">It failed: {visible(of.why ?? "")}</Notice>}
        {of.state === "unreviewed" && <Notice tone="warn">These are a model’s words, and no person has reviewed them.</Notice>}
        {of.findings && <Prose text={of.findings} />}
        {of.state === "unreviewed" && <Review id={id} />}
        {of.reviewed && (
          <Notice tone={of.state === "accepted" ? "good" : "plain"}>
            {visible(of.reviewed_by ?? "")} {of.state} the findings at {moment(of.reviewed)}
            {of.comment ? `: ${visible(of.comment)}` : "."}
          </Notice>
        )}
        {!!of.proposals?.length && <small>It proposed what follows. Accepting the findings approves none of that.</small>}
      </Card>
      {of.proposals?.map((run) => (
        <FollowedRun key={run} id={run} />
      ))}
    </>
  );
}

function factsOf({ already, missed, cause, extreme, units = "", repeats, ended, time, kind }: Firing): string[] {
  return [
    already && "It was already so when the watching began.",
    missed && `${missed} earlier times were missed.`,
    cause && sentence(visible(cause)),
    extreme !== undefined && `It reached ${`${brief(extreme)} ${visible(units)}`.trim()}.`,
    repeats && `It came ${repeats + 1} times.`,
    kind !== "due" &&
      (ended ? `It was back after ${duration((Date.parse(ended) - Date.parse(time)) / 1000)}.` : "It has not been seen to end."),
  ].filter((fact) => typeof fact === "string");
}

export function FiringPage({ id }: { id: string }): ReactNode {
  const query = useQuery({
    queryKey: ["watches", "firing", id],
    queryFn: () => call(api.GET("/api/v1/firings/{id}", { params: { path: { id } } })),
    refetchInterval: 5000, // its end, and a review, send no event
  });
  const firing = query.data;
  const about = firing && `${visible(firing.when)} · ${moment(firing.time)}`;
  return (
    <Page title={firing ? `${visible(firing.watch)} fired` : "A firing"} about={about}>
      <Awaiting query={query} what="the firing" />
      {firing && (
        <div className="columns even">
          <Card title={happened(firing)} actions={firing.channel && <Link href={panelAddress([firing.channel])}>See it live</Link>}>
            <p>{factsOf(firing).join(" ")}</p>
            {firing.channel && <MinuteBefore firing={firing} />}
            {!!firing.others?.length && <Values label="Within a second" rows={firing.others} />}
          </Card>
          {firing.diagnosis && (
            <div className="stack">
              <Diagnosis id={id} of={firing.diagnosis} />
            </div>
          )}
        </div>
      )}
    </Page>
  );
}
