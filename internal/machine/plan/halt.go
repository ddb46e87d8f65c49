package plan

import (
	"tandem/internal/gate"
	"tandem/internal/machine/device"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// auditHalts records each halt that the writer has written.
func (x *execution) auditHalts(tx *store.Tx, haltings []writer.Halting) error {
	for _, h := range haltings {
		summary := "halting " + h.Channel + " with " + h.Halt.String()
		if h.Failure != "" {
			summary += " FAILED: " + h.Failure
		}
		if err := gate.Audit(tx, run.Tandem, "plan.halt", x.active.ID, summary, h); err != nil {
			return err
		}
	}
	return nil
}

// noteMotions puts first in the result how the run leaves the devices that it had set moving. It tells the audit log too, where a stop looks.
func (x *execution) noteMotions(final device.Readings) {
	haltings, motions := x.writer.Haltings()[x.auditedHalts:], x.writer.Motions(final)
	others := x.result.Warnings
	x.result.Warnings = nil
	for _, m := range motions {
		x.result.Warn(m.Text)
	}
	x.result.Warn(others...)
	x.active.AtEnd(func(tx *store.Tx) error {
		if err := x.auditHalts(tx, haltings); err != nil {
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
