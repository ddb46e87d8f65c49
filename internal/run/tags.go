package run

import (
	"slices"
	"strings"

	"tandem/internal/store"
)

// TagOf is a tag as it is stored: folded, with single spaces between its words.
func TagOf(text string) string { return store.Fold(strings.Join(strings.Fields(text), " ")) }

// sqlTags selects a run's tags for a tagsColumn. No tag has a comma.
const sqlTags = `(SELECT string_agg(tag, ',') FROM run_tags WHERE run = runs.id)`

type tagsColumn struct{ to *[]string }

// Scan implements sql.Scanner.
func (c tagsColumn) Scan(source any) error {
	if text, _ := source.(string); text != "" {
		*c.to = slices.Sorted(strings.SplitSeq(text, ","))
	}
	return nil
}
