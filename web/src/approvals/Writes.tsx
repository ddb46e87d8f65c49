import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/types";
import { Badge } from "../ui/Badge";
import { exact, number, visible } from "../ui/format";
import { Table, useFirst } from "../ui/Layout";
import { Span } from "../ui/Span";

function quantity(value: unknown, units: string): string {
  return typeof value === "number" ? `${number(value, 15)} ${visible(units)}`.trim() : exact(value);
}

/** change says where a channel ends, and what it passes if that is more. */
function change(write: Schemas["PlanWriteView"], type: string): [string, string] {
  const { range, units, puts } = write;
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

/** Writes shows what an action does to each channel, in the runtime's figures. */
export function Writes({ action, targets }: { action: Schemas["PlanActionView"]; targets: Schemas["PlanTarget"][] }): ReactNode {
  const [writes, more] = useFirst(action.writes ?? [], 100);
  return (
    <div className="writes">
      <Table label={`Writes of action ${action.number}`} columns={["Channel", "Now", "New", "Limits", "Undo"]}>
        {writes.map((write) => {
          const [value, how] = change(write, action.type);
          const rule = targets.find((target) => target.channel === write.channel)?.rule;
          return (
            <tr key={write.channel}>
              <td className="name">{write.channel}</td>
              <td>{quantity(write.now, write.units)}</td>
              <td>
                <strong>{value}</strong> <small>{how}</small>
              </td>
              <td>
                <Span min={rule?.min} max={rule?.max} now={write.now} next={write.new} range={write.range} />{" "}
                <small>{visible(write.limits)}</small>
              </td>
              <td>
                {write.undoable ? (
                  "yes"
                ) : (
                  <Badge tone="bad" icon={TriangleAlert}>
                    NO
                  </Badge>
                )}
              </td>
            </tr>
          );
        })}
      </Table>
      {more}
    </div>
  );
}
