package run

import (
	"fmt"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/store"
)

// A Sequel is what became of a run's changes after it had ended.
type Sequel struct {
	What   string    `json:"what" enum:"undone,continued,kept"`
	Partly bool      `json:"partly,omitempty" doc:"Some channels were left out."`
	Run    string    `json:"run,omitempty" doc:"The run that undid or continued it."`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
}

func (s Sequel) String() string {
	switch {
	case s.Run == "":
		return fmt.Sprintf("%s has since kept the machine as this run left it.", s.By)
	case s.Partly:
		return fmt.Sprintf("%s has since %s this run in part, in run %s.", s.By, s.What, s.Run)
	}
	return fmt.Sprintf("%s has since %s this run, in run %s.", s.By, s.What, s.Run)
}

// WithSequel puts a sequel first in what the run shows, in the given words and in place of any earlier one.
func (r Run) WithSequel(sequel Sequel, words string) Run {
	if r.Sequel != nil && len(r.Blocks) > 0 {
		r.Blocks = r.Blocks[1:]
	}
	r.Sequel = &sequel
	r.Blocks = slices.Concat([]block.Block{block.OfLines("", words)}, r.Blocks)
	return r
}

// NoteUndoing is an OnMove hook for a kind whose undo is whole once it is done. It gives the undo's subject its sequel.
func NoteUndoing(kind string) func(*store.Tx, Run) error {
	return func(tx *store.Tx, undo Run) error {
		if undo.Kind != kind || undo.Subject == "" || undo.State != Done {
			return nil
		}
		subject, err := Get(tx, undo.Subject)
		if err != nil {
			return err
		}
		sequel := Sequel{What: "undone", Run: undo.ID, By: undo.Operator, Time: tx.Now}
		return Amend(tx, subject.WithSequel(sequel, sequel.String()))
	}
}

// Amend stores a new outcome and error for a run that has ended. Its state and its audit entries never change.
func Amend(tx *store.Tx, r Run) error {
	return tx.Exec(`UPDATE runs SET outcome = $2, error = $3 WHERE id = $1`, r.ID, store.JSON(r.Outcome), store.JSON(r.Error))
}

// Retitle replaces the run's summary, once what it will do is no longer what was asked for.
func (a *Active) Retitle(tx *store.Tx, summary string) error {
	a.Summary = summary
	return tx.Exec(`UPDATE runs SET summary = $2 WHERE id = $1`, a.ID, summary)
}
