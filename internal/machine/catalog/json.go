package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

// A keyring maps the keys of JSON objects to detailColumns, remembering each spelling.
type keyring map[string]string

func (k keyring) column(key string) string {
	column, known := k[key]
	if !known {
		for _, c := range detailColumns {
			if c.Matches(key) {
				column = c.Name
			}
		}
		k[key] = column
	}
	return column
}

// details reads all of an object but the keys that name channels. A column's own name wins over its synonyms.
func (k keyring) details(object map[string]any, names layout) Entry {
	e := detailsOf(func(column string) string {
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
		if names.uses(key) {
			continue
		}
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

// An item is one row of a JSON list: an object, a name, or an object under its name.
type item struct {
	key    string
	object map[string]any
}

func (it item) cell(c *column) string {
	if c.kind == objectKey {
		return it.key
	}
	text, _ := it.object[c.heading].(string)
	return strings.TrimSpace(text)
}

// parseJSON reads a list of names or objects, or an object keyed by name; either may stand under "channels".
func parseJSON(text, path, chosen string) (list, error) {
	items, err := itemsOf(text, path)
	if err != nil {
		return list{}, err
	}
	keys := keyring{}
	reader, err := newRowReader(columnsOfItems(items, keys), path, chosen)
	if err != nil {
		return list{}, err
	}
	for i, it := range items {
		if it.object == nil && checkName(it.key) == nil {
			reader.entries = append(reader.entries, Entry{Channel: it.key})
			continue
		}
		if err := reader.add(keys.details(it.object, reader.layout), it.cell, func() string { return fmt.Sprint("item ", i+1) }); err != nil {
			return list{}, err
		}
	}
	return reader.finish(), nil
}

// mostKeys bounds the keys that are weighed as columns, since every object could bring new ones.
const mostKeys = 1000

func columnsOfItems(items []item, keys keyring) []*column {
	keyColumn := &column{heading: "the keys", kind: objectKey}
	byKey := map[string]*column{}
	for _, it := range items {
		if it.object != nil {
			keyColumn.tally(it.key)
		}
		for key := range it.object {
			if byKey[key] == nil && keys.column(key) == "" && len(byKey) < mostKeys {
				byKey[key] = newColumn(key, 0)
			}
			if c := byKey[key]; c != nil {
				c.tally(it.cell(c))
			}
		}
	}
	columns := []*column{keyColumn}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		columns = append(columns, byKey[key])
	}
	return columns
}

func itemsOf(text, path string) (items []item, err error) {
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
	switch document := document.(type) {
	case []any:
		for _, value := range document {
			object, _ := value.(map[string]any)
			name, _ := value.(string)
			items = append(items, item{strings.TrimSpace(name), object})
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(document)) {
			if strings.HasPrefix(name, "_") || strings.HasPrefix(name, "$") {
				continue
			}
			object, _ := document[name].(map[string]any)
			if description, isText := document[name].(string); isText {
				object = map[string]any{"description": description}
			}
			if checkName(strings.TrimSpace(name)) != nil || object == nil {
				return nil, BadSource.New(`%s: %.60q is not a channel with its description; a list belongs under "channels"`, path, name)
			}
			items = append(items, item{strings.TrimSpace(name), object})
		}
	default:
		return nil, BadSource.New("%s holds no list of channels", path)
	}
	return items, nil
}
