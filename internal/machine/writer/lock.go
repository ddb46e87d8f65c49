package writer

import (
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/envelope"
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

// Below lists a run, the runs under it, and those that undo or continue any of them.
func Below(from store.Reader, id string) ([]string, error) {
	return store.Column[string](from, `WITH RECURSIVE kin (id) AS (
		SELECT CAST($1 AS TEXT) UNION SELECT runs.id FROM runs JOIN kin ON runs.parent = kin.id OR runs.subject = kin.id)
		SELECT id FROM kin`, id)
}

// related lists the runs whose locks an undo or continuation of subject may share:
// those below it, and below whatever it was itself undoing or continuing.
func related(from store.Reader, subject string) (ids []string, err error) {
	for subject != "" {
		kin, err := Below(from, subject)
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

// CheckFree refuses targets of which another run holds any. With onlyEnded it overlooks runs that may yet let go.
func CheckFree(from store.Reader, r run.Run, targets []envelope.Target, onlyEnded bool) error {
	locks, err := Locks(from)
	if err != nil || len(locks) == 0 {
		return err
	}
	kin, err := related(from, r.Subject)
	if err != nil {
		return err
	}
	wanted := map[string]string{}
	for _, t := range targets {
		wanted[t.ID] = t.Channel
	}
	for _, l := range locks {
		name, ended := wanted[l.Channel], l.State.Ended()
		switch {
		case name == "" || l.Run == r.ID || ended && slices.Contains(kin, l.Run):
		case ended:
			return Locked.New("%s is locked by run %s, which ended %s and may have left it changed", name, l.Run, l.State).
				WithHint("Put it back with `tandem undo %s`, or accept it as it is with `tandem runs keep %s`.", l.Run, l.Run)
		case !onlyEnded:
			return Locked.New("%s is locked by run %s, which is %s", name, l.Run, l.State)
		}
	}
	return nil
}

// TakeLocks takes all of the targets or none.
func TakeLocks(tx *store.Tx, r run.Run, targets []envelope.Target) error {
	if err := CheckFree(tx, r, targets, false); err != nil {
		return err
	}
	for _, t := range targets {
		if err := tx.Exec(`INSERT INTO locks (channel, run) VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.ID, r.ID); err != nil {
			return err
		}
	}
	return nil
}

// ReleaseOwn frees all the locks of one run.
func ReleaseOwn(tx *store.Tx, id string) error {
	return tx.Exec(`DELETE FROM locks WHERE run = $1`, id)
}

// ReleaseEnded frees the locks of those runs that have ended, except on some channels, and counts them.
func ReleaseEnded(tx *store.Tx, runs, except []string) (released int, err error) {
	locks, err := Locks(tx)
	if err != nil {
		return 0, err
	}
	for _, l := range locks {
		if !l.State.Ended() || !slices.Contains(runs, l.Run) || slices.Contains(except, l.Channel) {
			continue
		}
		if err := tx.Exec(`DELETE FROM locks WHERE channel = $1 AND run = $2`, l.Channel, l.Run); err != nil {
			return released, err
		}
		released++
	}
	return released, nil
}
