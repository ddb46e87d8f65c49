import { createContext, lazy, type ReactNode } from "react";
import type { Block } from "../api/types";
import { Part } from "../ui/Notice";

const Registry = lazy(() => import("./Registry"));
const Markdown = lazy(() => import("./Markdown"));

/** Answer sends a form's values as the conversation's next message. Outside a conversation there is none. */
export const Answer = createContext<((message: string) => Promise<unknown>) | undefined>(undefined);

/** NextMessage is what was said after the turn that a form is in, which may be its answer. */
export const NextMessage = createContext<string | undefined>(undefined);

/** Blocks tells onDrawn whether they are on the screen, since what draws them may load late, or fail. */
export function Blocks({ of, onDrawn }: { of?: Block[] | null; onDrawn?: (drawn: boolean) => void }): ReactNode {
  return (
    !!of?.length && (
      <Part what="the results">
        <Registry blocks={of} onDrawn={onDrawn} />
      </Part>
    )
  );
}

/** Prose is a model's words. */
export function Prose({ text }: { text: string }): ReactNode {
  return (
    <Part what="the reply">
      <Markdown text={text} />
    </Part>
  );
}
