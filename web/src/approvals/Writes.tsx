import { ChevronRight, TriangleAlert } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import type { Schemas } from "../api/types";
import { Badge } from "../ui/Badge";
import { between, count, exact, number, visible } from "../ui/format";
import { Table, useFirst } from "../ui/Layout";
import { Span } from "../ui/Span";
import { familiesOf, farthestOf, largestFirst, reachOf, sizeOf, type Family, type Write } from "./families";

/** More writes than this are folded into families. */
export const mostUnfolded = 8;
const mostLargest = 3;
const columns = ["Channel", "Now", "New", "Limits", "Undo"];

function quantity(value: unknown, units: string): string {
  return typeof value === "number" ? `${number(value, 15)} ${visible(units)}`.trim() : exact(value);
}

/** change says where a channel ends, and what it passes if that is more. */
function change(write: Write): [string, string] {
  const { range, units, puts, type } = write;
  if (write.choices?.length) return [`any of ${write.choices.map(exact).join(", ")}`, ""];
  const ends = [write.now, write.new] as number[];
  const passes = range && (type !== "write" || range.min < Math.min(...ends) || range.max > Math.max(...ends));
  if (!passes) return [quantity(write.new, units), [write.change, puts > 1 && `in ${puts} steps`].filter(Boolean).join(" ")];
  const chosen = type === "procedure" ? "ends where the code leaves it" : "ends at the best point";
  return [
    `${number(range.min, 15)} to ${quantity(range.max, units)}`,
    write.new === null ? chosen : `ends at ${quantity(write.new, units)}`,
  ];
}

function Undo({ possible }: { possible: boolean }): ReactNode {
  if (possible) return "yes";
  return (
    <Badge tone="bad" icon={TriangleAlert}>
      NO
    </Badge>
  );
}

function Row({ write, className }: { write: Write; className?: string }): ReactNode {
  const [value, how] = change(write);
  return (
    <tr className={className}>
      <td className="name">{visible(write.channel)}</td>
      <td>{quantity(write.now, write.units)}</td>
      <td>
        <strong>{value}</strong> <small>{visible(how)}</small>
      </td>
      <td>
        <Span min={write.rule?.min} max={write.rule?.max} now={write.now} next={write.new} range={write.range} />{" "}
        <small>{visible(write.limits)}</small>
      </td>
      <td>
        <Undo possible={write.undoable} />
      </td>
    </tr>
  );
}

/** spread sums up values: numbers by their range, and others by name. */
function spread(values: unknown[], units: string): string {
  const numbers = values.filter((value) => typeof value === "number").sort((a, b) => a - b);
  const others = [...new Set(values.filter((value) => typeof value !== "number").map(exact))];
  const range = numbers.length > 0 ? [`${between(numbers[0]!, numbers.at(-1)!)} ${visible(units)}`.trim()] : [];
  return [...range, ...(others.length > 3 ? [count(others.length, "value")] : others)].join(", ");
}

/** passedBy lists every value that a write may give its channel, or the ends of those. */
function passedBy(write: Write): unknown[] {
  if (write.choices?.length) return write.choices;
  return write.range && change(write)[1].startsWith("ends") ? [write.range.min, write.range.max] : [write.new];
}

/** Profile has a bar for each channel, from its present value to as far as it may go. One that is out of line stands out. */
function Profile({ writes }: { writes: Write[] }): ReactNode {
  const reaches = writes.map((write) => reachOf(write) ?? ([0, 0] as const));
  const largest = reaches.reduce((most, [down, up]) => Math.max(most, -down, up), 0);
  if (largest === 0) return null;
  return (
    <svg className="profile" viewBox={`0 -1 ${writes.length} 2`} preserveAspectRatio="none" aria-hidden>
      <line x1={0} x2={writes.length} y1={0} y2={0} />
      <path d={reaches.map(([down, up], i) => `M${i + 0.1} ${-up / largest}h0.8V${-down / largest}h-0.8z`).join("")} />
    </svg>
  );
}

