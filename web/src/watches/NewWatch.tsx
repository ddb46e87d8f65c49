import { useMutation } from "@tanstack/react-query";
import { BellPlus } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { Value } from "../channels/Value";
import { useWatch } from "../channels/watch";
import { ChannelInput } from "../procedures/ChannelInput";
import { useUses } from "../shell/Navigation";
import { Form, Input, Select } from "../ui/Fields";
import { parseNumber, parseWhole, visible } from "../ui/format";
import { useSettled } from "../ui/hooks";
import { Card } from "../ui/Layout";
import { Failure, Notice } from "../ui/Notice";
import { conditionOf, nameFor } from "./words";

const conditions = [
  ["below", "It is below"],
  ["above", "It is above"],
  ["equals", "It equals"],
  ["every", "On a schedule"],
] as const;

const blank = { name: "", channel: "", when: "below", value: "", lasting: "", every: "1h", ask: "", firings: "10", expires: "24h" };

/** Now is the channel's value, beside the bound that is being typed. */
function Now({ channel }: { channel: string }): ReactNode {
  const name = useSettled(channel.trim());
  const reading = useWatch(/^[^\s*?[]+$/.test(name) ? [name] : []).readings.get(name);
  if (!reading || reading.error) return null;
  return (
    <p>
      It is now <Value reading={reading} />
    </p>
  );
}

export function NewWatch({ channel }: { channel: string }): ReactNode {
  const [typed, setTyped] = useState({ ...blank, channel });
  const models = useUses().data?.models;
  const field = (key: keyof typeof blank): { value: string; onChange: (text: string) => void } => ({
    value: typed[key],
    onChange: (text) => setTyped({ ...typed, [key]: text }),
  });
  const [scheduled, asking] = [typed.when === "every", typed.ask.trim() !== ""];
  const [number, firings] = [parseNumber(typed.value), parseWhole(typed.firings)];
  const bound = typed.when === "equals" && number instanceof Error ? typed.value.trim() : number;
  const unreadable = (!scheduled && bound instanceof Error) || (asking && firings instanceof Error);
  const add = useMutation({
    mutationFn: () => {
      const when = scheduled
        ? { every: typed.every }
        : { channel: typed.channel.trim(), [typed.when]: bound, for: typed.lasting.trim() || undefined };
      const diagnosis = asking && { ask: typed.ask, firings: firings as number, expires: typed.expires };
      const body: Schemas["WatchRequest"] = { name: typed.name.trim() || nameFor(typed), ...when, ...diagnosis };
      return call(api.POST("/api/v1/watches", { body }));
    },
    onSuccess: () => {
      setTyped(blank);
      void refresh("watches");
      void refresh("status");
    },
  });
  return (
    <Card title="New watch">
      <Form className="stack" onSubmit={() => unreadable || add.mutate()}>
        <div className="fields">
          {!scheduled && <ChannelInput label="Channel" required {...field("channel")} />}
          <Select label="Tell me when" options={conditions} {...field("when")} />
          {scheduled ? (
            <Input label="Every" className="short" required {...field("every")} />
          ) : (
            <>
              <Input
                label="Value"
                className="short"
                required
                error={typed.value && bound instanceof Error ? bound.message : undefined}
                {...field("value")}
              />
              <Input label="For at least" className="short" placeholder="0s" {...field("lasting")} />
            </>
          )}
          <Input label="Name" className="grow" placeholder={typed.channel || scheduled ? nameFor(typed) : "optional"} {...field("name")} />
        </div>
        {!scheduled && <Now channel={typed.channel} />}
        {models && (
          <div className="fields">
            <Input label="A question for a model at each firing" className="grow" placeholder="optional" {...field("ask")} />
            {asking && (
              <>
                <Input
                  label="Most firings"
                  className="short"
                  error={firings instanceof Error ? firings.message : undefined}
                  {...field("firings")}
                />
                <Input label="Expires after" className="short" required {...field("expires")} />
              </>
            )}
          </div>
        )}
        <div className="row">
          <button className="primary" disabled={add.isPending}>
            <BellPlus /> Add the watch
          </button>
          <small>A watch never writes, and is no interlock.</small>
        </div>
      </Form>
      <Failure error={add.error} />
      {add.data && (
        <Notice tone={add.data.warning ? "warn" : "good"}>
          Added {visible(add.data.name)}: {conditionOf(add.data)}. {visible(add.data.warning ?? "")}{" "}
          {add.data.pending_approval && <Link href={`/approvals/${add.data.pending_approval}`}>Its diagnoses need an approval.</Link>}
        </Notice>
      )}
    </Card>
  );
}
