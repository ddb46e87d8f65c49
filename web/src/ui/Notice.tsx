import { CircleAlert, CircleCheck, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { Component, Fragment, Suspense, type ReactNode } from "react";
import { Link } from "wouter";
import type { Paged } from "../api/queries";
import type { Tone } from "./Badge";
import { sentence, visible } from "./format";
import { inConsoleTerms } from "./hints";
import { noteInConsoleTerms } from "./notes";

const icons: Record<Tone, LucideIcon> = { plain: Info, info: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

export function Notice({ tone, children, action }: { tone: Tone; children: ReactNode; action?: ReactNode }): ReactNode {
  const Icon = icons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
      {action}
    </div>
  );
}

/** Hint says what to do next, in the console's buttons and pages. */
export function Hint({ text: hint }: { text: string }): ReactNode {
  return inConsoleTerms(visible(hint)).map(({ text, href }, i) => {
    const words = text.split("`").map((part, j) => (j % 2 ? <code key={j}>{part}</code> : part));
    return <Fragment key={i}>{href ? <Link href={href}>{words}</Link> : words} </Fragment>;
  });
}

/** Failure says what went wrong and what to do next, if anything has. */
export function Failure({ error, retry }: { error?: { message: string; hint?: string } | null; retry?: () => unknown }): ReactNode {
  if (!error) return null;
  return (
    <Notice tone="bad" action={retry && <button onClick={() => void retry()}>Try again</button>}>
      <strong>{sentence(visible(noteInConsoleTerms(error.message)))}</strong> <Hint text={error.hint ?? ""} />
    </Notice>
  );
}

export function Working({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="loading" role="status">
      <LoaderCircle /> {children}
    </p>
  );
}

export function Loading({ what }: { what: string }): ReactNode {
  return <Working>Loading {what}…</Working>;
}

interface Query {
  isPending: boolean;
  error: Error | null;
  refetch: () => unknown;
}

/** Awaiting shows a query's wait or failure, and nothing once it has succeeded. */
export function Awaiting({ query, what }: { query: Query; what: string }): ReactNode {
  return query.isPending ? <Loading what={what} /> : <Failure error={query.error} retry={query.refetch} />;
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

export function More({ of, label = "Show older" }: { of: Paged<unknown>; label?: string }): ReactNode {
  return (
    of.hasNextPage && (
      <button className="more" disabled={of.isFetchingNextPage} onClick={() => void of.fetchNextPage()}>
        {label}
      </button>
    )
  );
}

/** A Part loads on demand and fails alone, so that nothing in it can take the emergency stop off the screen. */
export class Part extends Component<{ what: string; children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  render(): ReactNode {
    const { what, children } = this.props;
    if (!this.state.error) return <Suspense fallback={<Loading what={what} />}>{children}</Suspense>;
    return (
      <Notice tone="bad" action={<button onClick={() => location.reload()}>Reload</button>}>
        <strong>The console cannot show {what}.</strong> {this.state.error.message}
      </Notice>
    );
  }
}
