import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Undo2 } from "lucide-react";
import { useRef, useState, type ReactNode } from "react";
import { api, call } from "../api/client";
import { useMay, useMayControl } from "../api/queries";
import { useStop } from "../api/stop";
import type { Run } from "../api/types";
import { readDraft, useDraft } from "../ui/draft";
import { Failure, Notice } from "../ui/Notice";
import { StopOutcome } from "../ui/StopOutcome";

interface Props {
  thread?: string;
  send: (message: string) => Promise<unknown>;
  /** The turn that has not ended yet. */
  busy?: Run;
  picker: ReactNode;
  suggestions?: string[];
}

/** commandOf reads a message such as "/stop smoke in cell 3". A path is no command. */
function commandOf(text: string): { name: string; rest: string } | undefined {
  const [, name, rest = ""] = /^\/([a-z]+)(?:[\s!.,:]+(.*))?$/is.exec(text.trim()) ?? [];
  return name ? { name: name.toLowerCase(), rest } : undefined;
}

/** Composer keeps what was typed until the server has taken it. /stop works at any time, and never reaches a model. */
export function Composer({ thread = "", send, busy, picker, suggestions }: Props): ReactNode {
  const draft = `message ${thread}`;
  const [text, setText] = useDraft(draft, "");
  const box = useRef<HTMLTextAreaElement>(null);
  const [unknown, setUnknown] = useState("");
  const sending = useMutation({
    mutationFn: send,
    onSuccess: (_, sent) => (box.current?.value ?? readDraft(draft, "")) === sent && setText(""),
  });
  const cancel = useMutation({ mutationFn: (id: string) => call(api.POST("/api/v1/runs/{id}/cancel", { params: { path: { id } } })) });
  const mayCancel = useMayControl(busy);
  const stop = useStop();
  const command = commandOf(text);
  const ready = !!command || (text.trim() !== "" && !busy && !sending.isPending);
  const submit = (event: { preventDefault: () => void }): void => {
    event.preventDefault();
    setUnknown(command && command.name !== "stop" ? command.name : "");
    if (command?.name === "stop") {
      stop.mutate(command.rest || "typed in the chat");
      setText("");
    } else if (ready && !command) {
      sending.mutate(text);
    }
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
      <StopOutcome stop={stop} />
      {unknown && <Notice tone="warn">Nothing was sent or stopped: /{unknown} is not a command here. The only one is /stop.</Notice>}
      <div className="box">
        <textarea
          ref={box}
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
          {busy && mayCancel && (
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
