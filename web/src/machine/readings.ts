import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useMemo } from "react";
import { api, call } from "../api/client";
import { serverAhead, steadyNow } from "../api/clock";
import { useConnection } from "../api/connection";
import type { Reading } from "../api/types";
import { oldAfter } from "../channels/watch";
import { duration } from "../ui/format";
import { useNow } from "../ui/hooks";

/** useRead reads channels together, a second after each answer. heard is when that came, on the steady clock. */
function useRead(channels: string[], enabled: boolean): UseQueryResult<{ readings: Reading[]; heard: number }> {
  return useQuery({
    queryKey: ["profile", channels],
    queryFn: async ({ signal }) => ({
      readings: await call(api.POST("/api/v1/channels/read", { body: { channels }, signal })),
      heard: steadyNow(),
    }),
    refetchInterval: 1000,
    retry: false,
    gcTime: 0,
    enabled,
  });
}

interface Readings {
  /** One for each channel. There are none once they are too old to pass for live. */
  readings: Reading[];
  /** Why there are none. */
  silence?: string;
  error: Error | null;
}

/** useReadings keeps reading many channels. A read waits long for one that is lost, so the others then get a read of their own. */
export function useReadings(channels: string[]): Readings {
  const live = useConnection((c) => c.state === "live");
  const now = useNow() - serverAhead();
  const all = useRead(channels, live);
  const answering = all.data?.readings.filter(({ error }) => !error).map(({ channel }) => channel) ?? [];
  const apart = answering.length > 0 && answering.length < channels.length;
  const rest = useRead(apart ? answering : [], live && apart);
  const [whole, part] = [all.data, apart ? rest.data : undefined];
  const age = now - ((part ?? whole)?.heard ?? now);
  const fresh = live && age <= oldAfter;
  const readings = useMemo(() => {
    const newer = new Map(part?.readings.map((reading) => [reading.channel, reading]));
    return (fresh && whole?.readings.map((reading) => newer.get(reading.channel) ?? reading)) || [];
  }, [fresh, whole, part]);
  const why = live && whole ? `no answer for ${duration(Math.round(age / 1000))}` : "no reading";
  return { readings, silence: readings.length === 0 ? why : undefined, error: live ? all.error : null };
}
