package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Keep accepts the machine as an ended run left it, and releases its locks.
func (r *Runner) Keep(ctx context.Context, id string, by run.Person) (kept run.Run, err error) {
	err = r.runs.DB.Write(ctx, func(tx *store.Tx) error {
		if kept, err = run.Get(tx, id); err != nil {
			return err
		}
		if !kept.State.Ended() {
			return run.WrongState.New("run %s is still %s", kept.ID, kept.State)
		}
		kin, err := writer.Below(tx, kept.ID)
		if err != nil {
			return err
		}
		released, err := writer.ReleaseEnded(tx, kin, nil)
		if err != nil {
			return err
		}
		if released > 0 {
			if err := noteSequel(tx, kept.ID, kin, run.Sequel{What: "kept", By: by.Name}); err != nil {
				return err
			}
		}
		if kept, err = run.Get(tx, id); err != nil {
			return err
		}
		return gate.Audit(tx, by, "plan.kept", kept.ID, "accepted the machine as it is, and released "+report.Count(released, "lock"), nil)
	})
	return kept, err
}

// releaseUnused frees the locks of a run that waits or ends before it has changed anything.
func releaseUnused(tx *store.Tx, r run.Run) error {
	if r.Kind != Kind || r.State.Executing() || r.Effects {
		return nil
	}
	return writer.ReleaseOwn(tx, r.ID)
}

func lockedNote(id string) string {
	return fmt.Sprintf("Its channels stay locked until `tandem undo %s` or `tandem runs keep %s`.", id, id)
}

// noteSequel makes a run, and the plans among its kin that changed something, say what has become of them.
func noteSequel(tx *store.Tx, subject string, kin []string, sequel run.Sequel) error {
	sequel.Time = tx.Now
	for _, id := range kin {
		r, err := run.Get(tx, id)
		if err != nil {
			return err
		}
		earlierSequel := r.Subject != "" && r.State == run.Done
		if !r.State.Ended() || id != subject && (r.Kind != Kind || !r.Effects || earlierSequel) {
			continue
		}
		if err := run.Amend(tx, withSequel(r, sequel)); err != nil {
			return err
		}
	}
	return nil
}

// withSequel puts a sequel first in what a run shows, and drops the advice that it outdates.
func withSequel(r run.Run, sequel run.Sequel) run.Run {
	words := sequel.String()
	if !sequel.Partly {
		words += " It holds no locks."
	}
	r = r.WithSequel(sequel, words)
	if r.Error != nil {
		r.Error.Message = strings.Replace(r.Error.Message, "the emergency stop is on", "the emergency stop was pressed", 1)
	}
	if sequel.Partly {
		return r
	}
	if r.Error != nil {
		r.Error.Hint = words
	}
	isOutdated := func(line string) bool { return line == lockedNote(r.ID) }
	for i := range r.Blocks {
		r.Blocks[i].Lines = slices.DeleteFunc(r.Blocks[i].Lines, isOutdated)
	}
	r.Blocks = slices.DeleteFunc(r.Blocks, func(b block.Block) bool { return b.Type == "lines" && len(b.Lines) == 0 })
	var result report.Result
	if r.Kind == Kind && json.Unmarshal(r.Result, &result) == nil && slices.ContainsFunc(result.Notes, isOutdated) {
		result.Notes = slices.DeleteFunc(result.Notes, isOutdated)
		r.Result, _ = json.Marshal(result) // it was read from JSON
	}
	return r
}
