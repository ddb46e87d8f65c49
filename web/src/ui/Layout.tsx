import { useId, useState, type ComponentProps, type ReactNode } from "react";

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

type InputProps = Omit<ComponentProps<"input">, "onChange"> & { label: string; error?: string; onChange: (value: string) => void };

export function Input({ label, error, onChange, className = "", ...rest }: InputProps): ReactNode {
  const id = useId();
  return (
    <div className={`field ${className}`}>
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        autoComplete="off"
        aria-invalid={!!error}
        aria-describedby={error && `${id}-error`}
        onChange={(e) => onChange(e.target.value)}
        {...rest}
      />
      {error && (
        <small id={`${id}-error`} role="alert">
          {error}
        </small>
      )}
    </div>
  );
}

type SelectProps = Omit<ComponentProps<"select">, "onChange"> & {
  label: string;
  /** Each is a value, or a value and its label. */
  options: readonly (string | readonly [string, string])[];
  onChange: (value: string) => void;
};

export function Select({ label, options, onChange, className = "", ...rest }: SelectProps): ReactNode {
  const id = useId();
  return (
    <div className={`field ${className}`}>
      <label htmlFor={id}>{label}</label>
      <select id={id} onChange={(e) => onChange(e.target.value)} {...rest}>
        {options.map((option, i) => {
          const [value, text] = typeof option === "string" ? [option, option] : option;
          return (
            <option key={i} value={value}>
              {text}
            </option>
          );
        })}
      </select>
    </div>
  );
}

export function Tick({
  label,
  checked,
  onChange,
  disabled,
}: {
  label: ReactNode;
  checked: boolean;
  onChange: (on: boolean) => void;
  disabled?: boolean;
}): ReactNode {
  return (
    <label className="tick">
      <input type="checkbox" checked={checked} disabled={disabled} onChange={(e) => onChange(e.target.checked)} />
      <span>{label}</span>
    </label>
  );
}

export interface Figure {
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
          <dt>{item.label}</dt>
          <dd>
            <strong>{item.value}</strong> {item.units} {item.note}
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
