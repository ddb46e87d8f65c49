import { useEffect, useMemo, useRef, type ReactNode } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { apart, count, moment, visible } from "../ui/format";
import { colour, useTheme, type Theme } from "../ui/theme";
import { align, held, isLine, type Aligned, type Series } from "./align";
import { counts, labelsOf, padded, ticksOf } from "./scale";

export interface PlotProps {
  title: string;
  series: Series[];
  xLabel?: string;
  yLabel?: string;
  /** x is in seconds since 1970. */
  time?: boolean;
  /** A value holds until the next one. */
  steps?: boolean;
  /** Its height in rem. */
  height?: number;
}

type Look = Omit<PlotProps, "series" | "title"> & { traces: { name: string; dots: boolean }[]; stretch: number };

/** Traces differ by dash as well as by colour. */
const dashes = [[], [9, 4], [2, 4], [12, 4, 2, 4], [5, 5]];

/** More points than this are drawn as their envelope, which costs a stroke a pixel and not one a point. */
const mostDots = 5000;

/** The theme has six colours. More traces than that get as many hues, from blue to red in their order. */
function strokeOf(trace: number, traces: number, theme: Theme): string {
  if (traces <= 6) return colour(`trace-${trace}`);
  return `oklch(${theme === "dark" ? 0.76 : 0.56} 0.15 ${300 - (280 * trace) / (traces - 1)})`;
}

function clockLabels(_: uPlot, splits: number[], _axis: number, _space: number, step: number): string[] {
  return splits.map((x) => {
    const text = new Date(x * 1000).toLocaleString("sv") + (step < 1 ? fractionOf(x) : "");
    return text.slice(...(step >= 86400 ? [5, 10] : step >= 3600 ? [5, 16] : step >= 60 ? [11, 16] : [11]));
  });
}

function fractionOf(seconds: number): string {
  return new Date(seconds * 1000).toISOString().slice(-5, -1);
}

/** numberAxis places its own ticks, since uPlot's give out at very large and very small values. stretch is the factor in its data. */
function numberAxis(room: (labels: string[]) => number, stretch: number): uPlot.Axis {
  return {
    incrs: [Number.MAX_VALUE], // it always fits, so uPlot goes on to ask for the splits
    splits: (plot, axis, min, max) => {
      const finest = axis === 0 && stretch === 1 && counts(plot.data[0]) ? 1 : 0;
      const ticksIn = (most: number): number[] => ticksOf(min / stretch, max / stretch, most, finest);
      const length = (axis === 0 ? plot.bbox.width : plot.bbox.height) / uPlot.pxRatio;
      const most = Math.floor(length / room(labelsOf(ticksIn(10))));
      const ticks = ticksIn(most).length > 1 ? ticksIn(most) : ticksIn(5); // one alone gives no scale
      return ticks.map((tick) => tick * stretch);
    },
    values: (_, splits) => labelsOf(splits.map((tick) => tick / stretch)),
  };
}

/** beyondEnds widens a range that ends at the data's own ends, where uPlot would draw only one of the points that share an x. */
function beyondEnds(plot: uPlot, min: number, max: number): uPlot.Range.MinMax {
  const [x] = plot.data;
  if (min === null || x.length === 0) return [null, null];
  const [low, high] = padded(min, max, 0.01);
  return [min === x[0] ? low : min, max === x[x.length - 1] ? high : max];
}

