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
	return DistinctBy(names, func(name string) string { return name })
}

// DistinctBy keeps the first item of each key, and leaves the list that it is given as it is.
func DistinctBy[T any](items []T, keyOf func(T) string) []T {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		key := keyOf(item)
		again := seen[key]
		seen[key] = true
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
