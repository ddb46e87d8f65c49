package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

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
	if len(rows) > 1 && isTotal(rows[len(rows)-1]) {
		rows = rows[:len(rows)-1]
	}
	for _, row := range rows {
		for _, c := range columns {
			c.tally(cellOf(row, c))
		}
	}
	reader, err := newRowReader(columns, path, chosen)
	if err != nil {
		return list{}, err
	}
	if c := reader.names; c != nil && chosen == "" && isQualified(c.heading) && c.kind == otherHeading && !strings.HasSuffix(c.heading, ":") {
		// A row of a list with no header was taken for one, since its description speaks of a channel.
		return list{}, BadSource.New("%s has no header: %.60q is a channel's name", path, c.heading).WithHint("Add a first row that names the columns.")
	}
	if len(rows) > 1 && isUnits(rows[0]) && reader.naming(func(c *column) string { return cellOf(rows[0], c) }) == (naming{}) {
		rows = rows[1:]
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
	return alone && strings.Contains(row.Cells[at], " ") && !strings.Contains(row.Cells[at], "/") && !isBotchedName(row.Cells[at])
}

// isTotal is true of a spreadsheet's last row, if it only sums or counts the others.
func isTotal(row userfile.Row) bool {
	words := slices.DeleteFunc(slices.Clone(row.Cells), func(cell string) bool { return !strings.ContainsFunc(cell, unicode.IsLetter) })
	return len(words) == 1 && slices.Contains([]string{"Total", "Total:", "Totals", "Sum"}, words[0])
}

// unitCell is empty, or such as "m" or "[mm/s]".
var unitCell = regexp.MustCompile(`^(?:|[\[(].*[\])]|[\pL%°/-]{1,4})$`)

// isUnits is true of a row below the header that gives the units of its numbers, and leaves the other cells empty.
func isUnits(row userfile.Row) bool {
	return slices.Contains(row.Cells, "") && !slices.ContainsFunc(row.Cells, func(cell string) bool { return !unitCell.MatchString(cell) })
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