function options(look: Look, width: number, theme: Theme): uPlot.Options {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const font = `${Math.round(0.75 * rem)}px Inter, system-ui, sans-serif`; // uPlot scales only a whole size to the screen
  const axis = {
    stroke: colour("quiet"),
    font,
    labelFont: font,
    labelSize: 1.4 * rem,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const widthOf = (labels?: string[]): number => (1.2 + 0.48 * Math.max(3, ...(labels ?? []).map((text) => text.length))) * rem;
  const xValue = (plot: uPlot, x: number): string => {
    if (look.time) return moment(x * 1000) + (Number.isInteger(x) ? "" : fractionOf(x));
    const [all] = plot.data;
    return apart(x / look.stretch, look.stretch === 1 ? all : Array.from(all, (other) => other / look.stretch));
  };
  const yValue = (plot: uPlot, y: number, trace: number, at: number): string => {
    const beside = plot.data.slice(1).map((column) => column[at]);
    const [along, across] = [apart(y, plot.data[trace]!), apart(y, beside)];
    return along.length > across.length ? along : across;
  };
  return {
    width,
    height: (look.height ?? 16) * rem,
    padding: [0.6 * rem, 1.6 * rem, 0, 0],
    scales: {
      x: { time: !!look.time, range: beyondEnds },
      y: { range: (_, min, max) => (min === null ? [-1, 1] : padded(min, max, 0.1)) },
    },
    cursor: { y: false },
    axes: [
      {
        ...axis,
        label: look.xLabel ? visible(look.xLabel) : undefined,
        size: 1.8 * rem,
        ...(look.time ? { space: 6 * rem, values: clockLabels } : numberAxis((labels) => widthOf(labels) + 2 * rem, look.stretch)),
      },
      {
        ...axis,
        label: look.yLabel ? visible(look.yLabel) : undefined,
        size: (_, labels) => widthOf(labels),
        ...numberAxis(() => 1.6 * rem, 1),
      },
    ],
    series: [
      { label: look.time ? "Time" : "x", value: (plot, x) => (x === null ? "–" : xValue(plot, x)) },
      ...look.traces.map(({ name, dots }, i): uPlot.Series => {
        const stroke = strokeOf(i, look.traces.length, theme);
        return {
          label: visible(name),
          stroke,
          width: 1.6,
          dash: dashes[i % dashes.length]!.map((length) => length * devicePixelRatio),
          paths: dots ? () => null : look.steps ? uPlot.paths.stepped!({ align: 1 }) : undefined,
          points: { fill: stroke, size: 5, space: 12, ...((dots || look.steps) && { show: dots }) },
          value: (plot, y, trace, at) => (y === null || y === undefined || at === null ? "–" : yValue(plot, y, trace, at)),
        };
      }),
    ],
    legend: { markers: { dash: (_, i) => ["solid", "dashed", "dotted", "dashed", "dashed"][(i - 1) % dashes.length]! } },
  };
}

/** stretchOf is a factor that brings an axis of tiny values to where uPlot draws it. A power of two loses no digit. */
function stretchOf(x: number[]): number {
  const span = x.length > 1 ? x.at(-1)! - x[0]! : 0;
  return span > 0 && span < 1e-9 ? 2 ** Math.min(1000, -32 * Math.floor(Math.log2(span) / 32)) : 1;
}

/** Plot draws series against one axis. Dragging zooms in, and the zoom holds as points arrive, until a double click. */
export default function Plot({ title, series, ...rest }: PlotProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const theme = useTheme();
  const [data, stretch] = useMemo(() => {
    const [x, ...ys] = align(rest.steps ? series.map(held) : series);
    const stretch = stretchOf(x);
    return [[stretch === 1 ? x : x.map((at) => at * stretch), ...ys] satisfies Aligned, stretch] as const;
  }, [series, rest.steps]);
  const traces = series.map((one) => ({ name: one.name, dots: one.x.length <= mostDots && !isLine(one) }));
  const look = JSON.stringify({ ...rest, traces, stretch });

  useEffect(() => {
    const element = frame.current!;
    const wanted = JSON.parse(look) as Look;
    const made = new uPlot(options(wanted, element.clientWidth, theme), [[], ...wanted.traces.map(() => [])], element);
    plot.current = made;
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: made.height }));
    observer.observe(element);
    void document.fonts.ready.then(() => plot.current === made && made.redraw(false, true));
    return () => {
      observer.disconnect();
      plot.current = null;
      made.destroy();
    };
  }, [look, theme]);

  useEffect(() => {
    const shown = plot.current!;
    const [before] = shown.data;
    const { min, max } = shown.scales.x!;
    const zoomed = before.length > 1 && (min! > before[0]! || max! < before[before.length - 1]!);
    shown.batch(() => {
      shown.setData(data, !zoomed);
      if (zoomed) shown.setScale("x", { min: min!, max: max! });
    });
  }, [data, look, theme]);

  const points = Math.max(0, ...series.map((one) => one.x.length));
  return (
    <div
      ref={frame}
      className="plot"
      role="img"
      aria-label={`${title}: ${series.map((one) => one.name).join(", ")}; ${count(points, "point")}`}
    />
  );
}
