import { lazy, type ReactNode } from "react";
import { Part } from "../ui/Notice";
import type { PlotProps } from "./Plot";

const Drawn = lazy(() => import("./Plot"));

export function Plot(props: PlotProps): ReactNode {
  return (
    <Part what="the plot">
      <Drawn {...props} />
    </Part>
  );
}

/** labelled is a name with its units, as an axis shows it. */
export function labelled(name: string, units?: string): string {
  return units ? `${name} (${units})` : name;
}
