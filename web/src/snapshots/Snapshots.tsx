import { useMutation, useQuery } from "@tanstack/react-query";
import { Camera, RefreshCw } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { refresh } from "../api/cache";
import { api, call, Problem } from "../api/client";
import { useMay } from "../api/queries";
import type { Run, Schemas } from "../api/types";
import { ChannelInput } from "../procedures/ChannelInput";
import { Form, Input, Select } from "../ui/Fields";
import { count, moment, visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Card, useFirst } from "../ui/Layout";
import { Awaiting, Failure, Notice } from "../ui/Notice";
import { some } from "../ui/some";
import { Choice } from "./Choice";
import { Recent } from "./Recent";

type Shelved = Schemas["RestoreShelved"];

const addressOf = (file: string): string => `/snapshots?${new URLSearchParams({ file })}`;
const nameOf = (file: string): string => visible(file.replace(/^snapshots\//, ""));

function Save(): ReactNode {
  const [typed, setTyped] = useState({ name: "", comment: "", channels: "" });
  const [, navigate] = useLocation();
  const save = useMutation({
    mutationFn: () => {
      const channels = typed.channels.split(/[,\s]+/).filter(Boolean);
      return call(
        api.POST("/api/v1/snapshots", { body: { name: typed.name.trim().replace(/\s+/g, "-"), comment: typed.comment, channels } }),
      );
    },
    onSuccess: (saved) => {
      setTyped({ ...typed, name: "", comment: "" });
      void refresh("snapshots");
      navigate(addressOf(saved.file));
    },
  });
  return (
    <Card title="Save a snapshot">
      <Form className="fields" onSubmit={() => save.mutate()}>
        <Input label="Name" required placeholder="good-orbit" value={typed.name} onChange={(name) => setTyped({ ...typed, name })} />
        <Input label="Comment" className="grow" value={typed.comment} onChange={(comment) => setTyped({ ...typed, comment })} />
        <ChannelInput
          label="Channels"
          placeholder="Every setting"
          several
          written
          value={typed.channels}
          onChange={(channels) => setTyped({ ...typed, channels })}
        />
        <button disabled={save.isPending}>
          <Camera /> Save
        </button>
      </Form>
      <Failure error={save.error} />
      {save.data && (
        <Notice tone={save.data.missing?.length || save.data.warnings?.length ? "warn" : "good"}>
          Saved {save.data.channels - (save.data.missing?.length ?? 0)} of {count(save.data.channels, "channel")} in{" "}
          {nameOf(save.data.file)}. {visible(save.data.warnings?.join(" ") ?? "")}
        </Notice>
      )}
    </Card>
  );
}

function Comparison({ file, all }: { file: string; all: Shelved[] }): ReactNode {
  const [other, setOther] = useParameter("with");
  const compared = useQuery({
    queryKey: ["comparison", file, other],
    queryFn: ({ signal }) => call(api.GET("/api/v1/snapshots/compare", { params: { query: { file, with: other } }, signal })),
    gcTime: 0,
  });
  const about = all.find((one) => one.file === file);
  const found = compared.isError ? undefined : compared.data;
  const differences = (found?.differences ?? []).map(({ channel, saved, now, units, obstacle, error }) => ({
    channel,
    then: saved,
    now,
    units,
    restorable: !obstacle && saved !== null,
    note: visible(error?.message ?? (obstacle ? `It is not restored, because ${obstacle}.` : "")),
  }));
  const unknown = found?.differences?.filter(({ error, saved }) => error || saved === null).length ?? 0;
  const others = all.filter((one) => one.file !== file).map((one) => [one.file, nameOf(one.file)] as const);
  const digest = compared.data?.digest;
  const [firstDigest, setFirstDigest] = useState(digest);
  if (digest && !firstDigest) setFirstDigest(digest);
  useEffect(() => void refresh("snapshots"), [digest]); // its time and its comment may be new too
  const restore = async (channels: string[]): Promise<Run> => {
    try {
      return await call(api.POST("/api/v1/snapshots/restore", { body: { file, channels, digest } }));
    } catch (error) {
      if (error instanceof Problem && error.code === "snapshot.replaced") void compared.refetch();
      throw error;
    }
  };
  const actions = (
    <>
      <Select className="inline" label="Compare with" options={[["", "The machine now"], ...others]} value={other} onChange={setOther} />
      <button disabled={compared.isFetching} onClick={() => void compared.refetch()}>
        <RefreshCw /> Again
      </button>
    </>
  );
  return (
    <Card title={nameOf(file)} actions={actions}>
      {about?.comment && <p>{visible(about.comment)}</p>}
      {!!about?.missing?.length && <Notice tone="warn">It has no value of {visible(some(about.missing))}.</Notice>}
      {digest && digest !== firstDigest && (
        <Notice key={digest} tone="bad">
          <strong>This snapshot’s file has changed since you opened it.</strong> Nothing was proposed. Below is what it holds now: tick
          again what you want restored.
        </Notice>
      )}
      <Awaiting query={compared} what="the comparison" />
      {found && (
        <p>
          Different: {differences.length - unknown} of {count(found.channels, "channel")}, at {moment(compared.dataUpdatedAt)}.{" "}
          {unknown > 0 && `${unknown} cannot be compared.`}
        </p>
      )}
      <Choice
        key={`${other} ${digest}`}
        differences={differences}
        headings={other ? [nameOf(file), nameOf(other)] : ["Saved", "Now"]}
        propose={other ? undefined : restore}
      />
    </Card>
  );
}

export function Snapshots(): ReactNode {
  const [file] = useParameter("file");
  const may = useMay("agent");
  const snapshots = useQuery({ queryKey: ["snapshots"], queryFn: () => call(api.GET("/api/v1/snapshots")) });
  const [shown, more] = useFirst(snapshots.data ?? [], 50);
  return (
    <div className="split">
      <nav className="index" aria-label="Snapshots">
        <div className="lead">
          <h1>Snapshots and changes</h1>
        </div>
        <Link href="/snapshots" className="entry" aria-current={file ? undefined : "page"}>
          <span className="title">What changed</span>
          <small>Every setting, against an earlier time</small>
        </Link>
        <Awaiting query={snapshots} what="the snapshots" />
        {shown.map((one) => (
          <Link key={one.file} href={addressOf(one.file)} className="entry" aria-current={one.file === file ? "page" : undefined}>
            <span className="title">{nameOf(one.file)}</span>
            <small>
              {[moment(one.time), one.author && visible(one.author), count(one.channels, "channel")].filter(Boolean).join(" · ")}
            </small>
          </Link>
        ))}
        {more}
      </nav>
      <div className="detail stack">
        {may && <Save />}
        {file ? <Comparison key={file} file={file} all={snapshots.data ?? []} /> : <Recent />}
      </div>
    </div>
  );
}
