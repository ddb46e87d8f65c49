import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Radio, SearchX } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { useSearchParams } from "wouter";
import { api, call } from "../api/client";
import { serverNow, useConnection } from "../api/connection";
import { readDraft, saveDraft } from "../ui/draft";
import { Input, Select, Tick } from "../ui/Fields";
import { visible } from "../ui/format";
import { useSettled } from "../ui/hooks";
import { Card, Page, Table } from "../ui/Layout";
import { Awaiting, Empty, Notice } from "../ui/Notice";
import { LivePanel, Trends } from "./LivePanel";
import { Alarm, Value } from "./Value";
import { plottable, useWatch } from "./watch";

const mostHits = 50;
const mostWatched = 20; // as many as the archiver is asked for at a time
const spans = [
  ["", "Live"],
  ["1", "The last hour"],
  ["8", "The last 8 hours"],
  ["24", "The last day"],
  ["168", "The last week"],
] as const;

function History({ channels, hours }: { channels: string[]; hours: number }): ReactNode {
  const archiver = useConnection((c) => c.overview?.archiver);
  const history = useQuery({
    queryKey: ["history", channels, hours],
    queryFn: ({ signal }) => {
      const [from, to] = [new Date(serverNow() - hours * 3_600_000).toISOString(), new Date(serverNow()).toISOString()];
      return call(api.POST("/api/v1/channels/history", { body: { channels, from, to, bin_seconds: hours > 8 ? hours : 0 }, signal }));
    },
    enabled: archiver,
    refetchInterval: 60_000,
  });
  if (!archiver)
    return (
      <Notice tone="plain">
        History needs an archiver. Set <code>archiver.url</code> in tandem.toml, or choose Live.
      </Notice>
    );
  if (!history.data) return <Awaiting query={history} what="the history" />;
  const traces = history.data.map(({ channel, units, samples, from, to }) => {
    // The first sample may be far older than the span, and the last one holds to its end.
    const x = samples?.map(({ time }) => Math.max(Date.parse(time), Date.parse(from)) / 1000) ?? [];
    const y = samples?.map(plottable) ?? [];
    const end = Math.max(Date.parse(to) / 1000, (x.at(-1) ?? 0) + 0.001);
    return { name: channel, units, x: [...x, end], y: [...y, y.at(-1) ?? null] };
  });
  const refused = history.data.filter(({ error }) => error);
  const silent = traces.filter(({ y }, i) => !history.data[i]?.error && y.every((value) => value === null)).map(({ name }) => name);
  return (
    <>
      <Trends title="History" traces={traces} />
      {refused.map(({ channel, error }) => (
        <Notice key={channel} tone="plain">
          {channel} has no history: {error?.message}
        </Notice>
      ))}
      {silent.length > 0 && (
        <Notice tone="plain">The archiver has no numbers for {silent.join(", ")} in this time. Try a longer one.</Notice>
      )}
      {history.data[0]?.bin_seconds && <small>Means of {history.data[0].bin_seconds} s.</small>}
    </>
  );
}

function Hits({ text, watched, toggle }: { text: string; watched: string[]; toggle: (channel: string) => void }): ReactNode {
  const found = useQuery({
    queryKey: ["catalog", text],
    queryFn: ({ signal }) => call(api.GET("/api/v1/catalog", { params: { query: { q: text, limit: mostHits } }, signal })),
    placeholderData: keepPreviousData,
  });
  const hits = found.data?.hits ?? [];
  const { readings } = useWatch(hits.map((hit) => hit.channel));
  const full = watched.length >= mostWatched;
  const unlisted = /^[^\s*?[]+$/.test(text) && /[:/_]/.test(text) && !watched.includes(text) && !hits.some((hit) => hit.channel === text);
  return (
    <>
      <Awaiting query={found} what="the catalog" />
      {found.data?.warning && <Notice tone="warn">{visible(found.data.warning)}</Notice>}
      {full && <Notice tone="plain">The panel holds {mostWatched} channels. Remove one to add another.</Notice>}
      {unlisted && !full && !found.isFetching && (
        <button className="more" onClick={() => toggle(text)}>
          Watch {text}, which the catalog does not list
        </button>
      )}
      {found.isSuccess && hits.length === 0 && (
        <Empty icon={SearchX} title="Nothing was found">
          Try other words, or type a channel’s full name.
        </Empty>
      )}
      {hits.length > 0 && (
        <Table label="Channels found" columns={["Watch", "Value", "Description"]}>
          {hits.map(({ channel, description }) => (
            <tr key={channel}>
              <td className="name">
                <Tick
                  label={channel}
                  checked={watched.includes(channel)}
                  disabled={full && !watched.includes(channel)}
                  onChange={() => toggle(channel)}
                />
              </td>
              <td className="reading">
                <Value reading={readings.get(channel)} /> <Alarm reading={readings.get(channel)} />
              </td>
              <td className="wide quiet">{visible(description)}</td>
            </tr>
          ))}
        </Table>
      )}
      {hits.length === mostHits && <small>These are the best {mostHits}. Add a word to narrow them.</small>}
    </>
  );
}

/** usePanel keeps the page's state in its address, and takes up the last state when the address has none. */
function usePanel(): [URLSearchParams, (change: (next: URLSearchParams) => void) => void] {
  const [given, setGiven] = useSearchParams();
  const state = given.toString() || readDraft("channels", "");
  useEffect(() => {
    saveDraft("channels", state);
    if (state !== given.toString()) setGiven(state, { replace: true });
  }, [state, given, setGiven]);
  const update = (change: (next: URLSearchParams) => void): void => {
    const next = new URLSearchParams(state);
    change(next);
    saveDraft("channels", next.toString());
    setGiven(next, { replace: true });
  };
  return [new URLSearchParams(state), update];
}

export function Channels(): ReactNode {
  const [parameters, update] = usePanel();
  const set = (name: string, value: string): void => update((next) => (value ? next.set(name, value) : next.delete(name)));
  const [typed, hours] = [parameters.get("q") ?? "", parameters.get("hours") ?? ""];
  const text = useSettled(typed.trim());
  const watched = [...new Set(parameters.getAll("watch"))].slice(0, mostWatched);
  const toggle = (channel: string): void =>
    update((next) => (watched.includes(channel) ? next.delete("watch", channel) : next.append("watch", channel)));
  return (
    <Page title="Channels" about="This page only reads. Its address holds the panel, so a bookmark opens it again.">
      <div className="columns even">
        <div className="stack">
          <Input
            label="Search by words, name or pattern"
            type="search"
            placeholder="beam current"
            autoFocus
            value={typed}
            onChange={(words) => set("q", words)}
          />
          {text ? (
            <Hits text={text} watched={watched} toggle={toggle} />
          ) : (
            <Empty icon={Radio} title="Find a channel">
              Type what it measures, then tick it to watch and plot it.
            </Empty>
          )}
        </div>
        {watched.length > 0 && (
          <Card
            title="Panel"
            actions={<Select className="inline" label="Plot" options={spans} value={hours} onChange={(span) => set("hours", span)} />}
          >
            <LivePanel id="channels" channels={watched} seconds={600} plotted={!(Number(hours) > 0)} remove={toggle} />
            {Number(hours) > 0 && <History channels={watched} hours={Number(hours)} />}
          </Card>
        )}
      </div>
    </Page>
  );
}
