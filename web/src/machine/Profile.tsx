import { useMemo, type ReactNode } from "react";
import type { Reading, Schemas } from "../api/types";
import { plottable } from "../channels/watch";
import { Plot } from "../plot";
import type { Series } from "../plot/align";
import { number, visible } from "../ui/format";
import { Card } from "../ui/Layout";
import { Failure } from "../ui/Notice";
import { some } from "../ui/some";
import { useReadings } from "./readings";

/** seriesOf has a series for each unit. A reading that is lost or INVALID leaves a gap. */
function seriesOf({ title, positions }: Schemas["Profile"], readings: Reading[]): Series[] {
  const x = readings.map((_, i) => positions?.[i] ?? i + 1);
  const units = [...new Set(readings.filter((reading) => plottable(reading) !== null).map((reading) => reading.units))];
  if (units.length <= 1) return [{ name: title, x, y: readings.map(plottable) }];
  return units.map((name) => ({ name, x, y: readings.map((reading) => (reading.units === name ? plottable(reading) : null)) }));
}

/** gistOf gives the rms and the largest, where all share their units. */
function gistOf(usable: Reading[]): string {
  if (new Set(usable.map(({ units }) => units)).size !== 1) return "";
  const size = (reading: Reading): number => Math.abs(reading.value as number);
  const rms = Math.sqrt(usable.reduce((sum, reading) => sum + size(reading) ** 2, 0) / usable.length);
  const { value, units, channel } = usable.reduce((a, b) => (size(b) > size(a) ? b : a));
  return `rms ${number(rms, 3)} ${units} · largest ${number(value as number, 3)} at ${channel}`;
}

/** Profile plots many channels along the machine, such as an orbit. They are read together, so the curve is of one moment. */
export function Profile({ profile }: { profile: Schemas["Profile"] }): ReactNode {
  const { readings, silence, error } = useReadings(profile.channels ?? []);
  const series = useMemo(() => seriesOf(profile, readings), [profile, readings]);
  const usable = readings.filter((reading) => plottable(reading) !== null);
  const missing = readings.filter((reading) => plottable(reading) === null).map(({ channel }) => channel);
  return (
    <Card title={visible(profile.title)} actions={<small>{silence ?? visible(gistOf(usable))}</small>}>
      <Plot
        title={profile.title}
        series={series}
        xLabel={profile.positions ? "position" : "monitor, in order"}
        yLabel={series.length === 1 ? usable[0]?.units : undefined}
        height={14}
      />
      {missing.length > 0 && <small>No usable value from {visible(some(missing))}.</small>}
      <Failure error={error} />
    </Card>
  );
}
