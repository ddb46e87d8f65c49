import { useState, type ReactNode } from "react";
import { visible } from "./format";

export function Page({
  title,
  about,
  actions,
  children,
}: {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <div className="page">
      <header className="heading">
        <div>
          <h1>{title}</h1>
          {about && <div className="about">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header className="row spread">
        <h2>{title}</h2>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

/** Table is a table that scrolls, by keyboard too, when it does not fit. */
export function Table({ label, columns, children }: { label: string; columns: string[]; children: ReactNode }): ReactNode {
  return (
    <div className="table" tabIndex={0} role="group" aria-label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((name, i) => (
              <th key={i} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** useFirst holds a long list to its start, and gives the button that shows more of it. */
export function useFirst<T>(items: T[], size: number): [T[], ReactNode] {
  const [shown, setShown] = useState(size);
  const rest = items.length - shown;
  const more = rest > 0 && (
    <button type="button" className="more" onClick={() => setShown(shown * 4)}>
      Show more ({rest.toLocaleString("en")} left)
    </button>
  );
  return [items.slice(0, shown), more];
}

interface Figure {
  label: string;
  value: string;
  units?: string;
  note?: ReactNode;
}

export function Figures({ items }: { items: Figure[] }): ReactNode {
  return (
    <dl className="figures">
      {items.map((item, i) => (
        <div key={i}>
          <dt>{visible(item.label)}</dt>
          <dd>
            <strong>{visible(item.value)}</strong> {visible(item.units ?? "")} {item.note}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Plain is text as it was written, line for line. */
export function Plain({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <pre tabIndex={0} role="group" aria-label={label}>
      {children}
    </pre>
  );
}

/** A Fold draws what it holds only once it is opened. */
export function Fold({ summary, children }: { summary: ReactNode; children: ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(e) => setOpen(e.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}
