import { BellPlus } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { useMay } from "../api/queries";

/** WatchButton leads from a channel's tile to the form for a watch on it. */
export function WatchButton({ channel }: { channel: string }): ReactNode {
  const [, navigate] = useLocation();
  return (
    useMay("agent") && (
      <button
        className="icon watch"
        title="Add a watch"
        aria-label={`Add a watch on ${channel}`}
        onClick={() => navigate(`/watches?${new URLSearchParams({ channel })}`)}
      >
        <BellPlus />
      </button>
    )
  );
}