/** Bounds draws all that a family passes, each channel as a share of its own limits. */
function Bounds({ writes }: { writes: Write[] }): ReactNode {
  const shares = writes
    .flatMap((write) => {
      const { min = NaN, max = NaN } = write.rule ?? {};
      return reachOf(write)?.map((by) => ((write.now as number) + by - min) / (max - min)) ?? [NaN];
    })
    .sort((a, b) => a - b);
  const limits = new Set(writes.map((write) => write.limits));
  return (
    <>
      {shares.every(Number.isFinite) && <Span min={0} max={1} now={undefined} range={{ min: shares[0]!, max: shares.at(-1)! }} />}{" "}
      <small>{limits.size === 1 ? visible(writes[0]!.limits) : "each has its own"}</small>
    </>
  );
}

function FamilyRows({ family: { pattern, members, inOrder } }: { family: Family }): ReactNode {
  const [open, setOpen] = useState(false);
  const [shown, more] = useFirst(members, 200);
  if (members.length < 3) return members.map((write, i) => <Row key={i} write={write} />);
  const { units, undoable } = members[0]!;
  const farthest = members.reduce((most, write) => Math.max(most, Math.abs(farthestOf(write) ?? 0)), 0);
  const channels = new Set(members.map(({ channel }) => channel)).size;
  const nows = members.map((write) => write.now);
  return (
    <>
      <tr>
        <td className="name">
          <button className="family" aria-expanded={open} onClick={() => setOpen(!open)}>
            <ChevronRight /> {visible(pattern)}
          </button>{" "}
          <small>
            {count(channels, "channel")}
            {members.length > channels && `, ${count(members.length, "write")}`}
          </small>
        </td>
        <td>{spread(nows, units)}</td>
        <td>
          <strong>{spread(members.flatMap(passedBy), units)}</strong>{" "}
          {farthest > 0 && <small>{`moves by up to ${number(farthest, 4)} ${visible(units)}`}</small>}
          <Profile writes={inOrder} />
        </td>
        <td>
          <Bounds writes={members} />
        </td>
        <td>
          <Undo possible={undoable} />
        </td>
      </tr>
      {open && shown.map((write, i) => <Row key={i} write={write} className="member" />)}
      {open && more && (
        <tr>
          <td colSpan={columns.length}>{more}</td>
        </tr>
      )}
    </>
  );
}

function Folded({ label, writes }: { label: string; writes: Write[] }): ReactNode {
  const all = useMemo(() => familiesOf(writes), [writes]);
  const [families, more] = useFirst(all, 100);
  // Those that have a row of their own are in sight already.
  const hidden = largestFirst(all.flatMap(({ members }) => (members.length < 3 ? [] : members))).filter((write) => sizeOf(write) > 0);
  const standsOut = hidden.length > 0 && sizeOf(hidden[0]!) > 1.001 * sizeOf(hidden.at(-1)!);
  return (
    <>
      <Table label={label} columns={["Family, largest change first", ...columns.slice(1)]}>
        {families.map((family) => (
          <FamilyRows key={family.inOrder[0]!.channel + family.inOrder[0]!.undoable + !reachOf(family.inOrder[0]!)} family={family} />
        ))}
      </Table>
      {more}
      {standsOut && (
        <Table label={`${label}: the largest changes`} columns={["Largest in these families", ...columns.slice(1)]}>
          {hidden.slice(0, mostLargest).map((write, i) => (
            <Row key={i} write={write} />
          ))}
        </Table>
      )}
    </>
  );
}

interface Props {
  action: Pick<Schemas["PlanActionView"], "number" | "type" | "writes">;
  targets: Schemas["PlanTarget"][];
  label?: string;
}

/** Writes shows what an action does to each channel, in the runtime's figures. Many are folded into families, which open. */
export function Writes({ action, targets, label = `Writes of action ${action.number}` }: Props): ReactNode {
  const writes = useMemo(() => {
    const rules = new Map(targets.map(({ channel, rule }) => [channel, rule]));
    return (action.writes ?? []).map((write): Write => ({ ...write, type: action.type, rule: rules.get(write.channel) }));
  }, [action, targets]);
  return (
    <div className="writes">
      {writes.length > mostUnfolded ? (
        <Folded label={label} writes={writes} />
      ) : (
        <Table label={label} columns={columns}>
          {writes.map((write, i) => (
            <Row key={i} write={write} />
          ))}
        </Table>
      )}
    </div>
  );
}
