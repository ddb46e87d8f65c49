package plan

import (
	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// An entry is one channel in a run's journal. It is stored before the run's first
// write, and again, settled, if the run lives to say how it left the channel.
type entry struct {
	ID      string        `json:"id"`
	Channel string        `json:"channel"`
	Units   string        `json:"units,omitempty"`
	Old     channel.Value `json:"old"`
	NoUndo  string        `json:"no_undo,omitempty"`

	Settled bool          `json:"settled,omitempty"`
	Touched bool          `json:"touched,omitempty"`
	Last    channel.Value `json:"last,omitzero"`     // what the run read after its own last write
	Left    channel.Value `json:"left,omitzero"`     // what it read at its end
	Foreign bool          `json:"foreign,omitempty"` // something else changed it meanwhile
	Unknown bool          `json:"unknown,omitempty"` // a put may yet land
}

func entriesByID(entries []entry) map[string]entry {
	byID := make(map[string]entry, len(entries))
	for _, e := range entries {
		byID[e.ID] = e
	}
	return byID
}

// readJournal returns a run's entries in the order in which it first wrote them.
func readJournal(from store.Reader, id string) ([]entry, error) {
	return store.All(from, func(e *entry) []any { return []any{store.JSON(e)} }, `SELECT entry FROM journal WHERE run = $1 ORDER BY position`, id)
}

func writeJournal(tx *store.Tx, id string, entries []entry) (err error) {
	for i := 0; i < len(entries) && err == nil; i++ {
		err = tx.Exec(`INSERT INTO journal (run, channel, position, entry) VALUES ($1, $2, $3, $4)
			ON CONFLICT (run, channel) DO UPDATE SET entry = $4`, id, entries[i].ID, i, store.JSON(entries[i]))
	}
	return err
}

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
