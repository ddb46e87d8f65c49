import { useId, type ComponentProps, type ReactNode } from "react";
import { visible } from "./format";

type FormProps = Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: () => void };

/** refuseBlanks has the browser object to a required field that holds only spaces, as it does to an empty one. */
function refuseBlanks(form: HTMLFormElement): boolean {
  const fields = [...form.querySelectorAll<HTMLInputElement>("[required]:enabled")];
  const blank = fields.find((field) => field.value.trim() === "");
  if (!blank) return false;
  blank.setCustomValidity("Fill in this field: spaces alone are not enough.");
  blank.reportValidity();
  form.addEventListener("input", () => blank.setCustomValidity(""), { once: true });
  return true;
}

/** A Form is sent by a request of the console's own, never by the browser. */
export function Form({ onSubmit, ...rest }: FormProps): ReactNode {
  return (
    <form
      {...rest}
      onSubmit={(e) => {
        e.preventDefault();
        if (!refuseBlanks(e.currentTarget)) onSubmit();
      }}
    />
  );
}

type InputProps = Omit<ComponentProps<"input">, "onChange"> & { label: string; error?: string; onChange: (value: string) => void };

export function Input({ label, error, onChange, className = "", ...rest }: InputProps): ReactNode {
  const id = useId();
  return (
    <div className={`field ${className}`}>
      <label htmlFor={id}>{visible(label)}</label>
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
      <label htmlFor={id}>{visible(label)}</label>
      <select id={id} onChange={(e) => onChange(e.target.value)} {...rest}>
        {options.map((option, i) => {
          const [value, text] = typeof option === "string" ? [option, option] : option;
          return (
            <option key={i} value={value}>
              {visible(text)}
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
  label: string;
  checked: boolean;
  onChange: (on: boolean) => void;
  disabled?: boolean;
}): ReactNode {
  return (
    <label className="tick">
      <input type="checkbox" checked={checked} disabled={disabled} onChange={(e) => onChange(e.target.checked)} />
      <span>{visible(label)}</span>
    </label>
  );
}
