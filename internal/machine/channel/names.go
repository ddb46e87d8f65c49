package channel

import (
	"encoding/json"
	"slices"
)

// Names is a list of channels or patterns. One alone need not be in a list.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*n = Names{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(n))
}

// Distinct keeps the first of each name.
func Distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	})
}

// ByName indexes readings by the names that they were asked for.
func ByName(readings []Reading) map[string]Reading {
	named := make(map[string]Reading, len(readings))
	for _, r := range readings {
		named[r.Channel] = r
	}
	return named
}
