import { useQuery } from "@tanstack/react-query";
import { useId, useState, type ComponentProps, type KeyboardEvent, type ReactNode } from "react";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { Input } from "../ui/Fields";
import { count, visible } from "../ui/format";
import { useSettled } from "../ui/hooks";

interface Suggestion {
  text: string;
  about: string;
}

type Family = Schemas["CatalogFamily"];

/** settingsFirst puts a family that may be written before the same devices' readbacks, if it fits the words about as well. */
async function settingsFirst(families: Family[]): Promise<Family[]> {
  const twinOf = (family: Family): number => families.findIndex((one) => one.summary === family.summary && family.score > 0.85 * one.score);
  const channels = families.filter((family, i) => twinOf(family) < i).map(({ first }) => first);
  if (channels.length === 0) return families;
  // It asks their servers, for which no suggestion waits long.
  const asked = call(api.POST("/api/v1/channels/writable", { body: { channels }, signal: AbortSignal.timeout(3000) }));
  const writable = new Set(await asked.catch(() => []));
  const placeOf = (family: Family): number => (writable.has(family.first) ? twinOf(family) - 0.5 : families.indexOf(family));
  return families.toSorted((a, b) => placeOf(a) - placeOf(b));
}

/** suggest searches the catalog. Where several channels are wanted, a whole family's pattern comes before its members. */
async function suggest(q: string, several: boolean, signal: AbortSignal): Promise<Suggestion[]> {
  const [grouped, single] = await Promise.all([
    several ? call(api.GET("/api/v1/catalog", { params: { query: { q, families: true, limit: 20 } }, signal })) : undefined,
    call(api.GET("/api/v1/catalog", { params: { query: { q, limit: several ? 4 : 8 } }, signal })),
  ]);
  const families = (await settingsFirst((grouped?.families ?? []).filter((family) => family.count > 1))).slice(0, 6);
  return [
    ...families.map((family) => ({ text: family.pattern, about: `${count(family.count, "channel")}: ${family.description}` })),
    ...(single.hits ?? []).map((hit) => ({ text: hit.channel, about: hit.description })),
  ];
}

type Props = Omit<ComponentProps<typeof Input>, "value"> & {
  value: string;
  /** It takes patterns, and a list with commas. */
  several?: boolean;
  /** What to search for while it is empty. */
  words?: string;
};

/** A ChannelInput completes words or a part of a name from the catalog. It takes any text, since the catalog may not list all. */
export function ChannelInput({ value, onChange, several = false, words = "", ...rest }: Props): ReactNode {
  const id = useId();
  const [open, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const head = several ? value.slice(0, value.lastIndexOf(",") + 1) : "";
  const wanted = value.slice(head.length).trim() || words;
  const settled = useSettled(wanted, 150);
  const found = useQuery({
    queryKey: ["suggestions", wanted, several],
    queryFn: ({ signal }) => suggest(wanted, several, signal),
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
