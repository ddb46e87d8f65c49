package memory

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	auditTagged = "run.tagged"
	mostTags    = 32
	longestTag  = 60
)

// Tagging changes a run's tags. Letter case does not tell tags apart, so they are kept folded.
type Tagging struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

func checkTag(tag string) error {
	odd := func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError || r == ',' }
	if tag == "" || utf8.RuneCountInString(tag) > longestTag || strings.ContainsFunc(tag, odd) {
		return fault.Usage.New("%.80q cannot be a tag: use up to %d visible characters, and no comma", tag, longestTag)
	}
	return nil
}

// Tag changes a run's tags, and audits that.
func (m *Memory) Tag(ctx context.Context, id string, change Tagging, by run.Person) (tagged run.Run, err error) {
	for _, tag := range slices.Concat(change.Add, change.Remove) {
		if err := checkTag(run.TagOf(tag)); err != nil {
			return tagged, err
		}
	}
	if len(change.Add) > mostTags || len(change.Remove) > mostTags {
		return tagged, fault.Usage.New("a run has at most %d tags", mostTags)
	}
	err = m.runs.DB.Write(ctx, func(tx *store.Tx) error {
		before, err := run.Get(tx, id)
		if err != nil {
			return err
		}
		for _, tag := range change.Remove {
			if err := tx.Exec(`DELETE FROM run_tags WHERE run = $1 AND tag = $2`, before.ID, run.TagOf(tag)); err != nil {
				return err
			}
		}
		for _, tag := range change.Add {
			if err := tx.Exec(`INSERT INTO run_tags (run, tag) VALUES ($1, $2) ON CONFLICT DO NOTHING`, before.ID, run.TagOf(tag)); err != nil {
				return err
			}
		}
		if tagged, err = run.Get(tx, id); err != nil || slices.Equal(tagged.Tags, before.Tags) {
			return err
		}
		if len(tagged.Tags) > mostTags {
			return fault.Usage.New("a run has at most %d tags", mostTags)
		}
		return gate.Audit(tx, by, auditTagged, before.ID, "its tags are now: "+strings.Join(tagged.Tags, ", "), change)
	})
	return tagged, err
}
