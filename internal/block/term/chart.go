package term

import (
	"fmt"
	"math"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"tandem/internal/block"
	"tandem/internal/block/axis"
)

const (
	chartRows = 14
	markers   = "abcdefghijkl" // one for each series that is drawn
)

// Chart plots in braille dots. Where there are several series, each carries a letter
// on its line and in the legend. The first twelve are drawn, and the rest are counted.
func (r Renderer) Chart(title string, c block.Chart) string {
	all, points := c.Series, 0
	c.Series = make([]block.Series, min(len(all), len(markers)))
	joined := make([][]bool, len(c.Series))
	for i := range c.Series {
		c.Series[i], joined[i] = all[i].Drawn(1000)
		points += len(c.Series[i].X)
	}
	if points == 0 {
		return r.titled(title, "(no points)")
	}
	width := min(max(r.canvasWidth(), 32), 120) - 1
	x, y := axis.Of(c, width/16, 4)

	labels, margin := make([]string, chartRows), 0
	for _, tick := range y.Ticks {
		labels[dot(1-y.Place(tick.Value), 4*chartRows)/4], margin = tick.Label, max(margin, len(tick.Label))
	}
	columns := max(width-margin-2, 8)
	cells := make(grid, chartRows)
	for i := range cells {
		cells[i] = make([]cell, columns)
	}
	paths := make([][]point, len(c.Series))
	for i, s := range c.Series {
		for j := range s.X {
			paths[i] = append(paths[i], point{dot(x.Place(s.X[j]), 2*columns), dot(1-y.Place(s.Y[j]), 4*chartRows)})
			from := paths[i][j]
			if joined[i][j] {
				from = paths[i][j-1]
			}
			cells.line(from, paths[i][j], i)
		}
	}
	if len(paths) > 1 {
		cells.mark(paths)
	}

	var lines []string
	if y.Label != "" {
		lines = append(lines, y.Label)
	}
	for i, row := range cells {
		edge := "│"
		if labels[i] != "" {
			edge = "┤"
		}
		lines = append(lines, fmt.Sprintf("%*s %s%s", margin, labels[i], r.paint(faint(), edge), r.dots(row)))
	}
	lines = append(lines, r.xAxis(x, margin+2, columns)...)
	lines = append(lines, r.legend(c.Series, len(all), width)...)
	return r.titled(title, strings.Join(lines, "\n"))
}

func dot(place float64, dots int) int { return int(math.Round(place * float64(dots-1))) }

func ink(series int) lipgloss.Style {
	colours := [...]ansi.BasicColor{ansi.Cyan, ansi.Yellow, ansi.Magenta, ansi.Green, ansi.BrightBlue, ansi.Red}
	return lipgloss.NewStyle().Foreground(colours[series%len(colours)])
}

func (r Renderer) dots(row []cell) string {
	for len(row) > 0 && row[len(row)-1].dots == 0 {
		row = row[:len(row)-1]
	}
	var out strings.Builder
	for _, c := range row {
		switch {
		case c.marked:
			out.WriteString(r.paint(ink(c.series).Bold(true), markers[c.series:c.series+1]))
		case c.dots != 0:
			out.WriteString(r.paint(ink(c.series), string(0x2800+c.dots)))
		default:
			out.WriteByte(' ')
		}
	}
	return out.String()
}

func (r Renderer) xAxis(x axis.Axis, indent, columns int) []string {
	rule, labels := []rune(strings.Repeat("─", columns)), ""
	for _, tick := range x.Ticks {
		at := dot(x.Place(tick.Value), 2*columns) / 2
		start := min(max(indent+at-len(tick.Label)/2, 0), indent+columns-len(tick.Label))
		if start > len(labels) || labels == "" && start == 0 {
			rule[at], labels = '┬', labels+strings.Repeat(" ", start-len(labels))+tick.Label
		}
	}
	lines := []string{strings.Repeat(" ", indent-1) + r.paint(faint(), "└"+string(rule)), labels}
	if x.Label != "" {
		lines = append(lines, strings.Repeat(" ", max(indent+(columns-widthOf(x.Label))/2, 0))+x.Label)
	}
	return lines
}

func (r Renderer) legend(drawn []block.Series, total, width int) []string {
	var lines []string
	add := func(entry string) {
		if last := len(lines) - 1; last >= 0 && widthOf(lines[last])+3+widthOf(entry) <= width {
			lines[last] += "   " + entry
		} else {
			lines = append(lines, entry)
		}
	}
	for i, s := range drawn {
		if len(drawn) > 1 {
			add(r.paint(ink(i).Bold(true), markers[i:i+1]) + " " + block.Line(s.Name))
		} else if s.Name != "" {
			add(r.paint(ink(i), "⠒⠒") + " " + block.Line(s.Name))
		}
	}
	if total > len(drawn) {
		add(fmt.Sprintf("(%d more not drawn)", total-len(drawn)))
	}
	return lines
}

// A point is a dot's place, from the top left. A cell holds two dots across and four down.
type point struct{ x, y int }

type cell struct {
	dots   rune
	series int
	marked bool
}

type grid [][]cell

func (g grid) line(from, to point, series int) {
	bits := [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	dx, dy := to.x-from.x, to.y-from.y
	steps := max(dx, -dx, dy, -dy, 1)
	for n := range steps + 1 {
		x, y := (2*(from.x*steps+dx*n)+steps)/(2*steps), (2*(from.y*steps+dy*n)+steps)/(2*steps)
		c := &g[y/4][x/2]
		c.dots, c.series = c.dots|bits[y%4][x%2], series
	}
}

// mark puts each series' letter on two of its points, staggered so that lines which coincide all show.
func (g grid) mark(paths [][]point) {
	for half := range 2 {
		for i, path := range paths {
			for _, p := range path[len(path)*(half*len(paths)+i)/(2*len(paths)):] {
				if c := &g[p.y/4][p.x/2]; !c.marked {
					c.marked, c.series = true, i
					break
				}
			}
		}
	}
}
