package app

import (
	"fmt"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// Bounds on what the prompt says of the limits, in bytes.
const (
	longestWritable   = 500
	longestExceptions = 100
)

// writableInWords tells a model which channels the limits name, so that it proposes nothing that is sure to be refused.
func (a *App) writableInWords() string {
	set, err := a.readLimits()
	if err != nil {
		return "The limits cannot be read, so nothing can be written until a person mends them."
	}
	var open, closed []limits.Table
	for _, table := range set.Tables() {
		if table.Keys["writable"] != false {
			open = append(open, table)
		} else {
			closed = append(closed, table)
		}
	}
	if len(open) == 0 {
		return "No channel can be written: the limits name none."
	}
	text := "Only these may be written, within limits that read_records gives: " + someNames(open, longestWritable) + "."
	if closed = exceptionsTo(open, closed); len(closed) > 0 {
		text += " Leave out: " + someNames(closed, longestExceptions) + "."
	}
	return text
}

// exceptionsTo picks the closed tables whose names an open pattern fits.
func exceptionsTo(open, closed []limits.Table) []limits.Table {
	var patterns []channel.Pattern
	for _, table := range open {
		if pattern, err := channel.CompilePattern(table.Name); table.Pattern && err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return slices.DeleteFunc(closed, func(table limits.Table) bool {
		return !slices.ContainsFunc(patterns, func(pattern channel.Pattern) bool { return pattern.Match(table.Name) })
	})
}

// someNames lists tables in about so many bytes, and counts the others.
func someNames(tables []limits.Table, bytes int) string {
	var names []string
	for i, size := 0, 0; i < len(tables) && size < bytes; i++ {
		names, size = append(names, tables[i].Name), size+len(tables[i].Name)+2
	}
	if more := len(tables) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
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
