package run

import (
	"context"

	"tandem/internal/store"
)

// A Func carries out a run, alike for a foreground command and a worker. ctx ends, with
// a fault as its cause, on a cancel, a shutdown, a stop or a lost lease.
type Func func(ctx context.Context, a *Active) error

// A Kind is all that the runtime knows about one kind of run. Its name, which is its key in
// Runs.Kinds, is also that of its queue.
type Kind struct {
	Run Func
	// Undo describes the run that takes back what a run of this kind did. It is nil for
	// a kind that changes nothing except through the plans below it.
	Undo func(subject Run, by Undoer) Spec
	// Policy is its key in the [policy] table, or "" if a person always decides.
	Policy string

	// Result is a value of the type of Outcome.Result, and Approvals one of the type of
	// each kind of approval's payload. The API describes those that are given.
	Result    any
	Approvals map[string]any
}

// An Undoer is who asks for an undo.
type Undoer struct {
	Model      bool
	ApprovedBy *Person // in advance
}

// UndoOf describes the run that takes back what another did.
func (rs *Runs) UndoOf(from store.Reader, id string, by Undoer) (Spec, error) {
	subject, err := Brief(from, id)
	if err != nil {
		return Spec{}, err
	}
	undo := rs.Kinds[subject.Kind].Undo
	if undo == nil {
		undo = rs.UndoBelow
	}
	spec := undo(subject, by)
	spec.Project = subject.Project
	return spec, nil
}
