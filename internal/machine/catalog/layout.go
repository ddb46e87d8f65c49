package catalog

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/userfile"
)

// A layout says which columns of a list name channels. Any may be nil, but not all.
type layout struct {
	names, setpoints, readbacks *column
	others                      []*column // also headed as names: each may describe a row, or name one that has no other name
	doubt                       string
}

// chooseLayout decides by the headings and by what stands below them. chosen is the heading that the user picked, or "".
func chooseLayout(columns []*column, path, chosen string) (l layout, err error) {
	if chosen != "" {
		at := slices.IndexFunc(columns, func(c *column) bool { return strings.EqualFold(c.heading, chosen) })
		if at < 0 {
			return l, BadSource.New("%s has no column called %q", path, chosen)
		}
		l.names = columns[at]
		columns = slices.Delete(slices.Clone(columns), at, at+1)
	}
	if l.setpoints, err = pairColumn(columns, setpointHeading, path); err != nil {
		return l, err
	}
	if l.readbacks, err = pairColumn(columns, readbackHeading, path); err != nil {
		return l, err
	}
	if l.setpoints != nil && l.readbacks == nil && isControlHeading(l.setpoints.heading) {
		l.setpoints.kind, l.setpoints = longPVHeading, nil
	}
	l.others = where(columns, func(c *column) bool { return objectKey <= c.kind && c.kind <= addressHeading })
	slices.SortStableFunc(l.others, func(a, b *column) int { return cmp.Compare(a.kind, b.kind) })
	if l.names == nil {
		err = l.chooseNames(columns, path)
	}
	l.others = where(l.others, func(c *column) bool { return c != l.names })
	return l, err
}

func where(columns []*column, keep func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !keep(c) })
}

// pairColumn finds the column of setpoints or of readbacks. A plain "setpoint" may head values, so it needs qualified names.
func pairColumn(columns []*column, kind headingKind, path string) (*column, error) {
	found := where(columns, func(c *column) bool {
		return c.kind == kind && (c.holdsQualified() || c.saysPV && (c.holdsWords() || c.filled == 0))
	})
	if len(found) > 1 {
		found = where(found, (*column).holdsWords)
	}
	if len(found) > 1 {
		what := map[headingKind]string{setpointHeading: "setpoints", readbackHeading: "readbacks"}[kind]
		return nil, BadSource.New("%s: both %s and %s could be the %s", path, found[0], found[1], what).WithHint("Give the other one another heading.")
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}

// chooseNames picks the column of names that are not said to be setpoints or readbacks.
func (l *layout) chooseNames(columns []*column, path string) error {
	possible := where(l.others, (*column).holdsWords)
	qualified := where(possible, (*column).holdsQualified)
	if pairs := where([]*column{l.setpoints, l.readbacks}, func(c *column) bool { return c != nil && c.filled > 0 }); len(pairs) > 0 {
		// Beside get_pv and set_pv, "name" is the device's.
		if len(possible) > 0 && possible[0].saysPV && (possible[0].holdsQualified() || !pairs[0].holdsQualified()) {
			l.names = possible[0]
		} else if len(qualified) > 0 && (l.setpoints == nil || l.readbacks == nil) {
			l.names = qualified[0]
			l.doubtIfDevices(pairs[0], path)
		}
		return nil
	}
	unheaded := where(columns, func(c *column) bool { return c.holdsQualified() && !slices.Contains(l.others, c) })
	mentioned := where(unheaded, func(c *column) bool { return c.saysPV })
	switch {
	case len(possible) > 0 && (len(qualified) == 0 || possible[0].kind == pvHeading || possible[0].kind == longPVHeading):
		l.names = possible[0]
	case len(qualified) > 0:
		l.names = qualified[0]
	case len(mentioned) == 1:
		l.names = mentioned[0]
		return nil
	case len(unheaded) == 1:
		l.names = unheaded[0]
		l.doubt = fmt.Sprintf("%s: no heading says where the channels are, so they were taken from %s; %s", path, l.names, howToChoose(path, l.names))
		return nil
	case len(unheaded) > 1:
		return inDoubt(path, unheaded[0], unheaded[1])
	default:
		return noNames(columns, path)
	}
	for _, c := range possible {
		sameSpelling := userfile.Heading(c.heading) == userfile.Heading(l.names.heading) && c.at == l.names.at // of one JSON key
		if c != l.names && c.kind == l.names.kind && c.holdsQualified() == l.names.holdsQualified() && !sameSpelling {
			return inDoubt(path, l.names, c)
		}
	}
	// Names such as Q1_SP have no telling form, but beside each other these two headings are likely to hold them.
	plainPair := where(columns, func(c *column) bool { return c.kind >= setpointHeading && c.holdsWords() })
	if len(plainPair) < 2 {
		plainPair = nil
	}
	if rivals := slices.Concat(qualified, unheaded, plainPair); !l.names.holdsQualified() && len(rivals) > 0 {
		l.doubt = fmt.Sprintf("%s: the channels were taken from %s, but %s may hold them; %s", path, l.names, rivals[0], howToChoose(path, rivals[0]))
	}
	return nil
}

// doubtIfDevices says so if the names may only be what a pair's channels begin with.
func (l *layout) doubtIfDevices(pair *column, path string) {
	if rest, begins := strings.CutPrefix(pair.example, l.names.example); begins && strings.HasPrefix(rest, ":") {
		l.doubt = fmt.Sprintf("%s: %s was taken for channels as well as %s, but may name devices; %s", path, l.names, pair, howToChoose(path, pair))
	}
}

func howToChoose(path string, c *column) string {
	return fmt.Sprintf("to choose, name the column in control.catalog, as in %.200q", filepath.Base(path)+"?names="+c.heading)
}

func inDoubt(path string, one, other *column) error {
	return BadSource.New("%s: both %s and %s could name the channels", path, one, other).WithHint("Head only the right one \"pv\" or, %s.", howToChoose(path, one))
}

// noNames says why no column was chosen. A list with no rows needs none.
func noNames(columns []*column, path string) error {
	headed := where(columns, func(c *column) bool { return c.kind != otherHeading && c.filled > 0 })
	if len(headed) == 0 {
		return nil // each row that there is will be refused for its missing name
	}
	return BadSource.New("%s: the column %s does not hold channel names, and no other does", path, headed[0]).
		WithHint("Head the right column \"pv\" or, %s.", howToChoose(path, headed[0]))
}

// uses reports whether a heading's cells become names or descriptions, and so are not further columns.
func (l layout) uses(heading string) bool {
	is := func(c *column) bool { return c != nil && c.heading == heading }
	return is(l.names) || is(l.setpoints) || is(l.readbacks) || slices.ContainsFunc(l.others, is)
}
