import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import gfm from "remark-gfm";
import { visible } from "../ui/format";
import { Plain } from "../ui/Layout";

const heading = ({ children }: { children?: ReactNode }): ReactNode => (
  <p>
    <strong>{children}</strong>
  </p>
);

/** A model's words may carry what it read in a log, so nothing in them loads, links or looks like a control. */
const inert: Components = {
  a: ({ href, children }) =>
    children === href || `mailto:${children as string}` === href ? (
      children
    ) : (
      <>
        {children} ({href})
      </>
    ),
  img: ({ alt, src }) => `${alt} (${src})`,
  input: ({ checked }) => (checked ? "[x]" : "[ ]"),
  pre: ({ children }) => <Plain label="Code">{children}</Plain>,
  table: ({ children }) => (
    <div className="table" tabIndex={0} role="group" aria-label="Table">
      <table>{children}</table>
    </div>
  ),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((level) => [`h${level}`, heading])),
};

interface Node {
  value?: string;
  properties?: { alt?: string };
  children?: Node[];
}

/** spellOut covers the control characters that were written as entities, which the parser has decoded. */
function spellOut(node: Node): void {
  if (node.value) node.value = visible(node.value);
  if (node.properties?.alt) node.properties.alt = visible(node.properties.alt);
  node.children?.forEach(spellOut);
}

/** Markdown gives text its emphasis, lists, tables and code. HTML in it is shown as it was written. */
export default memo(function Markdown({ text }: { text: string }): ReactNode {
  const source = visible(text.replaceAll("\r\n", "\n"));
  // Stars within a word are a channel pattern's or a product's, and must not vanish.
  const em = ({ node, children }: ExtraProps & { children?: ReactNode }): ReactNode => {
    const [start = 0, end] = [node?.position?.start.offset, node?.position?.end.offset];
    return /[\w:/.-]/.test(source.charAt(start - 1)) ? source.slice(start, end) : <em>{children}</em>;
  };
  return (
    <div className="prose">
      <ReactMarkdown remarkPlugins={[[gfm, { singleTilde: false }]]} rehypePlugins={[() => spellOut]} components={{ ...inert, em }}>
        {source}
      </ReactMarkdown>
    </div>
  );
});
