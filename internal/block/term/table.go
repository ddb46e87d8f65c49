package term

import (
	"strconv"
	"strings"

	"tandem/internal/block"
)

const gutter = 2

// A column is the measure of one column of a table.
type column struct {
	width   int
	least   int // its longest word
	numbers int
	words   int // cells that are neither empty nor numbers
}

// Table aligns rows under a header, with columns of numbers to the right. A table that
// is too wide has its prose wrapped; a word is never cut, even if the table stays too wide.
func (r Renderer) Table(columns []string, rows [][]string) string {
	var measures []column
	measure := func(row []string, count bool) {
		for i, cell := range row {
			if i == len(measures) {
				measures = append(measures, column{})
			}
			measures[i].add(block.Line(cell), count)
		}
	}
	measure(columns, false)
	for _, row := range rows {
		measure(row, true)
	}
	total := narrow(measures, r.Width)

	var out strings.Builder
	out.Grow((min(total, 200) + 1) * (len(rows) + 2))
	if len(columns) > 0 {
		var header strings.Builder
		writeRow(&header, measures, columns)
		for line := range strings.Lines(header.String()) {
			out.WriteString(r.paint(bold(), strings.TrimSuffix(line, "\n")) + "\n")
		}
		rules := make([]string, len(measures))
		for i, m := range measures {
			rules[i] = strings.Repeat("─", m.width)
		}
		out.WriteString(r.paint(faint(), strings.Join(rules, strings.Repeat(" ", gutter))) + "\n")
	}
	for _, row := range rows {
		writeRow(&out, measures, row)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (c *column) add(cell string, count bool) {
	size := widthOf(cell)
	c.width = max(c.width, size)
	if size > c.least {
		for word := range strings.SplitSeq(cell, " ") {
			c.least = max(c.least, widthOf(word))
		}
	}
	switch {
	case !count || cell == "":
	case numeric(cell):
		c.numbers, c.least = c.numbers+1, max(c.least, size)
	default:
		c.words++
	}
}

// numeric accepts a number, alone or with its units.
func numeric(cell string) bool {
	number, units, _ := strings.Cut(cell, " ")
	if number == "" || !strings.Contains("0123456789+-.", number[:1]) || strings.Contains(units, " ") {
		return false
	}
	_, err := strconv.ParseFloat(number, 64)
	return err == nil
}

// narrow takes from the widest columns until the table fits, and returns its width.
func narrow(measures []column, limit int) int {
	const narrowestProse = 16
	total := gutter * max(len(measures)-1, 0)
	for _, m := range measures {
		total += m.width
	}
	for limit > 0 && total > limit {
		var widest *column
		for i := range measures {
			if m := &measures[i]; m.width > max(m.least, narrowestProse) && (widest == nil || m.width > widest.width) {
				widest = m
			}
		}
		if widest == nil {
			break
		}
		widest.width, total = widest.width-1, total-1
	}
	return total
}

func writeRow(out *strings.Builder, measures []column, row []string) {
	var overflow [][]string // the further lines of this row
	pending := 0
	for i, cell := range row {
		m := measures[i]
		cell = block.Line(cell)
		if widthOf(cell) > m.width {
			lines := wrap(cell, m.width)
			cell = strings.TrimRight(lines[0], " ")
			for n, line := range lines[1:] {
				if n == len(overflow) {
					overflow = append(overflow, make([]string, len(row)))
				}
				overflow[n][i] = line
			}
		}
		spare := max(m.width-widthOf(cell), 0)
		if m.numbers > m.words {
			pending, spare = pending+spare, 0
		}
		if cell != "" {
			for ; pending > 0; pending-- {
				out.WriteByte(' ')
			}
			out.WriteString(cell)
		}
		pending += spare + gutter
	}
	out.WriteByte('\n')
	for _, more := range overflow {
		writeRow(out, measures, more)
	}
}
