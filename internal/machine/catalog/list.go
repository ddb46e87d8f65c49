package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/userfile"
)

// A list is what a table or a JSON file holds.
type list struct {
	entries []Entry
	doubts  []string
}

// detailColumns are the headings of a table, and the keys of a JSON object, that tell about a channel.
var detailColumns = []userfile.Column{
	{Name: "description", Synonyms: []string{"desc", "descr", "record desc"}},
	{Name: "subsystem", Synonyms: []string{"system"}},
	{Name: "units", Synonyms: []string{"unit", "egu", "engineering units"}},
	{Name: "comment"}, {Name: "label"}, {Name: "group"},
	{Name: "family", Synonyms: []string{"families", "family name"}},
	{Name: "position", Synonyms: []string{"s", "s position", "s pos"}},
}

func detailsOf(field func(column string) string) Entry {
	return Entry{Description: cmp.Or(field("description"), field("comment"), field("label")),
		Subsystem: cmp.Or(field("subsystem"), field("group")), Units: field("units"), Family: field("family")}
}

// isDetail is true of the headings in detailColumns.
func isDetail(heading string) bool {
	return slices.ContainsFunc(detailColumns, func(c userfile.Column) bool { return c.Matches(heading) })
}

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
	unnamed    []string // where the rows are that name no channel
}

func newRowReader(columns []*column, path, chosen string) (*rowReader, error) {
	l, err := chooseLayout(columns, path, chosen)
	quantities := where(columns, func(c *column) bool { return isQuantity(c) && c != l.names })
	return &rowReader{layout: l, path: path, quantities: quantities}, err
}

// add takes one row. place says where it is, as in "line 3".
func (r *rowReader) add(details Entry, cell func(*column) string, place func() string) error {
	entries, label := r.channels(details, cell)
	if len(entries) == 0 {
		paired := r.setpoints != nil || r.readbacks != nil
		if label == "" && !paired && (r.names == nil || cell(r.names) == "") {
			return BadSource.New("%s %s has no channel name", r.path, place())
		}
		if !paired && details != (Entry{}) { // else it is a title, or a device that has no channel
			r.unnamed = append(r.unnamed, place())
		}
	}
	for _, e := range entries {
		if err := checkName(e.Channel); err != nil {
			return BadSource.New("%s %s %w", r.path, place(), err)
		}
		if e.Description == "" {
			e.Description = r.describe(e.Channel, label, cell)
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
	if len(r.unnamed) > 0 {
		r.doubts = append(r.doubts, fmt.Sprintf("%s: rows that name no channel were left out (%d, the first at %s)", r.path, len(r.unnamed), r.unnamed[0]))
	}
	return r.list
}

func readTable(text, path, chosen string) (*userfile.Table, error) {
	rows := 0
	for line := range strings.Lines(text) { // counted first, since the table takes many times the text's memory
		if strings.Trim(line, ",; \t\r\n") != "" {
			rows++
		}
	}
	if rows > mostChannels+1000 { // with room for titles and comments
		return nil, tooManyChannels()
	}
	mayName := userfile.Column{Name: "name", Synonyms: []string{"channel", "pv", "address"}, Required: true, Accepts: func(heading string) bool {
		kind, _ := classify(heading)
		return kind != otherHeading
	}}
	if chosen != "" {
		mayName = userfile.Column{Name: chosen, Required: true, Accepts: func(heading string) bool { return strings.EqualFold(heading, chosen) }}
	}
	// A title may mention PVs too, so a heading that plainly names them counts twice.
	names := userfile.Column{Accepts: func(heading string) bool {
		kind, _ := classify(heading)
		return kind != otherHeading && kind != mentionHeading
	}}
	return userfile.ParseTable(text, path, append([]userfile.Column{mayName, names}, detailColumns...)...)
}

func parseCSV(text, path, chosen string) (list, error) {
	table, err := readTable(text, path, chosen)
	if err != nil {
		return list{}, err
	}
	cellOf := func(row userfile.Row, c *column) string {
		if c.at < len(row.Cells) {
			return row.Cells[c.at]
		}
		return ""
	}
	var columns []*column
	for at, heading := range table.Header {
		if !isDetail(heading) || chosen != "" && strings.EqualFold(heading, chosen) {
			columns = append(columns, newColumn(heading, at))
		}
	}
	rows := slices.DeleteFunc(table.Rows, isNote)
	for _, row := range rows {
		for _, c := range columns {
			c.tally(cellOf(row, c))
		}
	}
	reader, err := newRowReader(columns, path, chosen)
	if err != nil {
		return list{}, err
	}
	reader.entries = make([]Entry, 0, len(rows))
	further := where(columns, func(c *column) bool { return !reader.uses(c.heading) })
	for _, row := range rows {
		cell := func(c *column) string { return cellOf(row, c) }
		details, err := withExtras(detailsOf(row.Text), row, further, cell)
		if err != nil {
			return list{}, err
		}
		if err := reader.add(details, cell, func() string { return fmt.Sprint("line ", row.Line) }); err != nil {
			return list{}, err
		}
	}
	return reader.finish(), nil
}

// isNote is true of a section's title or a note at the foot: a phrase that stands alone in its row.
func isNote(row userfile.Row) bool {
	at := slices.IndexFunc(row.Cells, func(cell string) bool { return cell != "" })
	alone := !slices.ContainsFunc(row.Cells[at+1:], func(cell string) bool { return cell != "" })
	return alone && strings.Contains(row.Cells[at], " ") && !strings.Contains(row.Cells[at], "/")
}

// withExtras adds a row's position and its further columns. A position that is no number, such as a rack's, is one of those.
func withExtras(e Entry, row userfile.Row, further []*column, cell func(*column) string) (Entry, error) {
	position, given, err := row.Number("position")
	if given && err == nil {
		e.Position = &position
	}
	if err != nil && strings.Trim(row.Text("position"), "+-0123456789.,") == "" && strings.ContainsAny(row.Text("position"), ".,") {
		return e, err
	}
	if err == nil && len(further) == 0 {
		return e, nil
	}
	cells := map[string]string{}
	if err != nil {
		cells["position"] = row.Text("position")
	}
	for _, c := range further {
		cells[c.heading] = cell(c)
	}
	e.Columns = ColumnsOf(cells)
	return e, nil
}
