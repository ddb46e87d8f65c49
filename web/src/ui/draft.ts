import { useState } from "react";

/** saveDraft keeps what was typed for as long as this tab is open, and its person is logged in. */
export function saveDraft(name: string, value: unknown): void {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(name); // there is no room, and an older draft must not pass for this one
  }
}

export function readDraft<T>(name: string, blank: T): T {
  return (JSON.parse(sessionStorage.getItem(name) ?? "null") as T | null) ?? blank;
}

/** useDraft is useState for what must outlast a visit to another page, or a reload. Key the component by name. */
export function useDraft<T>(name: string, blank: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => readDraft(name, blank));
  const set = (next: T): void => {
    saveDraft(name, next);
    setValue(next);
  };
  return [value, set];
}
