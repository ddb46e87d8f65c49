package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"runtime/debug"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/measure"
	"tandem/internal/run"
	"tandem/internal/store"
)

// An account lets a run's folder make sense by itself. It has no list at its top, since pandas could not then open it.
type account struct {
	Run         string    `json:"run"`
	Summary     string    `json:"summary"`
	State       run.State `json:"state"`
	RequestedBy string    `json:"requested_by"`
	ApprovedBy  string    `json:"approved_by,omitempty"`
	Project     string    `json:"project,omitempty"`
	Parent      string    `json:"parent,omitempty"`
	Undoes      string    `json:"undoes,omitempty"`
	Continues   string    `json:"continues,omitempty"`
	Created     time.Time `json:"created"`
	Approved    time.Time `json:"approved,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	Tandem      string    `json:"tandem_version"`

	Plan    json.RawMessage `json:"plan,omitempty"` // as it was approved, after edits
	Outcome accountOutcome  `json:"outcome"`
	Files   measure.Legend  `json:"files"`
}

type accountOutcome struct {
	Error    *fault.Error      `json:"error,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
	EditedBy []string          `json:"edited_by,omitempty"`
	Skipped  []int             `json:"skipped,omitempty"`
	Writes   json.RawMessage   `json:"writes,omitempty"`
	Rollback []run.Restoration `json:"rollback,omitempty"`
	Scalars  map[string]any    `json:"scalars,omitempty"`
}

// accountForEnd gives a plan its account however it ends, even if its process has died.
func (r *Runner) accountForEnd(tx *store.Tx, moved run.Run) error {
	if moved.Kind != Kind || !moved.State.Ended() {
		return nil
	}
	return r.saveAccount(tx, moved.ID, nil)
}

// saveAccount writes a run's account as the run now stands. It adds files to those that the account already describes.
func (r *Runner) saveAccount(tx *store.Tx, id string, files measure.Legend) error {
	now, err := run.Get(tx, id)
	if err != nil {
		return err
	}
	ap, err := gate.Latest(tx, id, Kind)
	if err != nil {
		return err
	}
	a := accountOf(now, ap)
	a.Files = r.describedFiles(tx, id)
	maps.Copy(a.Files, files)
	text, err := json.MarshalIndent(a, "", " ")
	if err != nil {
		return err
	}
	// A folder that cannot be written must not keep a run from going back, or from ending.
	if err := r.runs.Put(tx, id, run.AccountFile, append(text, '\n')); !errors.Is(err, run.ArtifactFailed) {
		return err
	}
	return nil
}

func accountOf(r run.Run, ap gate.Approval) account {
	a := account{Run: r.ID, Summary: r.Summary, State: r.State, RequestedBy: r.Operator, Project: r.Project, Parent: r.Parent,
		Created: r.Created.UTC(), Started: r.Started.UTC(), Ended: r.Ended.UTC()}
	if info, known := debug.ReadBuildInfo(); known {
		a.Tandem = info.Main.Version
	}
	if ap.DecidedBy != "" && ap.State != gate.Rejected {
		a.ApprovedBy, a.Approved = ap.DecidedBy, ap.Decided.UTC()
	}
	// Each of these may be missing: a plan that only reads has no approval, and one that was refused no result.
	var asked struct {
		Plan     json.RawMessage
		Continue bool
	}
	_ = r.Decode(&asked)
	_ = json.Unmarshal(ap.Payload, &asked)
	_ = json.Unmarshal(r.Result, &a.Outcome)
	a.Plan, a.Outcome.Error, a.Outcome.Rollback, a.Outcome.Scalars = asked.Plan, r.Error, r.Rollback, r.Scalars
	if a.Undoes = r.Subject; asked.Continue {
		a.Undoes, a.Continues = "", r.Subject
	}
	a.Tandem = cmp.Or(a.Tandem, "(devel)")
	return a
}

// describedFiles reads the descriptions that a run's account has so far, if it has one.
func (r *Runner) describedFiles(from store.Reader, id string) measure.Legend {
	earlier := struct{ Files measure.Legend }{}
	if path, err := r.runs.Artifact(from, id, run.AccountFile); err == nil {
		text, _ := os.ReadFile(path) // one that cannot be read is started again
		_ = json.Unmarshal(text, &earlier)
	}
	earlier.Files.Add(run.MetricsFile, measure.File{About: "Counts and times of the run, for monitoring. It is written when the run ends."})
	return earlier.Files
}

// accountIfDue describes a running plan's new files, so that they make sense even after a kill. It returns the
// part of a transaction that does so. A plan with thousands of files spends only a small share of its time on that.
func (x *execution) accountIfDue() func(*store.Tx) error {
	if len(x.stage.Legend) == 0 || x.progress.table == nil || time.Now().Before(x.nextAccount) {
		return func(*store.Tx) error { return nil }
	}
	files := x.stage.Legend
	x.stage.Legend = nil
	return func(tx *store.Tx) error {
		began := time.Now()
		defer func() { x.nextAccount = time.Now().Add(20 * time.Since(began)) }()
		maps.Copy(x.described, files)
		return x.saveAccount(tx, x.active.ID, files)
	}
}

// accountAtEnd has all the files described when the run ends or waits, also those that a full disk kept out of its account before.
func (x *execution) accountAtEnd() {
	maps.Copy(x.described, x.stage.Legend)
	if len(x.described) > 0 {
		x.active.AtEnd(func(tx *store.Tx) error { return x.saveAccount(tx, x.active.ID, x.described) })
	}
}
