// Package batch runs a job for each of many molecules. It stores nothing of its own: a job's idempotency
// key follows from its payload, so the same molecule finds its run again, here or on a server.
package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/internal/compute"
	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// Runs is where a batch's jobs are executed.
type Runs interface {
	Run(ctx context.Context, id string) (run.Run, error)
	Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error)
	Control(ctx context.Context, id string, request run.Request) (run.Run, error)
}

// A Batch is one kind of job, with the same options for every molecule. Set its fields before use.
type Batch struct {
	Runs    Runs
	Submit  func(ctx context.Context, request compute.JobRequest, key string) (run.Run, error)
	Kind    job.Kind
	Options map[string]any
	Project string
	Slots   int  // molecules at a time
	Again   bool // also run those that are already done
	Detach  bool // only submit them
	Local   bool // Runs executes the jobs in this process, except those that were submitted for a worker

	// Note and Progress tell a person how it goes. They are called one at a time.
	Note     func(format string, args ...any)
	Progress func(done, total int, left time.Duration)

	mu            sync.Mutex // of those two, and these
	ended, reused int
	began         time.Time
}

// A Row is what became of one molecule.
type Row struct {
	Name     string         `json:"name"`
	Source   string         `json:"source"`
	State    run.State      `json:"state"`
	Run      string         `json:"run,omitempty"`
	Skipped  bool           `json:"skipped,omitempty"` // it was already done
	Scalars  map[string]any `json:"scalars,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Error    *fault.Error   `json:"error,omitempty"`
}

// Request puts a manifest's cells before the flags, and those before what the molecule's file says.
func (b *Batch) Request(entry molecule.Entry) compute.JobRequest {
	payload := map[string]any{"xyz": entry.XYZ(), "name": entry.Name}
	maps.Copy(payload, b.Options)
	maps.Copy(payload, entry.Stated)
	return compute.JobRequest{Kind: b.Kind.Name, Payload: payload}
}

// Run returns a row for each molecule, and the fault that cut the batch short, if one did.
// When going ends, the jobs that are under way are cancelled, and no more are started.
func (b *Batch) Run(ctx, going context.Context, entries []molecule.Entry) ([]Row, error) {
	rows := make([]Row, len(entries))
	group, going := errgroup.WithContext(going)
	group.SetLimit(b.Slots)
	b.began = time.Now()
	b.Progress(0, len(rows), 0)
	for i, entry := range entries {
		rows[i] = Row{Name: entry.Name, Source: entry.Source, State: run.Cancelled, Error: fault.Cancelled.New("the batch ended before it came to this molecule")}
		group.Go(func() error {
			if going.Err() != nil {
				return nil //nolint:nilerr // its row says so
			}
			rows[i] = b.do(ctx, going, entry)
			b.count(rows[i], len(rows))
			return endsBatch(rows[i])
		})
	}
	return rows, group.Wait()
}

// endsBatch returns a fault that every other molecule would meet too.
func endsBatch(row Row) error {
	if row.Error != nil && (row.State == run.Stopped || row.Error.Kind == fault.Refused || row.Error.Is(job.NoProgram)) {
		return row.Error
	}
	return nil
}

// do sees one molecule through. When going ends, its run is cancelled.
func (b *Batch) do(ctx, going context.Context, entry molecule.Entry) Row {
	row := Row{Name: entry.Name, Source: entry.Source, State: run.Failed}
	var r run.Run
	err := entry.Err
	if err == nil {
		r, err = b.submit(ctx, b.Request(entry))
	}
	if row.Run, row.Skipped = r.ID, r.State == run.Done; err == nil && row.Skipped {
		r, err = b.Runs.Run(ctx, r.ID)
	} else if err == nil && !b.Detach {
		if r.Detached && b.Local {
			b.note("%s was submitted as run %s, and waits for `tandem serve` or `tandem worker`.", entry.Name, r.ID)
		}
		defer context.AfterFunc(going, func() { _, _ = b.Runs.Control(ctx, row.Run, run.Cancel) })() // it may have ended
		r, err = b.Runs.Follow(ctx, r.ID, func(e run.Event) error {
			if e.Type == gate.EventApproval+gate.Pending {
				b.note("%s waits for `tandem approvals approve %s`.", entry.Name, run.DataOf[gate.Approval](e).ID)
			}
			return nil
		})
	}
	if row.Error = fault.From(err); err == nil {
		var result struct{ Warnings []string }
		_ = json.Unmarshal(r.Result, &result) // a job that failed has none
		row.State, row.Scalars, row.Error, row.Warnings = r.State, r.Scalars, r.Error, result.Warnings
	}
	return row
}

// submit returns the request's first run that is done or open, and otherwise starts one.
func (b *Batch) submit(ctx context.Context, request compute.JobRequest) (run.Run, error) {
	if _, err := request.Spec(); err != nil {
		return run.Run{}, err
	}
	text, _ := json.Marshal([]any{request, cmp.Or(b.Project, run.DefaultProject)}) // Spec has encoded it
	for try := 1; ; try++ {
		key := fmt.Sprintf("batch-%x-%d", sha256.Sum256(text), try)
		r, err := b.Submit(ctx, request, key)
		if err != nil || !r.State.Ended() || r.State == run.Done && !b.Again {
			return r, err
		}
	}
}

func (b *Batch) note(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Note(format, args...)
}

func (b *Batch) count(row Row, total int) {
	if row.Error != nil {
		b.note("%s: %s", cmp.Or(row.Name, row.Source, "a row"), row.Error.Message)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended++; row.Skipped {
		b.reused++
	}
	b.Progress(b.ended, total, time.Since(b.began)/time.Duration(max(1, b.ended-b.reused))*time.Duration(total-b.ended))
}
