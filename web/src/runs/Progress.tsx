import { useDeferredValue, useMemo, useState, type ReactNode } from "react";
import { isOpen, type Event, type Run, type Schemas } from "../api/types";
import { Plot } from "../plot";
import { Select } from "../ui/Fields";
import { duration, visible } from "../ui/format";
import { useFirst } from "../ui/Layout";
import { Notice, Working } from "../ui/Notice";
import { Constraints } from "./Constraints";
import { chartOf, hasLines, isPlotted, readingsOf } from "./scan";

const mostTraces = 6;

function ScanPlot({ events, action }: { events: Event[]; action: number }): ReactNode {
  const [only, setOnly] = useState("");
  const reports = useMemo(() => reportsOf(events).filter((report) => report.action === action && isPlotted(report)), [events, action]);
  const readings = useMemo(() => readingsOf(reports), [reports]);
  const lines = hasLines(reports); // they take the colours, so one reading is shown at a time
  const shown = useMemo(
    () => (only ? readings.filter(({ name }) => name === only) : readings.slice(0, lines ? 1 : mostTraces)),
    [readings, only, lines],
  );
  const { legend, ...chart } = useMemo(() => chartOf(reports, shown), [reports, shown]);
  if (readings.length === 0) return null;
  const several = ["", readings.length > mostTraces ? `The first ${mostTraces} of ${readings.length}` : "All"] as const;
  return (
    <figure className="block">
      <figcaption className="row spread">
        Action {action}
        {readings.length > 1 && (
          <Select
            className="inline"
            label="Readings"
            options={[...(lines ? [] : [several]), ...readings.map(({ name }) => name)]}
            value={lines ? shown[0]?.name : only}
            onChange={setOnly}
          />
        )}
      </figcaption>
      <Plot title={`Scan of action ${action}`} {...chart} height={20} yLabel={shown.length === 1 ? shown[0]?.name : undefined} />
      {legend && <small>{visible(legend)}</small>}
    </figure>
  );
}

function reportsOf(events: Event[]): Schemas["PlanProgress"][] {
  return events.flatMap((event) => (event.type === "plan.progress" ? [event.data] : []));
}

/** Progress shows how far a plan is, and plots every point that it has taken. events are the run's own. */
export function Progress({ run, events: newest }: { run: Run; events: Event[] }): ReactNode {
  const events = useDeferredValue(newest); // a click on the stop comes before the next points
  const reports = reportsOf(events);
  const [scans, more] = useFirst([...new Set(reports.filter(isPlotted).map((report) => report.action))].reverse(), 4);
  const now = isOpen(run.state) ? reports.at(-1) : undefined;
  const pause = events.findLast((event) => event.type === "plan.paused");
  const stage = events.findLast((event) => event.type === "job.progress" || event.type === "code.progress");
  return (
    <>
      {run.state === "running" && !now && <Working>{visible(stage?.data.text ?? "Working…")}</Working>}
      {now && (
        <div className="progress">
          <div className="row spread">
            <span>
              {now.action}. {visible(now.text)}
            </span>
            <span className="quiet">
              {now.total > 0 ? `${now.done} of ${now.total}` : now.done}
              {run.state === "running" && now.total > 0 && now.seconds_left > 0 && ` · ${duration(now.seconds_left)} left`}
            </span>
          </div>
          <progress aria-label={`Action ${now.action}`} max={Math.max(1, now.total)} value={now.total > 0 ? now.done : undefined} />
        </div>
      )}
      {run.state === "paused" && pause && <Notice tone="warn">{visible(pause.data.text)}</Notice>}
      {scans.map((action) => (
        <ScanPlot key={action} events={events} action={action} />
      ))}
      {more}
      {isOpen(run.state) && <Constraints id={run.id} events={events} />}
    </>
  );
}
