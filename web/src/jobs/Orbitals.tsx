import { Atom } from "lucide-react";
import { lazy, useState, type ReactNode } from "react";
import type { Run } from "../api/types";
import { Part } from "../ui/Notice";

const Viewer = lazy(() => import("./Viewer"));

/** Orbitals shows a run's cubes. A browser has few WebGL contexts, so one that is not eager waits to be asked. */
export function Orbitals({ run, eager }: { run: Run; eager: boolean }): ReactNode {
  const [asked, setAsked] = useState(false);
  const cubes = run.artifacts?.filter((path) => path.endsWith(".cube")) ?? [];
  if (cubes.length === 0 || run.state !== "done") return null;
  if (!eager && !asked)
    return (
      <button className="more" onClick={() => setAsked(true)}>
        <Atom /> Show the orbitals
      </button>
    );
  return (
    <Part what="the 3D viewer">
      <Viewer cubes={cubes} />
    </Part>
  );
}
