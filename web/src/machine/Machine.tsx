import { useQuery } from "@tanstack/react-query";
import { CircleGauge, Maximize, Minimize } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { panelAddress } from "../channels/LivePanel";
import { Alarm, Value } from "../channels/Value";
import { useWatch } from "../channels/watch";
import { visible } from "../ui/format";
import { useParameter } from "../ui/hooks";
import { Page } from "../ui/Layout";
import { Awaiting, Empty, Notice } from "../ui/Notice";
import { WatchButton } from "../watches/WatchButton";
import { Alarms, Changed, Fired, Running } from "./Lists";
import { Profile } from "./Profile";

function Tiles({ tiles }: { tiles: Schemas["Tile"][] }): ReactNode {
  const { readings } = useWatch(tiles.map(({ channel }) => channel));
  return (
    <div className="tiles vitals">
      {tiles.map(({ channel, description }) => (
        <div key={channel} className="tile" role="group" aria-label={channel}>
          <div className="row spread">
            <Link className="title" href={panelAddress([channel])} title={description}>
              {visible(description || channel)}
            </Link>
            <WatchButton channel={channel} />
          </div>
          <div className="row">
            <Value reading={readings.get(channel)} /> <Alarm reading={readings.get(channel)} />
          </div>
          {description && <small className="name">{visible(channel)}</small>}
        </div>
      ))}
    </div>
  );
}

/** Machine is how things stand, for a desk or a wall. It only reads, and keeps itself up to date. */
export function Machine(): ReactNode {
  const [wall, setWall] = useParameter("wall");
  const layout = useQuery({ queryKey: ["layout"], queryFn: () => call(api.GET("/api/v1/layout")), refetchInterval: 60_000 });
  const [tiles, profiles] = [layout.data?.tiles ?? [], layout.data?.profiles ?? []];
  const toggle = (
    <button onClick={() => setWall(wall ? "" : "yes")}>
      {wall ? <Minimize /> : <Maximize />} {wall ? "Show the menu" : "Wall screen"}
    </button>
  );
  return (
    <div className={wall ? "overview wall" : "overview"}>
      <Page title="Machine" actions={toggle}>
        <Awaiting query={layout} what="the machine" />
        {layout.data?.warnings?.map((text) => (
          <Notice key={text} tone="warn">
            {visible(text)}
          </Notice>
        ))}
        {layout.data?.guessed && tiles.length + profiles.length === 0 && (
          <Empty icon={CircleGauge} title="No channel is chosen for this page">
            An admin lists them under <code>[console]</code> in tandem.toml, or gives the workspace a catalog.
          </Empty>
        )}
        {tiles.length > 0 && <Tiles tiles={tiles} />}
        {profiles.length > 0 && (
          <div className="profiles">
            {profiles.map((profile) => (
              <Profile key={profile.title} profile={profile} />
            ))}
          </div>
        )}
        {layout.data && (
          <div className="lists">
            <Alarms among={layout.data.alarms ?? []} />
            <Changed />
            <Fired />
            <Running />
          </div>
        )}
        {layout.data?.guessed && tiles.length > 0 && !wall && (
          <small>
            These channels were chosen from the catalog. <code>[console]</code> in tandem.toml sets your own.
          </small>
        )}
      </Page>
    </div>
  );
}
