// Package term renders blocks as text for a terminal. Whatever it is given passes
// through block.Plain, so the only escape sequences in its output are its own colours.
// No result ends in a newline.
package term

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"tandem/internal/block"
)

// A Renderer draws for one terminal.
type Renderer struct {
	// Width is in columns. With 0, as for a pipe, text is not wrapped and charts take 80.
	Width  int
	Colour bool
}

// Block renders any block under its title.
func (r Renderer) Block(b block.Block) string {
	var body string
	switch {
	case b.Chart != nil:
		return r.Chart(b.Title, *b.Chart)
	case b.Table != nil:
		body = r.Table(b.Table.Columns, b.Table.Rows)
	case b.Type == "lines":
		var lines []string
		for _, line := range b.Lines {
			lines = append(lines, wrap(block.Line(line), r.Width)...)
		}
		body = strings.Join(lines, "\n")
	case b.Type == "diff":
		body = r.diff(b.Lines)
	case b.Panel != nil:
		body = r.panel(*b.Panel)
	case b.Form != nil:
		body = r.form(*b.Form)
	case b.Image != nil:
		body = "Image: " + block.Line(b.Image.Path)
	case len(b.JSON) > 0:
		var indented bytes.Buffer
		body = block.Plain(string(b.JSON))
		if json.Indent(&indented, b.JSON, "", "  ") == nil {
			body = block.Plain(indented.String())
		}
	default:
		body = r.Markdown(b.Text)
	}
	return r.titled(b.Title, body)
}

// Progress is one line: a bar, the count, and the time left if there is any.
func (r Renderer) Progress(done, total int, left time.Duration) string {
	total = max(total, 0)
	done = min(max(done, 0), total)
	count := fmt.Sprintf(" %*d/%d", len(fmt.Sprint(total)), done, total)
	size := min(max(r.canvasWidth()-len(count)-len("  59m59s left")-1, 4), 40)
	if left > 0 && done < total {
		count += fmt.Sprintf("  %s left", max(left.Round(time.Second), time.Second))
	}
	full := size * done / max(total, 1)
	return r.paint(accent(), strings.Repeat("█", full)) + r.paint(faint(), strings.Repeat("░", size-full)) + count
}

func (r Renderer) titled(title, body string) string {
	if title == "" {
		return body
	}
	return strings.TrimSuffix(r.paint(bold(), block.Line(title))+"\n"+body, "\n")
}

func (r Renderer) canvasWidth() int {
	if r.Width <= 0 {
		return 80
	}
	return r.Width
}

func bold() lipgloss.Style   { return lipgloss.NewStyle().Bold(true) }
func faint() lipgloss.Style  { return lipgloss.NewStyle().Faint(true) }
func accent() lipgloss.Style { return lipgloss.NewStyle().Foreground(lipgloss.Cyan) }

// paint styles one line of text that is already safe.
func (r Renderer) paint(style lipgloss.Style, line string) string {
	if !r.Colour || line == "" {
		return line
	}
	return style.Render(line)
}

func widthOf(s string) int {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return ansi.StringWidth(s)
		}
	}
	return len(s)
}

// wrap breaks a line at spaces alone: library wrappers also break at hyphens and
// within long words, which would cut a channel's name or part a number from its sign.
func wrap(line string, width int) []string {
	if width <= 0 || widthOf(line) <= width {
		return []string{line}
	}
	var lines []string
	start, at, used := 0, 0, 0
	for word := range strings.SplitSeq(line, " ") {
		size := widthOf(word)
		if used > 0 && size > 0 && used+size > width {
			lines, start, used = append(lines, strings.TrimRight(line[start:at], " ")), at, 0
		}
		at, used = at+len(word)+1, used+size+1
	}
	return append(lines, line[start:])
}
