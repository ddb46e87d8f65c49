package convert

import (
	"fmt"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
)

// A group is channels with the same limits, whose names differ only in digits.
// It holds every combination of its cells, so its pattern matches no other name.
type group struct {
	*draft
	cells    []string // for each byte of the start that may vary, the bytes that stand there
	ending   string   // the rest of the name
	readback string   // the rest of the readback's name, which has the same start
	count    int
}

// compact joins the drafts of single channels into patterns, and writes their readbacks.
func compact(drafts []*draft) []*draft {
	groups, longest := make([]*group, len(drafts)), 0
	for i, d := range drafts {
		groups[i] = groupOf(d)
		longest = max(longest, len(groups[i].cells))
	}
	for place := longest - 1; place >= 0; place-- {
		groups = joinAt(groups, place)
	}
	joined := make([]*draft, len(groups))
	for i, g := range groups {
		joined[i] = g.table()
	}
	return joined
}

func groupOf(d *draft) *group {
	start := len(d.name)
	if dot := strings.LastIndexByte(d.name, '.'); dot > strings.LastIndexByte(d.name, '/') {
		start = strings.IndexByte(d.name, '.') // a wildcard cannot stand in a field
	}
	if channel.IsPattern(d.name + d.readback) {
		start = 0
	}
	for d.readback != "" && !strings.HasPrefix(d.readback, d.name[:start]) {
		start--
	}
	g := &group{draft: d, ending: d.name[start:], readback: strings.TrimPrefix(d.readback, d.name[:start]), count: 1}
	for i := range start {
		g.cells = append(g.cells, d.name[i:i+1])
	}
	return g
}

// joinAt joins the groups that differ only in the digit at one place.
func joinAt(groups []*group, place int) (joined []*group) {
	alike := map[string]*group{}
	for _, g := range groups {
		if !g.variesAt(place) {
			joined = append(joined, g)
			continue
		}
		key := fmt.Sprintf("%q", []any{g.cells[:place], g.cells[place+1:], g.ending, g.readback, g.keys, g.closed, g.draft.readback == ""})
		if first := alike[key]; first != nil {
			first.cells[place] += g.cells[place]
			first.count += g.count
		} else {
			alike[key], joined = g, append(joined, g)
		}
	}
	return joined
}

// variesAt reports whether a digit stands at a place. One between letters after the first word, as in Q1D, marks a type of device.
func (g *group) variesAt(place int) bool {
	if place >= len(g.cells) || g.name[place] < '0' || g.name[place] > '9' {
		return false
	}
	isLetter := func(at int) bool {
		return at >= 0 && at < len(g.name) && g.name[at]|0x20 >= 'a' && g.name[at]|0x20 <= 'z'
	}
	return !isLetter(place-1) || !isLetter(place+1) || !strings.ContainsAny(g.name[:place], "-:_/")
}

func (g *group) table() *draft {
	var name, readback strings.Builder
	for _, cell := range g.cells {
		if len(cell) == 1 {
			name.WriteString(cell)
			readback.WriteString(cell)
			continue
		}
		digits := slices.Sorted(slices.Values([]byte(cell)))
		if first, last := digits[0], digits[len(digits)-1]; len(digits) > 2 && int(last-first) == len(digits)-1 {
			digits = []byte{first, '-', last}
		}
		name.WriteString("[" + string(digits) + "]")
		readback.WriteString("?")
	}
	d := g.draft
	d.name = name.String() + channel.Literal(g.ending)
	if d.readback != "" {
		d.set("readback", quote(readback.String()+g.readback))
	}
	if g.count > 1 {
		d.comment = fmt.Sprintf("%d channels", g.count)
	}
	return d
}
