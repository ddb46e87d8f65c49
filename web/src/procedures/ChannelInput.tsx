import { useQuery } from "@tanstack/react-query";
import { useId, useState, type ComponentProps, type KeyboardEvent, type ReactNode } from "react";
import { api, call } from "../api/client";
import { Input } from "../ui/Fields";
import { count, visible } from "../ui/format";
import { useSettled } from "../ui/hooks";

interface Suggestion {
  text: string;
  about: string;
}

/** suggest searches the catalog. Where several channels are wanted, a whole family's pattern comes before its members. */
async function suggest(q: string, several: boolean, written: boolean, signal: AbortSignal): Promise<Suggestion[]> {
  const path = written ? "/api/v1/catalog/settings" : "/api/v1/catalog";
  const [grouped, single] = await Promise.all([
    several ? call(api.GET(path, { params: { query: { q, families: true, limit: 20 } }, signal })) : undefined,
    call(api.GET(path, { params: { query: { q, limit: several ? 4 : 8 } }, signal })),
  ]);
  const families = (grouped?.families ?? []).filter((family) => family.count > 1).slice(0, 6);
  return [
    ...families.map((family) => ({ text: family.pattern, about: `${count(family.count, "channel")}: ${family.description}` })),
    ...(single.hits ?? []).map((hit) => ({ text: hit.channel, about: hit.description })),
  ];
}

type Props = Omit<ComponentProps<typeof Input>, "value"> & {
  value: string;
  /** It takes patterns, and a list with commas. */
  several?: boolean;
  /** Its channels will be set, so setpoints are offered before readbacks. */
  written?: boolean;
  /** What to search for while it is empty. */
  words?: string;
};

/** A ChannelInput completes words or a part of a name from the catalog. It takes any text, since the catalog may not list all. */
export function ChannelInput({ value, onChange, several = false, written = false, words = "", ...rest }: Props): ReactNode {
  const id = useId();
  const [open, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const head = several ? value.slice(0, value.lastIndexOf(",") + 1) : "";
  const wanted = value.slice(head.length).trim() || words;
  const settled = useSettled(wanted, 150);
  const found = useQuery({
    queryKey: ["suggestions", wanted, several, written],
    queryFn: ({ signal }) => suggest(wanted, several, written, signal),
    enabled: open && wanted !== "" && settled === wanted,
    staleTime: 60_000,
  });
  const options = open ? (found.data ?? []) : [];
  const show = (on: boolean): void => {
    setOpen(on);
    setActive(-1);
  };
  const take = ({ text }: Suggestion): void => {
    onChange(head ? `${head} ${text}` : text);
    show(false);
  };
  const onKeyDown = (e: KeyboardEvent): void => {
    const chosen = options[active];
    if (e.key === "Escape") show(false);
    else if (e.key === "Enter" && chosen) take(chosen);
    else if (e.key === "ArrowUp") setActive(Math.max(-1, active - 1));
    else if (e.key === "ArrowDown" && open) setActive(Math.min(options.length - 1, active + 1));
    else if (e.key === "ArrowDown") show(true);
    else return;
    e.preventDefault();
  };
  return (
    <div className="completing">
      <Input
        {...rest}
        role="combobox"
        aria-autocomplete="list"
        aria-expanded={options.length > 0}
        aria-controls={id}
        aria-activedescendant={options[active] && `${id}-${active}`}
        spellCheck={false}
        value={value}
        onChange={(text) => {
          onChange(text);
          show(true);
        }}
        onFocus={() => show(value === "")}
        onBlur={() => show(false)}
        onKeyDown={onKeyDown}
      />
      {/* The pointer must not take the focus, or the list would close before the click. */}
      <ul id={id} role="listbox" aria-label="Suggestions" hidden={options.length === 0} onMouseDown={(e) => e.preventDefault()}>
        {options.map((option, i) => (
          <li key={i} id={`${id}-${i}`} role="option" aria-selected={i === active} onClick={() => take(option)}>
            <span className="name">{visible(option.text)}</span> <small>{visible(option.about)}</small>
          </li>
        ))}
      </ul>
    </div>
  );
}
