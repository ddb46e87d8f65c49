package writer

import (
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
	"tandem/internal/store"
)

// An Entry is one channel in a run's journal. It is stored before the run's first
// write, and again, settled, if the run lives to say how it left the channel.
type Entry struct {
	ID      string        `json:"id"`
	Channel string        `json:"channel"`
	Units   string        `json:"units,omitempty"`
	Old     channel.Value `json:"old"`
	NoUndo  string        `json:"no_undo,omitempty"`
	Group   int           `json:"group,omitempty"` // entries with the same number go back together
	Halt    *limits.Halt  `json:"halt,omitempty"`  // for a stop that comes after the run's process has died

	Settled bool          `json:"settled,omitempty"`
	Touched bool          `json:"touched,omitempty"`
	Last    channel.Value `json:"last,omitzero"`     // what the run read after its own last write
	Left    channel.Value `json:"left,omitzero"`     // what it read at its end
	Foreign bool          `json:"foreign,omitempty"` // something else changed it meanwhile
	Unknown bool          `json:"unknown,omitempty"` // a put may yet land
	Midway  bool          `json:"midway,omitempty"`  // its device may not have reached Left
}

// EntryOf is a target's entry before any write.
func EntryOf(t envelope.Target) Entry {
	return Entry{ID: t.ID, Channel: t.Channel, Units: t.Units, Old: t.Old, NoUndo: t.NoUndo, Group: t.Group, Halt: t.Rule.Halt}
}

// Journal is what the writer knows of its channels. With no final readings it is not settled.
func (w *Writer) Journal(final device.Readings) (entries []Entry) {
	for _, c := range w.channels {
		e, own := EntryOf(c.Target), final[c.Channel]
		e.Touched, e.Last, e.Unknown = c.touched, c.own, c.unanswered()
		if final != nil { // the run has lived to halt it, if that was due
			e.Halt = nil
		}
		halted := w.wasHalted(c)
		e.Midway = halted || c.underWay && c.Separate
		e.Settled = final != nil && own.Err == nil && !e.Unknown && (!halted || !c.underWay)
		if e.Settled {
			e.Left = own.Setpoint()
			e.Foreign = !e.Left.Equal(e.Last)
		}
		entries = append(entries, e)
	}
	return entries
}

// Recall takes from a journal what the same run wrote before it let go of its last writer.
func (w *Writer) Recall(entries []Entry) {
	for _, e := range entries {
		if c := w.byID[e.ID]; c != nil {
			c.own, c.touched = e.Last, e.Touched
		}
	}
}

// ReadJournal returns a run's entries in the order in which it first wrote them.
func ReadJournal(from store.Reader, run string) ([]Entry, error) {
	fields := func(e *Entry) []any { return []any{store.JSON(e)} }
	return store.All(from, fields, `SELECT entry FROM journal WHERE run = $1 ORDER BY position`, run)
}

// WriteJournal stores a run's entries, in place of any that it had for those channels.
func WriteJournal(tx *store.Tx, run string, entries []Entry) error {
	for position, e := range entries {
		err := tx.Exec(`INSERT INTO journal (run, channel, position, entry) VALUES ($1, $2, $3, $4)
			ON CONFLICT (run, channel) DO UPDATE SET entry = $4`, run, e.ID, position, store.JSON(e))
		if err != nil {
			return err
		}
	}
	return nil
}
