import { useQuery } from "@tanstack/react-query";
import { createViewer, VolumeData, type GLViewer } from "3dmol";
import { useEffect, useRef, useState, type CSSProperties, type KeyboardEvent, type ReactNode } from "react";
import { api, call } from "../api/client";
import { Select } from "../ui/Fields";
import { useSettled } from "../ui/hooks";
import { Awaiting } from "../ui/Notice";
import { colour, useTheme } from "../ui/theme";

/** The negative lobe is a mesh, so that the two differ by more than colour. */
const lobes = [
  { sign: 1, name: "positive, solid", color: "#2f7fe0", wireframe: false },
  { sign: -1, name: "negative, mesh", color: "#f08c1a", wireframe: true },
];

const turns: Record<string, [number, string]> = {
  ArrowLeft: [-15, "vy"],
  ArrowRight: [15, "vy"],
  ArrowUp: [-15, "vx"],
  ArrowDown: [15, "vx"],
};

const nameOf = (path: string): string => path.split("/").at(-1)!.replace(".cube", "").toUpperCase();

async function readCube(path: string): Promise<{ text: string; volume: VolumeData }> {
  const [, id = "", name = ""] = path.split("/");
  const text = await call(api.GET("/api/v1/runs/{id}/artifacts/{name}", { params: { path: { id, name } }, parseAs: "text" }));
  return { text, volume: new VolumeData(text, "cube") };
}

/** Viewer draws a molecule with both lobes of an orbital. cubes are artifacts of one molecule. */
export default function Viewer({ cubes }: { cubes: string[] }): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const viewer = useRef<GLViewer>(null);
  const [path, setPath] = useState(cubes[0]!);
  const [isovalue, setIsovalue] = useState(0.05);
  const [level, theme] = [useSettled(isovalue, 60), useTheme()];
  const cube = useQuery({
    queryKey: ["cube", path],
    queryFn: () => readCube(path),
    staleTime: Infinity,
    gcTime: 60_000,
    structuralSharing: false,
  });

  useEffect(() => {
    viewer.current?.removeAllShapes();
    if (!cube.data) return void viewer.current?.render(); // the last orbital must not stand under the next one's name
    if (!viewer.current) {
      viewer.current = createViewer(frame.current, { antialias: true, minimumZoomToDistance: 1.5 });
      viewer.current.addModel(cube.data.text, "cube").setStyle({}, { stick: { radius: 0.1 }, sphere: { scale: 0.2 } });
      viewer.current.zoomTo().zoom(0.8).rotate(20, "y").rotate(30, "x");
    }
    const shown = viewer.current.setBackgroundColor(colour("sunken"), 1);
    for (const { sign, color, wireframe } of lobes)
      shown.addIsosurface(cube.data.volume, { isoval: sign * level, color, wireframe, opacity: wireframe ? 1 : 0.85, smoothness: 3 });
    shown.render();
  }, [cube.data, level, theme]);
  useEffect(() => () => void viewer.current?.clear(), []);

  const steer = (event: KeyboardEvent): void => {
    const [turn, zoom] = [turns[event.key], { "+": 1.2, "=": 1.2, "-": 1 / 1.2 }[event.key]];
    if (turn) viewer.current?.rotate(...turn);
    if (zoom) viewer.current?.zoom(zoom);
    if (turn) event.preventDefault();
  };
  return (
    <figure className="block">
      <figcaption className="row spread">
        <Select
          className="inline"
          label="Orbital"
          options={cubes.map((one) => [one, nameOf(one)] as const)}
          value={path}
          onChange={setPath}
        />
        <span className="field inline isovalue">
          <label className="row">
            Isovalue{" "}
            <input type="range" min={0.005} max={0.3} step={0.005} value={isovalue} onChange={(e) => setIsovalue(e.target.valueAsNumber)} />
          </label>
          <output>±{isovalue.toFixed(3)}</output>
        </span>
      </figcaption>
      <Awaiting query={cube} what="the cube" />
      <div
        ref={frame}
        className="molecule"
        role="img"
        aria-label={`The ${nameOf(path)} at ±${level}`}
        aria-busy={!cube.data}
        tabIndex={0}
        onKeyDown={steer}
      />
      <small className="row">
        {lobes.map(({ name, color }) => (
          <span key={name} className="lobe" style={{ "--lobe": color } as CSSProperties}>
            {name}
          </span>
        ))}
        <span className="gap" /> Drag or use the arrow keys to turn it; scroll, + or − to zoom.
      </small>
    </figure>
  );
}
