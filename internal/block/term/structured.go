package term

import (
	"cmp"
	"strings"

	"charm.land/lipgloss/v2"

	"tandem/internal/block"
)

// diff never wraps a line, since the start of the next row could pass for a line of the diff.
func (r Renderer) diff(lines []string) string {
	styles := map[byte]lipgloss.Style{'+': lipgloss.NewStyle().Foreground(lipgloss.Green), '-': lipgloss.NewStyle().Foreground(lipgloss.Red), '@': accent()}
	shown := make([]string, len(lines))
	for i, line := range lines {
		if shown[i] = block.Line(strings.ReplaceAll(line, "\t", "    ")); line != "" {
			shown[i] = r.paint(styles[line[0]], shown[i])
		}
	}
	return strings.Join(shown, "\n")
}

func (r Renderer) panel(p block.Panel) string {
	width := 0
	for _, item := range p.Items {
		width = max(width, widthOf(block.Line(item.Label)))
	}
	lines := make([]string, len(p.Items))
	for i, item := range p.Items {
		label := block.Line(item.Label)
		lines[i] = r.paint(faint(), label) + strings.Repeat(" ", width-widthOf(label)+2) + r.paint(bold(), block.Line(strings.TrimSpace(item.Value+" "+item.Units)))
		if item.Status != "" {
			lines[i] += "  [" + block.Line(item.Status) + "]"
		}
	}
	return strings.Join(lines, "\n")
}

func (r Renderer) form(f block.Form) string {
	rows := make([][]string, len(f.Fields))
	for i, field := range f.Fields {
		takes := cmp.Or(strings.Join(field.Choices, ", "), field.Type)
		if field.Required {
			takes += " (required)"
		}
		rows[i] = []string{cmp.Or(field.Label, field.Name), takes, field.Default}
	}
	return r.Table([]string{"Field", "Takes", "Default"}, rows)
}
