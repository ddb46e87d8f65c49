import type { ReactNode } from "react";
import type { Schemas } from "../api/types";
import { between, brief, count, visible } from "../ui/format";
import { Table, useFirst } from "../ui/Layout";
import { Notice } from "../ui/Notice";

type Prediction = Schemas["PlanPrediction"];

/** More predicted readings than this start folded. */
const mostUnfolded = 6;

function Readings({ all }: { all: NonNullable<Prediction["readings"]> }): ReactNode {
  const [readings, more] = useFirst(all, 24);
  return (
    <details open={all.length <= mostUnfolded}>
      <summary>{count(all.length, "predicted reading")}</summary>
      <Table label="Prediction" columns={["Action", "Channel", "Last read", "On the way"]}>
        {readings.map(({ action, channel, range, last, units = "" }, i) => (
          <tr key={i}>
            <td>{action}</td>
            <td className="name">{visible(channel)}</td>
            <td className="tight">{visible(`${brief(last)} ${units}`)}</td>
            <td className="tight">{range && range.min !== range.max && visible(`${between(range.min, range.max, 5)} ${units}`)}</td>
          </tr>
        ))}
      </Table>
      {more}
    </details>
  );
}

/** Rehearsal says what happened on the twin: first what went wrong, then the outcome, and then each reading. */
export function Rehearsal({ prediction }: { prediction: Prediction }): ReactNode {
  const readings = prediction.readings ?? [];
  const [notes, more] = useFirst(prediction.notes ?? [], 6);
  return (
    <>
      {prediction.warnings?.map((text, i) => (
        <Notice key={i} tone="bad">
          <strong>The rehearsal warns:</strong> {visible(text)}
        </Notice>
      ))}
      {prediction.failure && (
        <Notice tone="warn">
          <strong>The rehearsal did not finish:</strong> {visible(prediction.failure)}
        </Notice>
      )}
      {(notes.length > 0 || readings.length > 0 || !prediction.failure) && (
        <div className="prediction" role="group" aria-label="Rehearsal">
          <strong>Prediction from a rehearsal on {prediction.twin}, not a measurement</strong>
          {notes.map((text, i) => (
            <p key={i}>{visible(text)}</p>
          ))}
          {more}
          {readings.length > 0 && <Readings all={readings} />}
        </div>
      )}
    </>
  );
}
