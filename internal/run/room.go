package run

import "encoding/json"

// goesBack tells an undo from a continuation, which has a subject too, and from all other work.
func (r Run) goesBack() bool {
	var input struct{ Continue bool }
	return r.Subject != "" && (json.Unmarshal(r.Input, &input) != nil || !input.Continue)
}

// checkRoom ends a run as a cancel would, if the store's disk is full. Its rollback then has the reserve to itself.
// full is the answer of store.KeepRoom.
func (a *Active) checkRoom(full error) {
	if full != nil && !a.goesBack() {
		a.cancel(full)
	}
}
