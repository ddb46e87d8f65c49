import type { Schemas } from "../api/types";
import type { Cells } from "./colours";

/** gridOf lays out points of an inner value, an outer value and a reading. Numbers rise to the right and upwards. */
export function gridOf(points: Schemas["PlanRow"][]): { across: unknown[]; down: unknown[]; cells: Cells } {
  const distinct = (column: number, direction: number): unknown[] => {
    const values = [...new Set(points.map(({ values }) => values?.[column]))];
    return values.every((value) => typeof value === "number") ? values.sort((a, b) => direction * (a - b)) : values;
  };
  const [across, down] = [distinct(0, 1), distinct(1, -1)];
  const [columnOf, rowOf] = [across, down].map((values) => new Map(values.map((value, place) => [value, place])));
  const cells: Cells = down.map(() => across.map(() => null));
  for (const { values, invalid } of points) {
    const [x, y, reading] = values ?? [];
    if (typeof reading === "number" && !invalid?.length) cells[rowOf!.get(y)!]![columnOf!.get(x)!] = reading;
  }
  return { across, down, cells };
}
