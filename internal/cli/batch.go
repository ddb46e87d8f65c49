package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/compute"
	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

const (
	defaultSummary = "summary.csv"
	summaryHead    = "name,source,state"
)

// A batch is a job for each of many molecules. It stores nothing of its own: a job's idempotency key
// follows from its payload, so the same molecule finds its run again, here or on a server.
type batch struct {
	in      *invocation
	service ops.Service
	how     app.Start
	kind    job.Kind
	options map[string]any
	slots   int
	summary string
	again   bool

	mu            sync.Mutex // of the console, and these
	ended, reused int
	began         time.Time
}

// A batchRow is what became of one molecule.
type batchRow struct {
	Name     string         `json:"name"`
	Source   string         `json:"source"`
	State    run.State      `json:"state"`
	Run      string         `json:"run,omitempty"`
	Skipped  bool           `json:"skipped,omitempty"` // it was already done
	Scalars  map[string]any `json:"scalars,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Error    *fault.Error   `json:"error,omitempty"`
}

// request puts a manifest's cells before the flags, and those before what the molecule's file says.
func (b *batch) request(entry molecule.Entry) compute.JobRequest {
	payload := map[string]any{"xyz": entry.XYZ(), "name": entry.Name}
	maps.Copy(payload, b.options)
	maps.Copy(payload, entry.Stated)
	return compute.JobRequest{Kind: b.kind.Name, Payload: payload}
}

func (b *batch) run(ctx context.Context, entries []molecule.Entry) error {
	if b.summary = cmp.Or(b.summary, defaultSummary); !b.how.Detach {
		if err := claimSummary(b.summary); err != nil {
			return err
		}
	}
	// This also settles the runs of a batch that was killed.
	if _, err := b.service.Runs(ctx, run.Filter{Kind: compute.Kind, Limit: 1}); err != nil {
		return err
	}
	going, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer restore()
	context.AfterFunc(going, restore) // a second interrupt ends the process
	rows := make([]batchRow, len(entries))
	group, going := errgroup.WithContext(going)
	group.SetLimit(b.slots)
	b.began = time.Now()
	b.in.console.Progress(0, len(rows), 0)
	for i, entry := range entries {
		rows[i] = batchRow{Name: entry.Name, Source: entry.Source, State: run.Cancelled, Error: fault.Cancelled.New("the batch ended before it came to this molecule")}
		group.Go(func() error {
			if going.Err() != nil {
				return nil //nolint:nilerr // its row says so
			}
			rows[i] = b.do(ctx, going, entry)
			b.count(rows[i], len(rows))
			return endsBatch(rows[i])
		})
	}
	cause := group.Wait()
	b.in.console.Live("")
	return b.report(rows, cause)
}

// endsBatch returns a fault that every other molecule would meet too.
func endsBatch(row batchRow) error {
	if row.Error != nil && (row.State == run.Stopped || row.Error.Kind == fault.Refused || row.Error.Is(job.NoProgram)) {
		return row.Error
	}
	return nil
}

// do sees one molecule through. When going ends, its run is cancelled.
func (b *batch) do(ctx, going context.Context, entry molecule.Entry) batchRow {
	row := batchRow{Name: entry.Name, Source: entry.Source, State: run.Failed}
	var r run.Run
	err := entry.Err
	if err == nil {
		r, err = b.submit(ctx, b.request(entry))
	}
	if row.Run, row.Skipped = r.ID, r.State == run.Done; err == nil && row.Skipped {
		r, err = b.service.Run(ctx, r.ID)
	} else if err == nil && !b.how.Detach {
		if r.Detached && b.in.serverURL() == "" {
			b.note("%s was submitted as run %s, and waits for `tandem serve` or `tandem worker`.", entry.Name, r.ID)
		}
		defer context.AfterFunc(going, func() { _, _ = b.service.Control(ctx, row.Run, run.Cancel) })() // it may have ended
		r, err = b.service.Follow(ctx, r.ID, func(e run.Event) error {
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
func (b *batch) submit(ctx context.Context, request compute.JobRequest) (run.Run, error) {
	if _, err := request.Spec(); err != nil {
		return run.Run{}, err
	}
	how := b.how
	text, _ := json.Marshal([]any{request, cmp.Or(how.Project, run.DefaultProject)}) // Spec has encoded it
	for try := 1; ; try++ {
		how.Key = fmt.Sprintf("batch-%x-%d", sha256.Sum256(text), try)
		r, err := b.service.SubmitJob(ctx, request, how)
		if err != nil || !r.State.Ended() || r.State == run.Done && !b.again {
			return r, err
		}
	}
}

func (b *batch) note(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.in.console.Note(format, args...)
}

func (b *batch) count(row batchRow, total int) {
	if row.Error != nil {
		b.note("%s: %s", cmp.Or(row.Name, row.Source, "a row"), row.Error.Message)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended++; row.Skipped {
		b.reused++
	}
	b.in.console.Progress(b.ended, total, time.Since(b.began)/time.Duration(max(1, b.ended-b.reused))*time.Duration(total-b.ended))
}

func (b *batch) report(rows []batchRow, cause error) error {
	counts := map[run.State]int{}
	for _, row := range rows {
		if counts[row.State]++; row.State == run.Cancelled {
			b.in.exit = fault.Rejected.ExitStatus()
		} else if row.Error != nil {
			b.in.exit = max(b.in.exit, fault.Failed.ExitStatus())
		}
	}
	var parts []string
	for _, state := range run.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	said := []string{fmt.Sprintf("Molecules: %s.", strings.Join(parts, ", "))}
	if b.reused > 0 {
		said = append(said, fmt.Sprintf("Skipped %d that had been done before.", b.reused))
	}
	if b.how.Detach {
		said = append(said, "The same command with `run` in place of `submit` collects them.")
	} else if err := b.writeSummary(rows); err != nil {
		cause = errors.Join(cause, userfile.Unreadable.New("the summary cannot be written: %w", err))
	} else {
		said = append(said, "Saved "+b.summary)
	}
	return cmp.Or(b.in.show(rows, lines(said...)), cause)
}

// claimSummary makes sure, before any work, that the summary can be written and would replace nothing but a summary.
func claimSummary(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return userfile.Unreadable.New("the summary cannot be written: %w", err)
	}
	defer file.Close()
	if head, _ := bufio.NewReader(file).Peek(len(summaryHead)); len(head) > 0 && string(head) != summaryHead {
		return fault.Usage.New("%s is not a batch's summary, so it is left alone", path).WithHint("Name another file with --summary.")
	}
	return nil
}

func (b *batch) writeSummary(rows []batchRow) error {
	table := [][]string{slices.Concat(strings.Split(summaryHead, ","), b.kind.Scalars, []string{"run", "warnings", "error"})}
	for _, row := range rows {
		cells := []string{block.Cell(row.Name), block.Cell(row.Source), string(row.State)}
		for _, name := range b.kind.Scalars {
			cell := ""
			if value, given := row.Scalars[name].(float64); given {
				cell = strconv.FormatFloat(value, 'f', -1, 64)
			}
			cells = append(cells, cell)
		}
		table = append(table, append(cells, row.Run, block.Cell(strings.Join(row.Warnings, " ")), block.Cell(cmp.Or(row.Error, &fault.Error{}).Message)))
	}
	var text bytes.Buffer
	return cmp.Or(csv.NewWriter(&text).WriteAll(table), os.WriteFile(b.summary, text.Bytes(), 0o666))
}
