import { objection, schemas, type Props } from "./schemas"; // first, since it sets up Zod for Tambo too
import { ComponentRenderer, TamboRegistryProvider, type TamboComponent } from "@tambo-ai/react";
import { memo, useDeferredValue, useEffect, useId, type ComponentType, type ReactNode } from "react";
import type { Block } from "../api/types";
import { visible } from "../ui/format";
import { noteInConsoleTerms } from "../ui/notes";
import { Notice } from "../ui/Notice";
import { FormView } from "./FormView";
import { ChartView, DiffView, ImageView, JsonView, LinesView, PanelView, TableView, TextView } from "./views";

const views: { [Type in keyof typeof schemas]: ComponentType<Props<Type>> } = {
  text: TextView,
  lines: LinesView,
  diff: DiffView,
  json: JsonView,
  table: TableView,
  chart: ChartView,
  image: ImageView,
  panel: PanelView,
  form: FormView,
};

const components = (Object.keys(schemas) as (keyof typeof schemas)[]).map((name): TamboComponent => ({
  name,
  description: `A block of type ${name}`,
  component: views[name],
  propsSchema: schemas[name],
}));

/** withConsoleTerms rewrites the advice among Tandem's notes, which have no title. A log or a model's rationale has one. */
function withConsoleTerms(block: Block): Block {
  return block.type === "lines" && !block.title ? { ...block, lines: block.lines?.map(noteInConsoleTerms) } : block;
}

/** Tambo would draw a block that fails its schema, so that is checked first. */
const Checked = memo(function Checked({ block }: { block: Block }): ReactNode {
  const id = useId();
  const wrong = objection(block);
  if (block.type === "lines" && !block.title && !block.lines?.length) return null;
  return (
    <figure className="block">
      {block.title && <figcaption>{visible(noteInConsoleTerms(block.title))}</figcaption>}
      {wrong ? (
        <>
          <Notice tone="warn">
            This {block.type} block is shown as it came, because {wrong}.
          </Notice>
          <JsonView json={block} />
        </>
      ) : (
        <ComponentRenderer
          content={{ type: "component", id, name: block.type, props: withConsoleTerms(block), streamingState: "done" }}
          threadId=""
          messageId={id}
        />
      )}
    </figure>
  );
});

/** Registry draws blocks through Tambo's registry alone, which needs no key and calls no service. */
export default function Registry({ blocks, onDrawn }: { blocks: Block[]; onDrawn?: (drawn: boolean) => void }): ReactNode {
  const registered = useDeferredValue(true, false); // the provider registers its components after its first render
  useEffect(() => {
    onDrawn?.(registered);
    return () => onDrawn?.(false);
  }, [onDrawn, registered]);
  return (
    <TamboRegistryProvider components={components}>
      {registered && blocks.map((block, i) => <Checked key={i} block={block} />)}
    </TamboRegistryProvider>
  );
}
