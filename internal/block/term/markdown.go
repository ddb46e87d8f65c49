package term

import (
	"bufio"
	"fmt"
	"html"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	escaping "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"

	"tandem/internal/block"
)

// Markdown renders CommonMark with tables. HTML is shown as typed, a link shows its
// address, line breaks stay, and the stars of a pattern such as SR*-HSTR-*:I are kept.
func (r Renderer) Markdown(source string) string {
	d := document{r, []byte(block.Plain(source))}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(d.source))
	return strings.Join(d.children(root, r.Width, true), "\n")
}

type document struct {
	Renderer
	source []byte
}

func (d document) children(parent ast.Node, width int, spaced bool) []string {
	var lines []string
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		more := d.lines(node, width)
		if spaced && len(lines) > 0 && len(more) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, more...)
	}
	return lines
}

func (d document) lines(node ast.Node, width int) []string {
	within := func(indent int) int { return max(width-indent, min(width, 10)) }
	switch node := node.(type) {
	case *ast.Heading:
		return d.prose(node, bold(), width)
	case *ast.Paragraph, *ast.TextBlock:
		return d.prose(node, lipgloss.NewStyle(), width)
	case *ast.ThematicBreak:
		return []string{d.paint(faint(), strings.Repeat("─", min(d.canvasWidth(), 40)))}
	case *ast.Blockquote:
		bar := d.paint(faint(), "│") + " "
		return prefixed(d.children(node, within(2), true), bar, bar)
	case *ast.List:
		var lines []string
		for item, n := node.FirstChild(), node.Start; item != nil; item, n = item.NextSibling(), n+1 {
			bullet := "• "
			if node.IsOrdered() {
				bullet = fmt.Sprintf("%s. ", d.itemNumber(item, n))
			}
			body := d.children(item, within(widthOf(bullet)), !node.IsTight)
			if len(body) == 0 {
				body = []string{""}
			}
			lines = append(lines, prefixed(body, bullet, strings.Repeat(" ", widthOf(bullet)))...)
		}
		return lines
	case *tables.Table:
		var rows [][]string
		unstyled := document{source: d.source}
		for row := node.FirstChild(); row != nil; row = row.NextSibling() {
			var cells []string
			for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
				cells = append(cells, unstyled.inlines(cell, lipgloss.NewStyle()))
			}
			rows = append(rows, cells)
		}
		return strings.Split(Renderer{width, d.Colour}.Table(rows[0], rows[1:]), "\n")
	case *ast.HTMLBlock:
		typed := string(node.Lines().Value(d.source))
		if node.HasClosure() {
			typed += string(node.ClosureLine.Value(d.source))
		}
		return strings.Split(strings.TrimSuffix(typed, "\n"), "\n")
	default:
		var lines []string
		for line := range strings.Lines(string(node.Lines().Value(d.source))) {
			lines = append(lines, "  "+d.paint(accent(), strings.TrimSuffix(line, "\n")))
		}
		return lines
	}
}

// itemNumber is the number as typed: a list of actions 1, 3 and 4 must not read 1, 2 and 3.
func (d document) itemNumber(item ast.Node, counted int) string {
	if at := item.Pos(); at >= 0 && at < len(d.source) {
		typed := strings.TrimLeft(string(d.source[at:min(at+16, len(d.source))]), " \t")
		if digits := len(typed) - len(strings.TrimLeft(typed, "0123456789")); digits > 0 {
			return typed[:digits]
		}
	}
	return fmt.Sprint(counted)
}

func prefixed(lines []string, first, others string) []string {
	for i, line := range lines {
		lines[i], first = strings.TrimRight(first+line, " "), others
	}
	return lines
}

func (d document) prose(node ast.Node, style lipgloss.Style, width int) []string {
	var lines []string
	for line := range strings.Lines(d.inlines(node, style)) {
		lines = append(lines, wrap(strings.TrimSuffix(line, "\n"), width)...)
	}
	return lines
}

func (d document) inlines(parent ast.Node, style lipgloss.Style) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		out.WriteString(d.inline(node, style))
	}
	return out.String()
}

func (d document) inline(node ast.Node, style lipgloss.Style) string {
	switch node := node.(type) {
	case *ast.Text:
		typed := string(node.Value(d.source))
		if !node.IsRaw() {
			typed = decoded(typed)
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			return d.words(typed, style) + "\n"
		}
		return d.words(typed, style)
	case *ast.CodeSpan:
		return d.inlines(node, style.Foreground(lipgloss.Cyan))
	case *ast.Emphasis:
		// One star may be a wildcard or a product, and dropping it would change what was said.
		if at := node.Pos(); node.Level == 1 && at >= 0 && d.source[at] == '*' && !d.standsApart(node) {
			return d.words("*", style) + d.inlines(node, style) + d.words("*", style)
		}
		if node.Level == 1 {
			return d.inlines(node, style.Italic(true))
		}
		return d.inlines(node, style.Bold(true))
	case *ast.Link:
		return d.link(node, node.Destination, style)
	case *ast.Image:
		return d.link(node, node.Destination, style)
	case *ast.AutoLink:
		return d.words(string(node.Label(d.source)), style)
	case *ast.RawHTML:
		return d.words(string(node.Segments.Value(d.source)), style)
	}
	return d.inlines(node, style)
}

// standsApart reports whether emphasis is around ordinary words, not within or around a name.
func (d document) standsApart(node *ast.Emphasis) bool {
	if before, ok := node.PreviousSibling().(*ast.Text); ok && !before.SoftLineBreak() && !before.HardLineBreak() {
		if typed := before.Value(d.source); len(typed) > 0 && !strings.ContainsRune(" (\"", rune(typed[len(typed)-1])) {
			return false
		}
	}
	inner, ok := node.FirstChild().(*ast.Text)
	if !ok {
		return true
	}
	typed := string(inner.Value(d.source))
	return strings.Contains(typed, " ") || !strings.ContainsAny(typed, ":/_0123456789") && typed != strings.ToUpper(typed)
}

func (d document) link(node ast.Node, destination []byte, style lipgloss.Style) string {
	return d.inlines(node, style) + " " + d.words("("+decoded(string(destination))+")", faint())
}

// words styles each word alone, so that a line can be broken between any two.
func (d document) words(s string, style lipgloss.Style) string {
	words := strings.Split(block.Line(s), " ")
	for i, word := range words {
		words[i] = d.paint(style, word)
	}
	return strings.Join(words, " ")
}

// decoded resolves backslash escapes and entities in one pass, which goldmark does only on the way to HTML.
func decoded(typed string) string {
	if !strings.ContainsAny(typed, `\&`) {
		return typed
	}
	var escaped strings.Builder
	w := bufio.NewWriter(&escaped)
	escaping.DefaultWriter.Write(w, []byte(typed))
	w.Flush()
	return html.UnescapeString(escaped.String())
}
