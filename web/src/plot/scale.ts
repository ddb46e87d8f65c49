/** padded is the span of an axis that shows values with some room around them, however large, small or alike they are. */
export function padded(min: number, max: number, share: number): [number, number] {
  const size = Math.max(Math.abs(min), Math.abs(max));
  const room = max > min ? Math.max((max - min) * share, size * 1e-14) : size / 10 || 1;
  return [min - room, max + room];
}

/** ticksOf lists at most about so many round values between two others, and no closer together than finest. */
export function ticksOf(min: number, max: number, most: number, finest = 0): number[] {
  const least = Math.max((max - min) / Math.max(most, 3), Math.max(Math.abs(min), Math.abs(max)) * 1e-15, finest);
  if (!(least > 0 && least < Infinity)) return [];
  const power = Math.floor(Math.log10(least));
  const factor = [1, 2, 5].find((one) => one * 10 ** power >= least) ?? 10;
  const first = Math.ceil(min / (factor * 10 ** power));
  // Each is read from its decimal form, which no product would hit exactly.
  const all = Array.from({ length: Math.max(most, 3) + 2 }, (_, i) => Number(`${(first + i) * factor}e${power}`));
  return all.filter((tick) => tick >= min && tick <= max);
}

/** counts reports whether an axis runs along 0, 1, 2 and so on, as steps and items do. No tick belongs between those. */
export function counts(x: ArrayLike<number>): boolean {
  return Array.from(x).every((at) => at >= 0 && Number.isInteger(at));
}

/** labelsOf writes ticks in full, and all in one style. */
export function labelsOf(ticks: number[]): string[] {
  const size = Math.max(...ticks.map(Math.abs));
  const plain = size >= 1e-3 && size < 1e12;
  return ticks.map((tick) => {
    if (tick === 0) return "0";
    return plain ? tick.toLocaleString("en", { maximumSignificantDigits: 17, useGrouping: size >= 10_000 }) : tick.toExponential();
  });
}
