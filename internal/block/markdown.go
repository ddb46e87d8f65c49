package block

import "strings"

// Markdown writes the tables and lines among blocks as Markdown in which none of their text is markup.
func Markdown(blocks []Block) string {
	var parts []string
	for _, b := range blocks {
		if b.Table == nil && len(b.Lines) == 0 {
			continue
		}
		if b.Title != "" {
			parts = append(parts, "## "+escaped(b.Title))
		}
		for _, line := range b.Lines {
			parts = append(parts, escaped(line))
		}
		if b.Table != nil {
			lines := []string{tableRow(b.Table.Columns), "|" + strings.Repeat("---|", len(b.Table.Columns))}
			for _, row := range b.Table.Rows {
				lines = append(lines, tableRow(row))
			}
			parts = append(parts, strings.Join(lines, "\n"))
		}
	}
	return strings.Join(parts, "\n\n") + "\n"
}

func tableRow(cells []string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + escaped(cell) + " |"
	}
	return row
}

// escaped puts a backslash before whatever could start a link, an image, HTML, emphasis, code, a heading or a new cell.
func escaped(text string) string {
	var out strings.Builder
	for _, r := range strings.TrimSpace(Line(text)) {
		if strings.ContainsRune("\\`*_[]<>|#&~", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
