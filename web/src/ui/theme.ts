import { useSyncExternalStore } from "react";

export type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const watchers = new Set<() => void>();

// Only apply reads the system's choice: in Chromium, reading it just as it changes swallows the event.
let current: Theme = "light";

function apply(): void {
  const chosen = localStorage.getItem("theme");
  document.documentElement.dataset.theme = current = chosen === "dark" || (chosen !== "light" && system.matches) ? "dark" : "light";
  for (const watcher of watchers) watcher();
}

system.addEventListener("change", apply);
apply();

export function chooseTheme(theme: Theme): void {
  localStorage.setItem("theme", theme);
  apply();
}

function watch(watcher: () => void): () => void {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}

export function useTheme(): Theme {
  return useSyncExternalStore(watch, () => current);
}

/** colour is one of the theme's, for a canvas. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
