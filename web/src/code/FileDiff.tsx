import { Fragment, useMemo, type ReactNode } from "react";
import { count, visible } from "../ui/format";
import { Plain, useFirst } from "../ui/Layout";
import { linesOf, newSince, type Remark } from "./diff";

interface Props {
  file: string;
  diff: string[];
  /** The file's diff as it was last sent back, if this is a revision. */
  earlier?: string[];
  /** By the line's place in the diff. */
  remarks: Record<number, Remark>;
  /** Without it, no line takes a comment. */
  onRemark?: (place: number, remark: Remark) => void;
}

/** TakenOut shows the changes to a file that were sent back and are gone from the revision, which its own diff cannot show. */
export function TakenOut({ file, earlier, diff }: { file: string; earlier: string[]; diff?: string[] }): ReactNode {
  const gone = useMemo(() => [...newSince(linesOf(earlier), linesOf(diff ?? []))].map((place) => earlier[place]), [earlier, diff]);
  if (diff && gone.length === 0) return null;
  return (
    <details className="fold" open={!!diff && gone.length <= 20}>
      <summary>
        {diff ? `No longer in the change: ${count(gone.length, "line")} of` : "No longer in the change:"} {visible(file)}
      </summary>
      <Plain label={`Taken out of ${file}`}>{visible(gone.join("\n"))}</Plain>
    </details>
  );
}

/** FileDiff is one file's changes. A line's number opens a comment on it. */
export function FileDiff({ file, diff, earlier, remarks, onRemark }: Props): ReactNode {
  const lines = useMemo(() => linesOf(diff), [diff]);
  const fresh = useMemo(() => earlier && newSince(lines, linesOf(earlier)), [lines, earlier]);
  const [shown, more] = useFirst(lines, 2000);
  return (
    <figure className="block">
      <figcaption>{visible(file)}</figcaption>
      <div className="review" role="group" aria-label={`Changes to ${file}`}>
        {shown.map((line, place) => {
          const [remark, where] = [remarks[place], `${line.kind === "removed" ? "removed line" : "line"} ${line.number} of ${file}`];
          return (
            <Fragment key={place}>
              <div className={`line ${line.kind}`}>
                {onRemark && line.number !== undefined ? (
                  <button aria-label={`Comment on ${where}`} onClick={() => onRemark(place, remark ?? { file, line, text: "" })}>
                    {line.number}
                  </button>
                ) : (
                  <span>{line.number}</span>
                )}
                <code>{visible(line.text)}</code>
                {fresh?.has(place) && <small>revised</small>}
              </div>
              {remark && onRemark && (
                <textarea
                  aria-label={`Your comment on ${where}`}
                  autoFocus={remark.text === ""}
                  value={remark.text}
                  onChange={(e) => onRemark(place, { ...remark, text: e.target.value })}
                />
              )}
            </Fragment>
          );
        })}
      </div>
      {more}
      {earlier && <TakenOut file={file} earlier={earlier} diff={diff} />}
    </figure>
  );
}
