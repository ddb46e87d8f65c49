import { useEffect, useState } from "react";
import { useSearchParams } from "wouter";
import { serverNow } from "../api/clock";

/** useSettled follows a value once it has stopped changing, as typing does. */
export function useSettled<T extends string | number>(value: T, milliseconds = 250): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

/** useNow is the server's clock, each second. */
export function useNow(): number {
  const [now, setNow] = useState(serverNow);
  useEffect(() => {
    const timer = setInterval(() => setNow(serverNow()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

/** useParameter keeps a filter in the address, so that it survives a reload and can be passed on. */
export function useParameter(name: string): [string, (value: string) => void] {
  const [parameters, setParameters] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next, { replace: true });
  };
  return [parameters.get(name) ?? "", set];
}
