import { Check, OctagonAlert, TriangleAlert } from "lucide-react";
import { useEffect, useMemo, useState, type ReactNode } from "react";
import { artifactAddress } from "../api/client";
import { Plot } from "../plot";
import { Badge } from "../ui/Badge";
import { visible } from "../ui/format";
import { Figures, Plain, Table, useFirst } from "../ui/Layout";
import { Notice } from "../ui/Notice";
import Markdown from "./Markdown";
import type { Props } from "./schemas";

export function TextView({ text = "" }: Props<"text">): ReactNode {
  return <Markdown text={text} />;
}

export function LinesView({ title, lines }: Props<"lines">): ReactNode {
  return !!lines?.length && <Plain label={title ?? "Text"}>{visible(lines.join("\n"))}</Plain>;
}

export function JsonView({ title, json }: Props<"json">): ReactNode {
  return <Plain label={title ?? "JSON"}>{visible(JSON.stringify(json ?? null, null, 2))}</Plain>;
}

export function DiffView({ title, lines }: Props<"diff">): ReactNode {
  const [shown, more] = useFirst(lines ?? [], 2000);
  const firstHunk = shown.findIndex((line) => line.startsWith("@@")); // before it, +++ and --- name the files
  const look = (line: string, i: number): string =>
    i < firstHunk ? "hunk" : ({ "+": "added", "-": "removed", "@": "hunk" }[line.charAt(0)] ?? "");
  return (
    <div className="diff">
      <Plain label={`Changes to ${title ?? "a file"}`}>
        {shown.map((line, i) => (
          <span key={i} className={look(line, i)}>
            {visible(line)}
            {"\n"}
          </span>
        ))}
      </Plain>
      {more}
    </div>
  );
}

export function TableView({ title, table }: Props<"table">): ReactNode {
  const [rows, more] = useFirst(table.rows ?? [], 50);
  return (
    <>
      <Table label={title ?? "Table"} columns={table.columns.map(visible)}>
        {rows.map((row, i) => (
          <tr key={i}>
            {row.map((cell, j) => (
              <td key={j}>{visible(cell)}</td>
            ))}
          </tr>
        ))}
      </Table>
      {more}
    </>
  );
}

export function ChartView({ title, chart }: Props<"chart">): ReactNode {
  const series = useMemo(() => (chart.series ?? []).map(({ name, x, y }) => ({ name, x: x ?? [], y: y ?? [] })), [chart]);
  return <Plot title={title ?? "Chart"} series={series} xLabel={chart.x_label} yLabel={chart.y_label} time={chart.time} />;
}

/** The server never labels a file as SVG, which could run a script in a tab of its own. Within an img it cannot. */
function useSource(address: string): string | undefined {
  const isSvg = /\.svg$/i.test(address);
  const [inline, setInline] = useState<string>();
  useEffect(() => {
    if (!isSvg) return;
    const leaving = new AbortController();
    fetch(address, { signal: leaving.signal })
      .then((response) => response.text())
      .then((text) => setInline(`data:image/svg+xml,${encodeURIComponent(text)}`))
      .catch(() => leaving.signal.aborted || setInline(address)); // which fails as any broken image does
    return () => leaving.abort();
  }, [address, isSvg]);
  return isSvg ? inline : address;
}

export function ImageView({ title, image }: Props<"image">): ReactNode {
  const [broken, setBroken] = useState(false);
  const address = artifactAddress(image.path);
  const source = useSource(address);
  if (broken)
    return (
      <Notice tone="plain">
        This image cannot be shown here. <a href={address}>Download {image.path}</a>
      </Notice>
    );
  return <img src={source} alt={title ?? image.path} onError={() => setBroken(true)} />;
}

const statuses = {
  ok: (
    <Badge tone="good" icon={Check}>
      ok
    </Badge>
  ),
  warning: (
    <Badge tone="warn" icon={TriangleAlert}>
      warning
    </Badge>
  ),
  alarm: (
    <Badge tone="bad" icon={OctagonAlert}>
      alarm
    </Badge>
  ),
};

export function PanelView({ panel }: Props<"panel">): ReactNode {
  return <Figures items={(panel.items ?? []).map(({ status, ...item }) => ({ ...item, note: status && statuses[status] }))} />;
}
