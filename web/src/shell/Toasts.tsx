import { X } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { listen } from "../api/connection";
import type { Event } from "../api/types";
import { warning } from "../budgets/meter";
import { moment, visible } from "../ui/format";
import { firingAddress, happened } from "../watches/words";

interface Toast {
  id: string;
  title: string;
  text: string;
  href: string;
}

function toastOf(event: Event): Toast | undefined {
  if (event.type === "approval.pending")
    return { id: event.data.id, title: "Approval needed", text: event.data.summary, href: `/approvals/${event.data.id}` };
  if (event.type === "budget.warning")
    return { id: String(event.seq), title: "Budget warning", text: warning(event.data), href: "/budgets" };
  if (event.type !== "watch.fired" && event.type !== "watch.diagnosed") return undefined;
  const { watch, time, diagnosis } = event.data;
  const outcome = diagnosis?.state === "failed" ? "The diagnosis failed" : "Findings to review";
  const title = event.type === "watch.fired" ? `Watch ${watch} fired at ${moment(time)}` : `${outcome}: watch ${watch}`;
  return { id: `watch ${watch}`, title: visible(title), text: happened(event.data), href: firingAddress(event.data) };
}

/** withToast keeps the latest three of each sort, so that a flood of firings cannot push out an approval. A watch has only its latest. */
function withToast(all: Toast[], toast: Toast): Toast[] {
  const section = ({ href }: Toast): string | undefined => href.split("/")[1];
  const others = all.filter(({ id }) => id !== toast.id);
  const dropped = others.filter((other) => section(other) === section(toast)).slice(0, -2);
  return [...others.filter((other) => !dropped.includes(other)), toast];
}

function notifyDesktop({ id, title, text }: Toast, show: () => void): void {
  if (document.hasFocus() || !("Notification" in window) || Notification.permission !== "granted") return;
  try {
    new Notification(title, { body: visible(text), tag: id }).onclick = () => {
      window.focus();
      show();
    };
  } catch {
    // Chrome on Android grants the permission, and then lets only a service worker notify.
  }
}

/** Toasts announce what needs a person, and also on the desktop while this tab is out of sight. */
export function Toasts(): ReactNode {
  const [toasts, setToasts] = useState<Toast[]>([]);
  const [path, navigate] = useLocation();
  useEffect(() => {
    const remove = (id: string): void => setToasts((all) => all.filter((toast) => toast.id !== id));
    return listen((events) => {
      for (const event of events) {
        if (event.type.startsWith("approval.")) remove((event.data as { id: string }).id);
        const toast = toastOf(event);
        if (!toast) continue;
        notifyDesktop(toast, () => navigate(toast.href));
        if (document.querySelector(`[data-shows~="${event.root}"]`) && event.type === "approval.pending") continue; // it appears in place
        setToasts((all) => withToast(all, toast));
        if (event.type === "budget.warning") setTimeout(() => remove(toast.id), 15_000); // the others wait for a person
      }
    });
  }, [navigate]);
  return (
    <aside className="toasts" aria-label="Notifications" aria-live="polite">
      {toasts
        .filter((toast) => toast.href !== path)
        .map((toast) => {
          const dismiss = (): void => setToasts(toasts.filter((other) => other !== toast));
          return (
            <div key={toast.id} className="toast">
              <Link href={toast.href} onClick={dismiss}>
                <strong>{toast.title}</strong> <span>{visible(toast.text)}</span>
              </Link>
              <button className="icon" aria-label="Dismiss" onClick={dismiss}>
                <X />
              </button>
            </div>
          );
        })}
    </aside>
  );
}
