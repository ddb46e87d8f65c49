import { useEffect, useMemo, useRef, useState, type KeyboardEvent, type PointerEvent, type ReactNode, type RefObject } from "react";
import { apart, number, visible } from "../ui/format";
import { colourAt, rangeOf, type Cells } from "./colours";

/** An Axis names each row, or each column. */
export interface Axis {
  title: string;
  label: (place: number) => string;
}

interface Props {
  title: string;
  cells: Cells;
  rows: Axis;
  columns: Axis;
  units: (row: number, column: number) => string;
  /** Zero is in the middle of its colours. */
  diverging?: boolean;
  /** Its cells are square, as pixels are. */
  square?: boolean;
}

/** useCanvas paints a pixel for each cell, which the style sheet then stretches. A cell with no value stays clear. */
function useCanvas(cells: Cells, low: number, high: number, diverging: boolean): RefObject<HTMLCanvasElement | null> {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    const [width, height] = [cells[0]?.length ?? 0, cells.length];
    if (!canvas.current || width === 0) return;
    const image = new ImageData(width, height);
    cells.forEach((row, y) =>
      row.forEach((value, x) => {
        if (value !== null)
          image.data.set([...colourAt(high > low ? (value - low) / (high - low) : 0.5, diverging), 255], 4 * (y * width + x));
      }),
    );
    Object.assign(canvas.current, { width, height }).getContext("2d")!.putImageData(image, 0, 0);
  }, [cells, low, high, diverging]);
  return canvas;
}

const scale: Cells = [Array.from({ length: 128 }, (_, i) => i / 127)];
const arrows: Record<string, [number, number]> = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const within = (place: number, size: number): number => Math.max(0, Math.min(size - 1, Math.floor(place)));

/** HeatMap draws numbers by row and column. The pointer or the arrow keys read a cell. */
export function HeatMap({ title, cells, rows, columns, units, diverging = false, square }: Props): ReactNode {
  const [height, width] = [cells.length, cells[0]?.length ?? 0];
  const [low, high] = useMemo(() => rangeOf(cells, diverging), [cells, diverging]);
  const [picture, legend] = [useCanvas(cells, low, high, diverging), useCanvas(scale, 0, 1, diverging)];
  const [at, setAt] = useState<[row: number, column: number]>();
  if (width === 0) return <p className="quiet">It has no numbers.</p>;
  const point = (e: PointerEvent): void => {
    const box = e.currentTarget.getBoundingClientRect();
    setAt([within(((e.clientY - box.top) / box.height) * height, height), within(((e.clientX - box.left) / box.width) * width, width)]);
  };
  const step = (e: KeyboardEvent): void => {
    const by = arrows[e.key];
    if (!by) return;
    e.preventDefault();
    setAt(at ? [within(at[0] + by[0], height), within(at[1] + by[1], width)] : [0, 0]);
  };
  const value = at && cells[at[0]]?.[at[1]];
  const read = typeof value === "number" ? `${number(value, 7)} ${units(...at!)}` : "no value";
  const breadth = square ? { width: `min(100%, ${(22 * width) / height}rem)` } : {};
  const ends = (axis: Axis, size: number): ReactNode => (
    <>
      <span>{visible(axis.label(0))}</span>
      <span className="quiet">{visible(axis.title)}</span>
      <span>{size > 1 && visible(axis.label(size - 1))}</span>
    </>
  );
  return (
    <div className="heat">
      <div className="down">{ends(rows, height)}</div>
      <div className="cells" style={square ? { ...breadth, aspectRatio: width / height, height: "auto" } : {}}>
        <canvas
          ref={picture}
          tabIndex={0}
          role="img"
          aria-label={`${title}: ${height} by ${width}`}
          onPointerMove={point}
          onPointerDown={point}
          onKeyDown={step}
        />
        {value !== undefined && at && (
          <i
            style={{
              top: `${(100 * at[0]) / height}%`,
              left: `${(100 * at[1]) / width}%`,
              width: `${100 / width}%`,
              height: `${100 / height}%`,
            }}
          />
        )}
      </div>
      <div className="across" style={breadth}>
        {ends(columns, width)}
      </div>
      <div className="key row">
        <span>{apart(low, [high], 4)}</span> <canvas ref={legend} aria-hidden /> <span>{apart(high, [low], 4)}</span>
        <output>
          {at && value !== undefined
            ? visible(`${rows.label(at[0])}, ${columns.label(at[1])}: ${read}`)
            : "Point at a cell, or use the arrow keys."}
        </output>
      </div>
    </div>
  );
}
