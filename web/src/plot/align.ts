export interface Series {
  name: string;
  x: number[];
  /** null is a gap. */
  y: (number | null)[];
}

export type Aligned = [x: number[], ...ys: (number | null | undefined)[][]];

/** isLine reports whether joining a series' points from left to right also joins them in their own order. */
export function isLine({ x }: Series): boolean {
  return x.every((value, i) => i === 0 || value >= x[i - 1]!) || x.every((value, i) => i === 0 || value <= x[i - 1]!);
}

/** align puts series on one rising axis, as uPlot needs them. It keeps every point, also those with the same x. */
export function align(all: Series[]): Aligned {
  const x = all[0]?.x ?? [];
  if (all.every((series) => series.x === x) && isLine({ name: "", x, y: [] })) {
    const falls = x.at(-1)! < x[0]!;
    return falls ? [x.toReversed(), ...all.map((series) => series.y.toReversed())] : [x, ...all.map((series) => series.y)];
  }
  const points = all.flatMap((series, s) => series.x.map((at, i) => ({ at, s, y: series.y[i] }))).sort((a, b) => a.at - b.at);
  const across: number[] = [];
  const ys: Aligned[1][] = all.map(() => []);
  for (const { at, s, y } of points) {
    if (across.at(-1) !== at || ys[s]![across.length - 1] !== undefined) {
      across.push(at);
      for (const column of ys) column.push(undefined);
    }
    ys[s]![across.length - 1] = y;
  }
  return [across, ...ys];
}

/** held makes each value last until a gap begins, by repeating it there. A stepped line would end at the value's own time. */
export function held(series: Series): Series {
  const [x, y]: [number[], Series["y"]] = [[], []];
  series.x.forEach((at, i) => {
    const [before = null, value = null] = [series.y[i - 1], series.y[i]];
    if (value === null && before !== null) {
      x.push(at);
      y.push(before);
    }
    x.push(at);
    y.push(value);
  });
  return { ...series, x, y };
}
