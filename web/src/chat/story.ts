import type { Event, Schemas } from "../api/types";
import { noteInConsoleTerms } from "../ui/notes";

export type Beat =
  | { type: "words"; text: string; streaming: boolean }
  | { type: "notice"; text: string }
  | { type: "call"; call: Schemas["LlmCall"]; result?: Schemas["AgentToolResult"] }
  | { type: "run"; id: string };

/** storyOf folds a turn's events into what a reader sees, in order: words, tool calls, and the runs that those started. */
export function storyOf(turn: string, events: Event[]): Beat[] {
  const story: Beat[] = [];
  const started = new Set([turn]);
  for (const event of events) {
    const last = story.at(-1);
    const draft = last?.type === "words" && last.streaming ? last : undefined;
    if (event.run && !started.has(event.run)) {
      started.add(event.run);
      story.push({ type: "run", id: event.run });
    }
    if (event.run !== turn) continue;
    if (event.type === "model.text") {
      if (draft) draft.text += event.data.text;
      else story.push({ type: "words", text: event.data.text, streaming: true });
    } else if (event.type === "model.reply" || event.type === "model.retry" || event.type === "run.state") {
      if (draft) story.pop(); // the reply has the whole text; after anything else the draft is void
      if (event.type === "model.retry") story.push({ type: "notice", text: event.data.text });
      if (event.type === "model.reply" && event.data.text) {
        const { model, text } = event.data;
        story.push({ type: "words", text: model === "phrases" ? noteInConsoleTerms(text) : text, streaming: false });
      }
    } else if (event.type === "model.compacted") {
      story.push({ type: "notice", text: event.data.text });
    } else if (event.type === "tool.call") {
      story.push({ type: "call", call: event.data });
    } else if (event.type === "tool.result") {
      const asked = story.findLast((beat) => beat.type === "call" && beat.call.id === event.data.id);
      if (asked?.type === "call") asked.result = event.data;
    }
  }
  return story;
}

/** partsOf tells a person's message from the demand for a structured result that the runtime may have added to it. */
export function partsOf(whole: string): [asked: string, added: string] {
  const message = whole.replace(/\n\n\[Tandem\] Begin by calling \w+\./, "");
  const at = message.lastIndexOf("\n\n[Tandem] Before you answer, call give_result");
  return at < 0 ? [message, ""] : [message.slice(0, at), message.slice(at + 2)];
}
