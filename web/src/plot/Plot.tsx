import { useEffect, useMemo, useRef, type ReactNode } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { count, moment, number, visible } from "../ui/format";
import { colour, useTheme } from "../ui/theme";
import { align, isLine, type Series } from "./align";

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

type Look = Omit<PlotProps, "series" | "title"> & { traces: { name: string; dots: boolean }[] };

/** Traces differ by dash as well as by colour. */
const dashes = [[], [9, 4], [2, 4], [12, 4, 2, 4], [5, 5]];

/** More points than this are drawn as their envelope, which costs a stroke a pixel and not one a point. */
const mostDots = 5000;

function options(look: Look, width: number): uPlot.Options {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const font = `${0.75 * rem}px Inter, system-ui, sans-serif`;
  const axis = {
    stroke: colour("quiet"),
    font,
    labelFont: font,
    labelSize: 1.4 * rem,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const ticks = (_: uPlot, splits: number[]): string[] =>
    splits.map((x) => (Math.abs(x) >= 10_000 ? x.toLocaleString("en", { maximumFractionDigits: 6 }) : number(x, 10)));
  const clock = (_: uPlot, splits: number[], _axis: number, _space: number, step: number): string[] =>
    splits.map((x) =>
      new Date(x * 1000).toLocaleString("sv").slice(...(step >= 86400 ? [5, 10] : step >= 3600 ? [5, 16] : [11, step >= 60 ? 16 : 19])),
    );
  return {
    width,
    height: (look.height ?? 16) * rem,
    padding: [0.6 * rem, 1.6 * rem, 0, 0],
    scales: {
      x: { time: !!look.time },
      y: { range: (_, min, max) => (min === 0 && max === 0 ? [-1, 1] : uPlot.rangeNum(min, max, 0.1, true)) },
    },
    cursor: { y: false },
    axes: [
      {
        ...axis,
        label: look.xLabel ? visible(look.xLabel) : undefined,
        size: 1.8 * rem,
        space: 6 * rem,
        values: look.time ? clock : ticks,
      },
      {
        ...axis,
        label: look.yLabel ? visible(look.yLabel) : undefined,
        space: 2.2 * rem,
        values: ticks,
        size: (_, texts) => (1.2 + 0.48 * Math.max(3, ...(texts ?? []).map((text) => text.length))) * rem,
      },
    ],
    series: [
      { label: look.time ? "Time" : "x", value: (_, x) => (x === null ? "–" : look.time ? moment(x * 1000) : number(x)) },
      ...look.traces.map(({ name, dots }, i): uPlot.Series => {
        const stroke = colour(`trace-${i % 6}`);
        return {
          label: visible(name),
          stroke,
          width: 1.6,
          dash: dashes[i % dashes.length]!.map((length) => length * devicePixelRatio),
          paths: dots ? () => null : look.steps ? uPlot.paths.stepped!({ align: 1 }) : undefined,
          points: { fill: stroke, size: 5, space: 12, ...(dots && { show: true }), ...(look.steps && { show: false }) },
          value: (_, y) => (y === null || y === undefined ? "–" : number(y)),
        };
      }),
    ],
    legend: { markers: { dash: (_, i) => ["solid", "dashed", "dotted", "dashed", "dashed"][(i - 1) % dashes.length]! } },
  };
}

/** Plot draws series against one axis. Dragging zooms in, and the zoom holds as points arrive, until a double click. */
export default function Plot({ title, series, ...rest }: PlotProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const theme = useTheme();
  const data = useMemo(() => align(series), [series]);
  const traces = series.map((one) => ({ name: one.name, dots: one.x.length <= mostDots && !isLine(one) }));
  const look = JSON.stringify({ ...rest, traces });

  useEffect(() => {
    const element = frame.current!;
    const wanted = JSON.parse(look) as Look;
    const made = new uPlot(options(wanted, element.clientWidth), [[], ...wanted.traces.map(() => [])], element);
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
