package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/device"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// auditHalts records each halt that the writer has written.
func auditHalts(tx *store.Tx, id string, haltings []writer.Halting) error {
	for _, h := range haltings {
		summary := "halting " + h.Channel + " with " + h.Halt.String()
		if h.Failure != "" {
			summary += " FAILED: " + h.Failure
		}
		if err := gate.Audit(tx, run.Tandem, "plan.halt", id, summary, h); err != nil {
			return err
		}
	}
	return nil
}

// auditTripHalts records the halts that a guard's trip has brought, and reports whether there were any.
func (x *execution) auditTripHalts() (halted bool, err error) {
	haltings := x.writer.Haltings()[x.auditedHalts:]
	if len(haltings) == 0 {
		return false, nil
	}
	if err := x.active.Write(func(tx *store.Tx) error { return auditHalts(tx, x.active.ID, haltings) }); err != nil {
		return true, x.active.LostStore(err)
	}
	x.auditedHalts += len(haltings)
	return true, nil
}

// noteMotions puts first in the result how the run leaves the devices that it had set moving.
// It tells the audit log too, where a stop looks.
func (x *execution) noteMotions(final device.Readings) {
	haltings, motions := x.writer.Haltings()[x.auditedHalts:], x.writer.Motions(final)
	others := x.result.Warnings
	x.result.Warnings = nil
	for _, m := range motions {
		x.result.Warn(m.Text)
	}
	x.result.Warn(others...)
	x.active.AtEnd(func(tx *store.Tx) error {
		if err := auditHalts(tx, x.active.ID, haltings); err != nil {
			return err
		}
		for _, m := range motions {
			if err := gate.Audit(tx, run.Tandem, gate.AuditMotion, x.active.ID, m.Text, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// haltAbandoned writes, once, the halts of the channels that dead runs still hold. Nothing tells which of them were moving.
func (r *Runner) haltAbandoned(ctx context.Context) (motions []gate.Motion, err error) {
	locks, err := writer.Locks(r.runs.DB.Read(ctx))
	if err != nil {
		return nil, err
	}
	dead := map[string][]string{}
	for _, lock := range locks {
		if lock.State == run.Interrupted {
			dead[lock.Run] = append(dead[lock.Run], lock.Channel)
		}
	}
	var failed error
	for id, held := range dead {
		more, err := r.haltHeld(ctx, id, held)
		motions, failed = append(motions, more...), errors.Join(failed, err)
	}
	return motions, failed
}

func (r *Runner) haltHeld(ctx context.Context, id string, held []string) (motions []gate.Motion, err error) {
	router := r.machine.Router
	entries, err := writer.ReadJournal(r.runs.DB.Read(ctx), id)
	var haltings []writer.Halting
	var due []*writer.Entry
	for i, e := range entries {
		if e.Halt == nil || !slices.Contains(held, e.ID) {
			continue
		}
		// A stop goes ahead without the workspace's settings if they are broken, and a plain name then means the simulator.
		if !strings.Contains(e.Halt.Channel, "://") && !strings.HasPrefix(e.ID, router.System+"://") {
			motions = append(motions, gate.Motion{Text: e.Channel + " could NOT be halted with these settings.", Unhalted: true})
			continue
		}
		haltings, due = append(haltings, writer.Halting{Channel: e.Channel, Halt: *e.Halt, Time: time.Now()}), append(due, &entries[i])
	}
	if len(haltings) == 0 {
		return motions, err
	}
	writer.SendHalts(ctx, router, haltings)
	for i, h := range haltings {
		text := fmt.Sprintf("%s was told to halt, since the process of run %s has died.", h.Channel, id)
		if h.Failure != "" {
			text = fmt.Sprintf("%s could NOT be halted: %s.", h.Channel, h.Failure)
		} else {
			due[i].Halt, due[i].Midway = nil, true
		}
		motions = append(motions, gate.Motion{Text: text, Unhalted: h.Failure != ""})
	}
	return motions, r.runs.DB.Write(ctx, func(tx *store.Tx) error {
		if err := writer.WriteJournal(tx, id, entries); err != nil {
			return err
		}
		return auditHalts(tx, id, haltings)
	})
}
