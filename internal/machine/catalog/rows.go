package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/userfile"
)

// isQuantity is true of a further column that says what a channel measures, and so describes one that has no description.
func isQuantity(c *column) bool {
	return slices.Contains([]string{"field", "signal", "signalname", "quantity", "parameter"}, userfile.Heading(c.heading))
}

// A rowReader turns the rows of one list into entries.
type rowReader struct {
	layout
	list
	path       string
	quantities []*column

	leftOut, unplaced oddRows
	placed            bool // some row has a position
}

// oddRows counts rows of one kind, and keeps the place of the first.
type oddRows struct {
	count int
	first string
}

func (o *oddRows) add(place func() string) {
	if o.count++; o.count == 1 {
		o.first = place()
	}
}

func (o oddRows) String() string { return fmt.Sprintf("(%d, the first at %s)", o.count, o.first) }

func newRowReader(columns []*column, path, chosen string) (*rowReader, error) {
	l, err := chooseLayout(columns, path, chosen)
	quantities := where(columns, func(c *column) bool { return isQuantity(c) && c != l.names })
	return &rowReader{layout: l, path: path, quantities: quantities}, err
}

// A naming is what one row holds in the columns of a layout.
type naming struct {
	name, setpoint, readback string
	label                    string // a device's name, or a friendly one
	odd                      bool   // a cell that should be a channel's name is something else
}

func (l layout) naming(cell func(*column) string) (n naming) {
	channel := func(c *column) string {
		if c == nil {
			return ""
		}
		text := cell(c)
		switch {
		case c == l.names && !c.holdsQualified() && !isBotchedName(text): // such names have no form to go by
			return text
		case userfile.IsPlaceholder(text):
			return ""
		case !isWord(text):
			n.odd = true
			return ""
		}
		return text
	}
	n.name = channel(l.names)
	n.setpoint = channel(l.setpoints)
	n.readback = channel(l.readbacks)
	for _, c := range l.others {
		other := cell(c)
		fits := l.names != nil && (isQualified(other) || !l.names.holdsQualified() && !n.odd && isWord(other))
		if fits && n.name+n.setpoint+n.readback == "" {
			n.name, n.odd = other, false
		} else if c.kind != addressHeading && other != n.name && strings.ContainsFunc(other, unicode.IsLetter) {
			n.label = cmp.Or(n.label, other)
		}
	}
	return n
}

// channels gives the channels of a row, with nothing but their roles and readbacks.
func (l layout) channels(n naming) (entries []Entry) {
	add := func(channel, readback, role string) {
		if readback == channel {
			readback = ""
		}
		if channel != "" && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Channel == channel }) {
			entries = append(entries, Entry{Channel: channel, Readback: readback, Role: role})
		}
	}
	if l.setpoints == nil {
		add(n.name, n.readback, "")
		add(n.readback, "", "")
		return entries
	}
	add(n.setpoint, n.readback, Setting)
	add(n.readback, "", Reading)
	add(n.name, "", "")
	return entries
}

// add takes one row. place says where it is, as in "line 3".
func (r *rowReader) add(details Entry, cell func(*column) string, place func() string) error {
	n := r.naming(cell)
	entries := r.channels(n)
	// In a list of pairs, a device may have no channel. In any list, a row may hold only a title.
	lacksName := len(entries) == 0 && r.setpoints == nil && r.readbacks == nil
	switch {
	case lacksName && n.label == "" && (r.names == nil || cell(r.names) == ""):
		return BadSource.New("%s %s has no channel name", r.path, place())
	case n.odd, lacksName && details != (Entry{}):
		r.leftOut.add(place)
	}
	r.placed = r.placed || details.Position != nil
	if details.Position == nil && strings.ContainsFunc(details.Columns.get("position"), unicode.IsDigit) {
		r.unplaced.add(place)
	}
	for _, named := range entries {
		if err := checkName(named.Channel); err != nil {
			return BadSource.New("%s %s %w", r.path, place(), err)
		}
		e := details
		e.Channel, e.Readback, e.Role = named.Channel, named.Readback, named.Role
		if e.Description == "" {
			e.Description = r.describe(e.Channel, n.label, cell)
		}
		r.entries = append(r.entries, e)
	}
	return nil
}

// describe makes a description from a row's friendly name and its quantity.
func (r *rowReader) describe(channel, label string, cell func(*column) string) string {
	if strings.HasPrefix(channel, label) {
		label = ""
	}
	for _, c := range r.quantities {
		label += " " + cell(c)
	}
	return strings.TrimSpace(label)
}

func (r *rowReader) finish() list {
	if r.doubt != "" {
		r.doubts = append(r.doubts, r.doubt)
	}
	if r.leftOut.count > 0 {
		r.doubts = append(r.doubts, fmt.Sprintf("%s: cells that hold no channel's name were left out %s", r.path, r.leftOut))
	}
	if r.unplaced.count > 0 && r.placed {
		r.doubts = append(r.doubts, fmt.Sprintf("%s: positions that are not plain numbers were not used %s", r.path, r.unplaced))
	}
	return r.list
}
