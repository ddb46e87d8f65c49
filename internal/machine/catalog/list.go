package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

// columns are the headings of a table and the keys of a JSON object. The first four can name the channel.
func columns() []userfile.Column {
	return []userfile.Column{
		{Name: "pv", Synonyms: []string{"pv name", "pvs", "process variable", "epics pv", "epics name"}},
		{Name: "channel", Synonyms: []string{"channel name", "channels"}},
		{Name: "name", Synonyms: []string{"record", "record name", "full name"}},
		{Name: "address"},
		{Name: "description", Synonyms: []string{"desc", "descr", "record desc"}},
		{Name: "subsystem", Synonyms: []string{"system"}},
		{Name: "units", Synonyms: []string{"unit", "egu", "engineering units"}},
		{Name: "comment"}, {Name: "label"}, {Name: "group"},
		{Name: "family", Synonyms: []string{"families", "family name"}},
		{Name: "position", Synonyms: []string{"s", "s position", "s pos"}},
	}
}

// entryOf picks the channel from a row that may also give it a friendly name or a hardware address.
func entryOf(field func(column string) string) Entry {
	name := cmp.Or(field("channel"), field("name"))
	e := Entry{Channel: cmp.Or(field("pv"), name), Subsystem: cmp.Or(field("subsystem"), field("group")), Units: field("units"),
		Family: field("family")}
	if address := field("address"); e.Channel == "" || field("pv") == "" && !strings.ContainsAny(name, ":/") && strings.ContainsAny(address, ":/") && unicode.IsLetter(rune(address[0])) {
		e.Channel = address
	}
	if e.Description = cmp.Or(field("description"), field("comment"), field("label")); e.Description == "" && name != e.Channel {
		e.Description = name
	}
	return e
}

func parseCSV(text, path string) ([]Entry, error) {
	rows := 0
	for line := range strings.Lines(text) { // counted first, since the table takes many times the text's memory
		if strings.Trim(line, ",; \t\r\n") != "" {
			rows++
		}
	}
	if rows > mostChannels+1000 { // with room for titles and comments
		return nil, tooManyChannels()
	}
	wanted := columns()
	table, err := userfile.ParseTable(text, path, wanted...)
	if err != nil || !slices.ContainsFunc(wanted[:4], func(c userfile.Column) bool { return table.Has(c.Name) }) {
		// Asked for one name in particular, the reader says what is missing.
		_, missing := userfile.ParseTable(text, path, userfile.Column{Name: "name", Synonyms: slices.Concat([]string{"channel", "pv", "address"}, wanted[0].Synonyms, wanted[1].Synonyms, wanted[2].Synonyms), Required: true})
		if err == nil || missing != nil && strings.Contains(err.Error(), "has no header") {
			err = cmp.Or(missing, error(BadSource.New("%s has no column called name, channel or pv in its header", path)))
		}
		return nil, err
	}
	entries := make([]Entry, 0, len(table.Rows))
	for _, row := range table.Rows {
		e := entryOf(row.Text)
		if e == (Entry{Channel: e.Channel}) && strings.Contains(e.Channel, " ") && !strings.ContainsAny(e.Channel, "/") {
			continue // a section's title, or a note at the foot
		}
		if err := checkName(e.Channel); err != nil {
			return nil, BadSource.New("%s line %d %w", path, row.Line, err)
		}
		if e, err = withExtras(e, table, row); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// withExtras adds a row's position and its further columns. A position that is no number, such as a rack's, is one of those.
func withExtras(e Entry, table *userfile.Table, row userfile.Row) (Entry, error) {
	position, given, err := row.Number("position")
	if given && err == nil {
		e.Position = &position
	}
	if err != nil && strings.Trim(row.Text("position"), "+-0123456789.,") == "" && strings.ContainsAny(row.Text("position"), ".,") {
		return e, err
	}
	if err == nil && len(table.Others) == 0 {
		return e, nil
	}
	cells := map[string]string{}
	if err != nil {
		cells["position"] = row.Text("position")
	}
	for i, heading := range table.Header[:min(len(table.Header), len(row.Cells))] {
		if slices.Contains(table.Others, heading) {
			cells[heading] = row.Cells[i]
		}
	}
	e.Columns = ColumnsOf(cells)
	return e, nil
}

// A keyring maps the keys of JSON objects to columns, remembering each spelling.
type keyring map[string]string

func (k keyring) column(key string) string {
	column, known := k[key]
	if !known {
		for _, c := range columns() {
			if c.Matches(key) {
				column = c.Name
			}
		}
		k[key] = column
	}
	return column
}

// entry reads an object, where a column's own name wins over its synonyms.
func (k keyring) entry(object map[string]any) Entry {
	e := entryOf(func(column string) string {
		chosen, text := "", ""
		for key, value := range object {
			if s, ok := value.(string); ok && k.column(key) == column && (chosen == "" || key == column || chosen != column && key < chosen) {
				chosen, text = key, s
			}
		}
		return strings.TrimSpace(text)
	})
	cells := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value, column := object[key], k.column(key)
		if text, isText := value.(string); isText && column == "position" {
			value = userfile.Scalar(strings.TrimSpace(text))
		}
		switch v := value.(type) {
		case float64:
			if column == "position" && (e.Position == nil || key == column) {
				e.Position = &v
			} else if column == "" {
				cells[key] = channel.FormatNumber(v)
			}
		case string, bool:
			if column == "" || column == "position" {
				cells[key] = fmt.Sprint(v)
			}
		}
	}
	e.Columns = ColumnsOf(cells)
	return e
}

// parseJSON reads a list of names or objects, or an object keyed by name; either may stand under "channels".
func parseJSON(text, path string) (entries []Entry, err error) {
	var document any
	if err := userfile.JSON(text, &document); err != nil {
		return nil, BadSource.New("%s %w", path, err)
	}
	if object, ok := document.(map[string]any); ok {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if heading := userfile.Heading(key); heading == "channels" || heading == "pvs" {
				document = object[key]
			}
		}
	}
	keys := keyring{}
	switch document := document.(type) {
	case []any:
		for i, item := range document {
			object, _ := item.(map[string]any)
			name, _ := item.(string)
			e := keys.entry(object)
			e.Channel += strings.TrimSpace(name)
			if err := checkName(e.Channel); err != nil {
				return nil, BadSource.New(`%s: item %d %w (the key is "name", "channel" or "pv")`, path, i+1, err)
			}
			entries = append(entries, e)
		}
	case map[string]any:
		for name, item := range document {
			if strings.HasPrefix(name, "_") || strings.HasPrefix(name, "$") {
				continue
			}
			object, isObject := item.(map[string]any)
			description, isText := item.(string)
			e := keys.entry(object)
			e.Channel, e.Description = strings.TrimSpace(name), e.Description+description
			if checkName(e.Channel) != nil || !isObject && !isText {
				return nil, BadSource.New(`%s: %.60q is not a channel with its description; a list belongs under "channels"`, path, name)
			}
			entries = append(entries, e)
		}
	default:
		return nil, BadSource.New("%s holds no list of channels", path)
	}
	return entries, nil
}
