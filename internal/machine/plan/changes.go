package plan

import (
	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// A Change is how one run left one channel that it may have written.
type Change struct {
	ID      string
	Channel string
	Units   string
	Old     channel.Value
	Left    channel.Value // zero if the run could not tell
}

// Changes reads a run's journal.
func Changes(from store.Reader, id string) (changes []Change, err error) {
	entries, err := readJournal(from, id)
	for _, e := range entries {
		if e.Touched || !e.Settled {
			changes = append(changes, Change{ID: e.ID, Channel: e.Channel, Units: e.Units, Old: e.Old, Left: e.Left})
		}
	}
	return changes, err
}
