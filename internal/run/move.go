package run

import (
	"cmp"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// StateChange is the data of an EventState.
type StateChange struct {
	State State        `json:"state"`
	Kind  string       `json:"kind"`
	Error *fault.Error `json:"error,omitempty"`
}

// move is the one place where a run changes state.
func (rs *Runs) move(tx *store.Tx, r *Run, to State) error {
	r.State = to
	if !to.Executing() {
		r.owner, r.claim = "", ""
	}
	if to == Running && r.Started.IsZero() {
		r.Started = tx.Now
	}
	if to.Ended() {
		r.Ended, r.Request, r.RequestedBy = tx.Now, Carry, ""
	}
	err := tx.Exec(`UPDATE runs SET state = $2, owner = $3, claim = $4, lease_until = $5, started_at = $6, ended_at = $7, error = $8,
			request = $9, lapses = $10, moved_at = $11, asked_by = $12 WHERE id = $1`,
		r.ID, string(to), r.owner, r.claim, r.leaseUntil, r.Started, r.Ended, store.JSON(r.Error),
		string(r.Request), r.lapses, tx.Now, r.RequestedBy)
	if err != nil {
		return err
	}
	if err := Emit(tx, *r, EventState, StateChange{State: to, Kind: r.Kind, Error: r.Error}); err != nil {
		return err
	}
	for _, hook := range rs.OnMove {
		if err := hook(tx, *r); err != nil {
			return err
		}
	}
	switch {
	case to == Queued && r.Detached:
		return rs.enqueue(tx, *r)
	case to.Ended() && r.Parent != "":
		return rs.wakeParent(tx, r.Parent)
	}
	return nil
}

func (rs *Runs) wakeParent(tx *store.Tx, id string) error {
	open, err := selectBrief(tx, ` WHERE parent = $1 AND `+sqlOpen, id)
	if err != nil || len(open) > 0 {
		return err
	}
	return rs.Wake(tx, id)
}

// Wake queues a run if it is waiting.
func (rs *Runs) Wake(tx *store.Tx, id string) error {
	r, err := Brief(tx, id)
	if err != nil || r.State != Waiting {
		return err
	}
	return rs.move(tx, &r, Queued)
}

// End ends a run that is not executing, for the given reason. One that has already
// changed something outside ends as interrupted, since nobody has put that back.
func (rs *Runs) End(tx *store.Tx, r Run, why error) error {
	if r.Effects && fault.From(why).Kind != fault.Interrupted {
		why = WasInterrupted.New("%s, after the run had already made changes", why)
	}
	return rs.end(tx, &r, why)
}

func (rs *Runs) end(tx *store.Tx, r *Run, why error) error {
	if r.Error = fault.From(why); r.Error != nil {
		r.Error.Hint = hintFor(*r)
	}
	return rs.move(tx, r, stateAfter(r.Error))
}

func hintFor(r Run) string { return strings.ReplaceAll(r.Error.Hint, " RUN`", " "+r.ID+"`") }

// Ask passes a request to a run and to the open runs below it.
//
// A run that is executing acts on it within moments, unless it finishes first, in
// which case it ends as it would have. One that is not executing is cancelled or
// stopped at once, unless it has changes to roll back: then it is queued for that.
func (rs *Runs) Ask(tx *store.Tx, id string, request Request, by Person) error {
	r, err := Brief(tx, id)
	if err != nil {
		return err
	}
	if r.State.Ended() {
		return WrongState.New("run %s has already ended as %s", r.ID, r.State)
	}
	if (request == Carry || request == Pause) && (r.Request == Cancel || r.Request == Stop) {
		return WrongState.New("run %s has already been asked to %s", r.ID, r.Request)
	}
	return rs.askTree(tx, r, request, by)
}

func (rs *Runs) askTree(tx *store.Tx, r Run, request Request, by Person) error {
	if err := rs.askOne(tx, r, request, by); err != nil {
		return err
	}
	children, err := selectBrief(tx, ` WHERE parent = $1 AND `+sqlOpen, r.ID)
	for i := 0; i < len(children) && err == nil; i++ {
		err = rs.askTree(tx, children[i], request, by)
	}
	return err
}

func (rs *Runs) askOne(tx *store.Tx, r Run, request Request, by Person) error {
	switch idle := !r.State.Executing(); {
	case r.Request == Stop, r.Request == Cancel && request != Stop:
		return nil
	case idle && request == Stop:
		return rs.End(tx, r, WasStopped.New("stopped by %s", by.Name))
	case idle && request == Cancel && !r.Effects:
		return rs.End(tx, r, cancelledBy(by.Name))
	}
	err := tx.Exec(`UPDATE runs SET request = $2, asked_by = $3 WHERE id = $1`, r.ID, string(request), by.Name)
	if err != nil || request != Cancel {
		return err
	}
	return rs.Wake(tx, r.ID)
}

// cancelledBy takes no name for a request that an earlier format of the store holds.
func cancelledBy(name string) error {
	return fault.Cancelled.New("cancelled by %s", cmp.Or(name, "a person"))
}
