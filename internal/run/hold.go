package run

import (
	"tandem/internal/fault"
	"tandem/internal/store"
)

// ParkAnyway is Park for a run that outlasts an emergency stop or a full disk: it waits even though its context
// has ended, and forgets a stop's request. So prepare must see that such a stop is still in force.
// A run that has changed something outside Tandem, or that was also cancelled, is not parked.
func (a *Active) ParkAnyway(prepare func(*store.Tx) (wait bool, err error)) (parked bool, err error) {
	err = a.Write(func(tx *store.Tx) error {
		r, err := Brief(tx, a.ID)
		if err != nil || r.Effects || r.Request == Cancel {
			return err
		}
		if parked, err = prepare(tx); err != nil || !parked {
			return err
		}
		if err := a.save(tx); err != nil {
			return err
		}
		if r.Request == Stop {
			r.Request, r.RequestedBy = Carry, ""
		}
		return a.runs.move(tx, &r, Waiting)
	})
	a.parked = parked && err == nil
	return a.parked, err
}

// heldFor is nil for a run that waits for a person or for other runs.
func heldFor(from store.Reader, id string) (*fault.Error, error) {
	holds, err := store.All(from, func(why *fault.Error) []any { return []any{store.JSON(why)} }, `SELECT why FROM holds WHERE run = $1`, id)
	if len(holds) == 0 {
		return nil, err
	}
	return &holds[0], err
}
