package app

import (
	"fmt"
	"strings"

	"tandem/internal/machine/limits"
)

// longestWritable bounds what the prompt says of the limits, in bytes.
const longestWritable = 500

// writableInWords tells a model which channels the limits name, so that it proposes nothing that is sure to be refused.
func (a *App) writableInWords() string {
	set, err := a.readLimits()
	if err != nil {
		return "The limits cannot be read, so nothing can be written until a person mends them."
	}
	var open []limits.Table
	for _, table := range set.Tables() {
		if table.Keys["writable"] != false {
			open = append(open, table)
		}
	}
	if len(open) == 0 {
		return "No channel can be written: the limits name none."
	}
	var names []string
	for i, size := 0, 0; i < len(open) && size < longestWritable; i++ {
		names, size = append(names, open[i].Name), size+len(open[i].Name)+2
	}
	if more := len(open) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "Only these may be written, within limits that read_records gives: " + strings.Join(names, ", ") + "."
}

func (a *App) allLimits() (map[string]any, error) {
	set, err := a.readLimits()
	if err != nil {
		return nil, err
	}
	return keysByTable(set), nil
}

func keysByTable(set *limits.Set) map[string]any {
	keys := map[string]any{}
	for _, table := range set.Tables() {
		keys[table.Name] = table.Keys
	}
	return keys
}
