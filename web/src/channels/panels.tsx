import { createContext, useCallback, useContext, useEffect, useMemo, useState, type ReactNode } from "react";
import { Part } from "../ui/Notice";
import { useWatch, type Watched } from "./watch";

/** A panel's channels are followed for this long after it has left the screen. */
const keptFor = 3_600_000;

interface Panel {
  channels: string[];
  seconds: number;
  /** Whether it is on the screen. */
  shown: boolean;
}

type Setter<T> = (id: string, value?: T) => void;

const SetPanel = createContext<Setter<Panel>>(() => {});
const AllWatched = createContext<ReadonlyMap<string, Watched>>(new Map());
const nothing: Watched = { readings: new Map(), traces: new Map() };

function useMap<T>(): [ReadonlyMap<string, T>, Setter<T>] {
  const [map, setMap] = useState<ReadonlyMap<string, T>>(new Map());
  const set = useCallback((id: string, value?: T) => {
    setMap((before) => {
      const next = new Map(before);
      if (value) next.set(id, value);
      else next.delete(id);
      return next;
    });
  }, []);
  return [map, set];
}

function Follower({ id, panel, publish }: { id: string; panel: Panel; publish: Setter<Watched> }): ReactNode {
  const { readings, traces } = useWatch(panel.channels, panel.seconds);
  const setPanel = useContext(SetPanel);
  useEffect(() => {
    publish(id, { readings, traces });
    return () => publish(id);
  }, [id, readings, traces, publish]);
  useEffect(() => {
    if (panel.shown) return;
    const timer = setTimeout(() => setPanel(id), keptFor);
    return () => clearTimeout(timer);
  }, [id, panel.shown, setPanel]);
  return null;
}

/** Panels follows the live panels' channels from outside the pages, so that their traces go on while another page is open. */
export function Panels({ children }: { children: ReactNode }): ReactNode {
  const [panels, setPanel] = useMap<Panel>();
  const [watched, publish] = useMap<Watched>();
  const followers = useMemo(
    () => [...panels].map(([id, panel]) => <Follower key={id} id={id} panel={panel} publish={publish} />),
    [panels, publish],
  );
  return (
    <SetPanel value={setPanel}>
      <Part what="the live values">{followers}</Part>
      <AllWatched value={watched}>{children}</AllWatched>
    </SetPanel>
  );
}

/** useKeptWatch is useWatch for a panel that a person may leave and come back to. */
export function useKeptWatch(id: string, channels: string[], seconds: number): Watched {
  const setPanel = useContext(SetPanel);
  const names = JSON.stringify(channels);
  useEffect(() => {
    const panel = { channels: JSON.parse(names) as string[], seconds };
    setPanel(id, { ...panel, shown: true });
    return () => setPanel(id, { ...panel, shown: false });
  }, [id, names, seconds, setPanel]);
  return useContext(AllWatched).get(id) ?? nothing;
}
