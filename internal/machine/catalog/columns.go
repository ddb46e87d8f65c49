package catalog

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Columns are the further columns of a channel's row, by their headings. They are packed, since a catalog has millions.
type Columns string

// A tidied text has no control character, so this one can part them.
const columnSeparator = "\x1f"

// mostColumns bounds the further columns that are kept of one row.
const mostColumns = 50

// ColumnsOf packs the cells that are not empty.
func ColumnsOf(cells map[string]string) Columns {
	var parts []string
	for _, heading := range slices.Sorted(maps.Keys(cells)) {
		if name, value := tidied(heading), tidied(cells[heading]); name != "" && value != "" && len(parts) < 2*mostColumns {
			parts = append(parts, name, value)
		}
	}
	return Columns(strings.Join(parts, columnSeparator))
}

// Map unpacks them.
func (c Columns) Map() map[string]string {
	cells := map[string]string{}
	for pair := range slices.Chunk(strings.Split(string(c), columnSeparator), 2) {
		if len(pair) == 2 {
			cells[pair[0]] = pair[1]
		}
	}
	return cells
}

// get is the cell under one heading, or "".
func (c Columns) get(heading string) string {
	if !strings.Contains(string(c), heading+columnSeparator) {
		return ""
	}
	return c.Map()[heading]
}

// MarshalJSON writes them as an object.
func (c Columns) MarshalJSON() ([]byte, error) { return json.Marshal(c.Map()) }

// UnmarshalJSON reads what MarshalJSON writes.
func (c *Columns) UnmarshalJSON(data []byte) error {
	var cells map[string]string
	err := json.Unmarshal(data, &cells)
	*c = ColumnsOf(cells)
	return err
}
