package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"tandem/internal/store"
)

// EventState is the type of the event for each change of a run's state. Other
// packages name their own types.
const EventState = "run.state"

// pollEvery is how soon a process sees what another has committed.
const pollEvery = 25 * time.Millisecond

// lookAtMostEvery keeps those who follow a run from slowing one that commits without a break.
const lookAtMostEvery = 5 * time.Millisecond

// An Event is one entry of the stream. Seq rises by one, in commit order.
type Event struct {
	Seq  int64           `json:"seq"`
	Run  string          `json:"run,omitempty"`
	Root string          `json:"root,omitempty"`
	Type string          `json:"type"`
	Time time.Time       `json:"time"`
	Data json.RawMessage `json:"data"`
}

// DataOf decodes an event's data as the type that goes with its Type.
func DataOf[T any](e Event) (data T) {
	_ = json.Unmarshal(e.Data, &data) // Emit wrote it from a T
	return data
}

// Emit appends an event of r, which is the zero Run for one that belongs to no run.
func Emit(tx *store.Tx, r Run, eventType string, data any) error {
	return tx.Exec(`INSERT INTO events (seq, run, root, type, at, data)
		VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM events), $1, $2, $3, $4, $5)`, r.ID, r.Root, eventType, tx.Now, store.JSON(data))
}

// An EventFilter picks events. Its zero fields pick all.
type EventFilter struct {
	Root  string
	Run   string // give Root too, which is indexed
	Type  string
	Types []string // any of these
	After int64
	Limit int
}

// Events returns the events that match, oldest first.
func Events(from store.Reader, f EventFilter) ([]Event, error) {
	var where store.Where
	where.If(f.Root != "", `root = ?`, f.Root)
	where.If(f.Run != "", `run = ?`, f.Run)
	where.If(f.Type != "", `type = ?`, f.Type)
	if len(f.Types) > 0 {
		where.In("type", f.Types)
	}
	where.If(true, `seq > ?`, f.After)
	query := `SELECT seq, run, root, type, at, data FROM events` + where.String() + ` ORDER BY seq` + where.Limit(f.Limit)
	return store.All(from, func(e *Event) []any {
		return []any{&e.Seq, &e.Run, &e.Root, &e.Type, store.Time(&e.Time), store.JSON(&e.Data)}
	}, query, where.Args...)
}

// LastEvent returns the newest event's Seq.
func LastEvent(from store.Reader) (int64, error) {
	return store.Scalar[int64](from, `SELECT COALESCE(MAX(seq), 0) FROM events`)
}

// Until calls look now and whenever the store may have changed, until it is
// satisfied or fails, or ctx ends.
func (rs *Runs) Until(ctx context.Context, look func(store.Reader) (bool, error)) error {
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for {
		changed, looked := rs.DB.Changed(), time.Now()
		if satisfied, err := look(rs.DB.Read(ctx)); satisfied || err != nil {
			return err
		}
		select {
		case <-changed:
			time.Sleep(time.Until(looked.Add(lookAtMostEvery)))
		case <-tick.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Follow passes on the events of a tree of runs after a given one, until all of its runs have ended.
func (rs *Runs) Follow(ctx context.Context, root string, after int64, see func(Event) error) error {
	const page = 200
	return rs.Until(rs.Patient(ctx), func(from store.Reader) (bool, error) {
		open, err := selectBrief(from, ` WHERE root = $1 AND `+sqlOpen, root)
		for more := true; more && err == nil; {
			var events []Event
			events, err = Events(from, EventFilter{Root: root, After: after, Limit: page})
			more = len(events) == page
			for i := 0; i < len(events) && err == nil; i++ {
				after, err = events[i].Seq, see(events[i])
			}
		}
		return len(open) == 0, err
	})
}

// Attend is Drive and Follow together, for the tree that a run is in. It returns the run once they have all ended.
func (rs *Runs) Attend(ctx context.Context, id string, see func(Event) error) (Run, error) {
	r, err := Brief(rs.DB.Read(ctx), id)
	if err != nil {
		return r, err
	}
	// Only a failure to drive ends the watching: a watcher that loses the store must still hear the old values.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	driven := make(chan error, 1)
	go func() {
		err := rs.Drive(ctx, r.Root)
		driven <- err
		if err != nil {
			stopWatching()
		}
	}()
	watched := rs.Follow(watching, r.Root, 0, see)
	err = <-driven
	if lost, ok := errors.AsType[*Unrecorded](err); ok {
		return lost.Run, nil
	}
	ended, failed := rs.Fetch(rs.DB.Read(rs.Patient(watching)), r.ID)
	if failed == nil && ended.State.Ended() {
		return ended, nil
	}
	return r, cmp.Or(err, watched, failed)
}
