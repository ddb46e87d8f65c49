/** Cells are by row. null is no value. */
export type Cells = (number | null)[][];

type Colour = [red: number, green: number, blue: number];

// Both ramps change evenly in lightness, so they can be read without telling red from green.
const rising: Colour[] = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const aroundZero: Colour[] = [
  [33, 102, 172],
  [146, 197, 222],
  [247, 247, 247],
  [244, 165, 130],
  [178, 24, 43],
];

/** colourAt takes a share of the range, from 0 to 1. */
export function colourAt(share: number, diverging: boolean): number[] {
  const ramp = diverging ? aroundZero : rising;
  const place = share * (ramp.length - 1);
  const below = Math.min(ramp.length - 2, Math.floor(place));
  return ramp[below]!.map((from, i) => from + (ramp[below + 1]![i]! - from) * (place - below));
}

/** rangeOf is what the colours span. */
export function rangeOf(cells: Cells, diverging: boolean): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (const row of cells) for (const value of row) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) return [0, 0];
  const reach = Math.max(-low, high);
  return diverging ? [-reach, reach] : [low, high];
}
