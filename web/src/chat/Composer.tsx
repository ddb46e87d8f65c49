import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import { useMay } from "../api/queries";
import type { Run } from "../api/types";
import { Failure } from "../ui/Notice";

interface Props {
  send: (message: string) => Promise<unknown>;
  /** The turn that has not ended yet. */
  busy?: Run;
  picker: ReactNode;
  suggestions?: string[];
}

/** Composer keeps what was typed until the server has taken it. */
export function Composer({ send, busy, picker, suggestions }: Props): ReactNode {
  const [text, setText] = useState("");
  const sending = useMutation({ mutationFn: send, onSuccess: (_, sent) => setText((now) => (now === sent ? "" : now)) });
  const cancel = useMutation({ mutationFn: (id: string) => call(api.POST("/api/v1/runs/{id}/cancel", { params: { path: { id } } })) });
  const ready = text.trim() !== "" && !busy && !sending.isPending;
  const submit = (event: { preventDefault: () => void }): void => {
    event.preventDefault();
    if (ready) sending.mutate(text);
  };
  if (!useMay("agent"))
    return <p className="composer quiet">A viewer can read conversations. To write, log in with an operator’s token.</p>;
  return (
    <form className="composer" onSubmit={submit}>
      {suggestions && (
        <div className="suggestions">
          {suggestions.map((one) => (
            <button key={one} type="button" disabled={sending.isPending} onClick={() => sending.mutate(one)}>
              {one}
            </button>
          ))}
        </div>
      )}
      <Failure error={sending.error ?? cancel.error} />
      <div className="box">
        <textarea
          aria-label="Message"
          placeholder={busy?.state === "waiting" ? "Waiting for the work above…" : "Ask, or say what to do"}
          autoFocus
          value={text}
          onChange={(e) => setText(e.target.value)}
          onKeyDown={(e) => e.key === "Enter" && !e.shiftKey && !e.nativeEvent.isComposing && submit(e)}
        />
        <div className="row">
          {picker}
          <span className="gap" />
          {busy && (
            <button type="button" title="A plan under way is rolled back" onClick={() => cancel.mutate(busy.id)}>
              <Undo2 /> Cancel this turn
            </button>
          )}
          <button className="primary" disabled={!ready}>
            <ArrowUp /> Send
          </button>
        </div>
      </div>
    </form>
  );
}
