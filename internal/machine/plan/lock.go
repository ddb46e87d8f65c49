package plan

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Locked is the fault of a plan that needs a channel which another run holds.
var Locked = fault.Define("plan.locked", fault.Refused, "Wait for that run to end, or cancel it.")

// A Lock keeps other plans off a channel.
type Lock struct {
	Channel string    `json:"channel" doc:"Its system and canonical name."`
	Run     string    `json:"run"`
	State   run.State `json:"state" doc:"The run's. If it has ended, the lock waits for an undo or a keep."`
}

// Locks lists every lock.
func Locks(from store.Reader) ([]Lock, error) {
	return store.All(from, func(l *Lock) []any { return []any{&l.Channel, &l.Run, &l.State} },
		`SELECT channel, run, state FROM locks JOIN runs ON runs.id = locks.run ORDER BY run, channel`)
}

// below lists a run, the runs under it, and those that undo or continue any of them.
func below(from store.Reader, id string) ([]string, error) {
	return store.Column[string](from, `WITH RECURSIVE kin (id) AS (
		SELECT CAST($1 AS TEXT) UNION SELECT runs.id FROM runs JOIN kin ON runs.parent = kin.id OR runs.subject = kin.id) SELECT id FROM kin`, id)
}

// related lists the runs whose locks an undo or continuation of subject may share:
// those below it, and below whatever it was itself undoing or continuing.
func related(from store.Reader, subject string) (ids []string, err error) {
	for subject != "" {
		kin, err := below(from, subject)
		if err != nil {
			return nil, err
		}
		r, err := run.Brief(from, subject)
		if err != nil {
			return nil, err
		}
		ids, subject = append(ids, kin...), r.Subject
	}
	return ids, nil
}

// free refuses targets of which another run holds any. With onlyEnded it overlooks runs that may yet let go.
func free(from store.Reader, r run.Run, targets []*Target, onlyEnded bool) error {
	locks, err := Locks(from)
	if err != nil || len(locks) == 0 {
		return err
	}
	kin, err := related(from, r.Subject)
	wanted := map[string]*Target{}
	for _, t := range targets {
		wanted[t.ID] = t
	}
	for _, l := range locks {
		switch t, ended := wanted[l.Channel], l.State.Ended(); {
		case t == nil || l.Run == r.ID || ended && slices.Contains(kin, l.Run):
		case ended:
			return Locked.New("%s is locked by run %s, which ended %s and may have left it changed", t.Channel, l.Run, l.State).
				WithHint("Put it back with `tandem undo %s`, or accept it as it is with `tandem runs keep %s`.", l.Run, l.Run)
		case !onlyEnded:
			return Locked.New("%s is locked by run %s, which is %s", t.Channel, l.Run, l.State)
		}
	}
	return err
}

// lock takes all of the targets or none.
func lock(tx *store.Tx, r run.Run, targets []*Target) error {
	err := free(tx, r, targets, false)
	for i := 0; i < len(targets) && err == nil; i++ {
		err = tx.Exec(`INSERT INTO locks (channel, run) VALUES ($1, $2) ON CONFLICT DO NOTHING`, targets[i].ID, r.ID)
	}
	return err
}

// unlock releases the locks of those runs that have ended, except on some channels, and counts them.
func unlock(tx *store.Tx, runs, except []string) (released int, err error) {
	locks, err := Locks(tx)
	for i := 0; i < len(locks) && err == nil; i++ {
		if l := locks[i]; l.State.Ended() && slices.Contains(runs, l.Run) && !slices.Contains(except, l.Channel) {
			err = tx.Exec(`DELETE FROM locks WHERE channel = $1 AND run = $2`, l.Channel, l.Run)
			released++
		}
	}
	return released, err
}

// releaseUnused frees the locks of a run that waits or ends before it has changed anything.
func releaseUnused(tx *store.Tx, r run.Run) error {
	if r.Kind != Kind || r.State.Executing() || r.Effects {
		return nil
	}
	return tx.Exec(`DELETE FROM locks WHERE run = $1`, r.ID)
}

// Keep accepts the machine as an ended run left it, and releases its locks.
func (r *Runner) Keep(ctx context.Context, id string, by run.Person) (kept run.Run, err error) {
	err = r.runs.DB.Write(ctx, func(tx *store.Tx) error {
		if kept, err = run.Get(tx, id); err != nil {
			return err
		}
		if !kept.State.Ended() {
			return run.WrongState.New("run %s is still %s", kept.ID, kept.State)
		}
		kin, err := below(tx, kept.ID)
		if err != nil {
			return err
		}
		released, err := unlock(tx, kin, nil)
		return cmp.Or(err, gate.Audit(tx, by, "plan.kept", kept.ID, "accepted the machine as it is, and released "+count(released, "lock"), nil))
	})
	return kept, err
}
