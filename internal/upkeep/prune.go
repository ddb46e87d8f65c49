package upkeep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/sandbox"
	"tandem/internal/store"
)

// pruneAtOnce is about how many runs go in one transaction, since a plan may be waiting to write.
const pruneAtOnce = 20

// FilesLeft is the fault of pruned runs whose files could not all be deleted.
var FilesLeft = fault.Define("prune.files_left", fault.Failed, "Delete those by hand. Nothing refers to them any more.")

// A Request picks the runs to prune.
type Request struct {
	Before time.Time `json:"before" doc:"Runs that ended before this time."`
	Remove bool      `json:"remove,omitempty" doc:"Without it, the answer only shows what would be removed."`
}

// A Pruning is what was removed, or would be.
type Pruning struct {
	Removed bool     `json:"removed"`
	Runs    []Listed `json:"runs"`
	Bytes   int64    `json:"bytes" doc:"Of their files on this host."`
	Kept    []Listed `json:"kept" doc:"Runs that are old enough, but are still needed."`
}

// Prune removes old runs with their events, approvals, messages and files, or only lists them.
// What they cost stays in the budgets and the usage. After a failure, the result has those that are gone.
func Prune(ctx context.Context, runs *run.Runs, by run.Person, request Request) (Pruning, error) {
	p := Pruning{Removed: request.Remove, Runs: []Listed{}, Kept: []Listed{}}
	if request.Before.IsZero() || request.Before.After(time.Now()) {
		return p, fault.Usage.New("pruning needs a time in the past").WithHint("For runs that are older than 30 days, give --before 30d.")
	}
	groups, err := readGroups(runs.DB.Read(ctx))
	if err != nil {
		return p, err
	}
	var due []group
	for _, g := range groups {
		if why := g.whyKept(request.Before); why != "" {
			p.keep(g, request.Before, why)
		} else {
			due = append(due, g)
		}
	}
	if !request.Remove {
		for _, g := range due {
			p.add(runs.Dir, g)
		}
		return p, nil
	}
	var left error
	for len(due) > 0 {
		var gone []group
		if gone, due, err = p.removeSome(ctx, runs.DB, by, request.Before, due); err != nil {
			return p, err
		}
		// Files go after the commit, so that no run is ever listed without them.
		for _, g := range gone {
			p.add(runs.Dir, g)
			left = errors.Join(left, removeFiles(runs.Dir, g))
		}
	}
	if left != nil {
		return p, FilesLeft.New("the runs were removed, but not all their files: %.1000s", left)
	}
	return p, nil
}

func (p *Pruning) keep(g group, before time.Time, why string) {
	for _, m := range g {
		if m.Why = why; m.endedBefore(before) {
			p.Kept = append(p.Kept, m.Listed)
		}
	}
}

func (p *Pruning) add(workspace string, g group) {
	for _, m := range g {
		m.Bytes, _ = sandbox.SizeOf(filepath.Join(workspace, "runs", m.ID)) // a run from another host has no folder here
		p.Runs, p.Bytes = append(p.Runs, m.Listed), p.Bytes+m.Bytes
	}
}

// removeSome takes the first groups out of the store in one transaction, which also audits that.
func (p *Pruning) removeSome(ctx context.Context, db *store.DB, by run.Person, before time.Time, due []group) (gone, rest []group, err error) {
	err = db.Write(ctx, func(tx *store.Tx) error {
		var ids []string
		for rest = due; len(rest) > 0 && len(ids) < pruneAtOnce; rest = rest[1:] {
			g := rest[0]
			unchanged, err := g.unchanged(tx)
			if err != nil {
				return err
			}
			if !unchanged {
				p.keep(g, before, "it was taken up again a moment ago")
				continue
			}
			if err := removeRows(tx, g); err != nil {
				return err
			}
			for _, m := range g {
				ids = append(ids, m.ID)
			}
			gone = append(gone, g)
		}
		if len(ids) == 0 {
			return nil
		}
		return gate.Audit(tx, by, "runs.pruned", "", "removed old runs: "+block.Some(ids, ", "), map[string]any{"before": before, "runs": ids})
	})
	return gone, rest, err
}

// Each statement removes what belongs to the run or conversation $1.
var (
	ofRun = []string{
		`INSERT INTO spend_pruned (day, project, model, calls, tokens, usd)
			SELECT day, project, model, COUNT(*), SUM(tokens), SUM(usd) FROM spend WHERE run = $1 GROUP BY day, project, model`,
		`DELETE FROM spend WHERE run = $1`,
		// The newest event stays, so that no later one gets a seq that a follower has seen.
		`DELETE FROM events WHERE root = $1 AND seq < (SELECT MAX(seq) FROM events)`,
		`DELETE FROM approvals WHERE run = $1`,
		`DELETE FROM artifacts WHERE run = $1`,
		`DELETE FROM journal WHERE run = $1`,
		`DELETE FROM run_inputs WHERE run = $1`,
		`DELETE FROM standing_runs WHERE root = $1`,
		`DELETE FROM standings WHERE id = $1 AND revoked`,
		`DELETE FROM runs WHERE id = $1`,
	}
	ofThread = []string{
		`DELETE FROM messages WHERE thread = $1`,
		`DELETE FROM compactions WHERE thread = $1`,
		`DELETE FROM spend_totals WHERE period = 'thread ' || $1`,
		`DELETE FROM budget_warnings WHERE period = 'thread ' || $1`,
	}
)

func removeRows(tx *store.Tx, g group) error {
	var ids []string
	for _, m := range g {
		ids = append(ids, m.ID)
	}
	// A subagent's transcript, and the budget of a tree with no conversation, go by a run's id.
	if err := execEach(tx, ofThread, append(g.threads(), ids...)); err != nil {
		return err
	}
	return execEach(tx, ofRun, ids)
}

func execEach(tx *store.Tx, statements, names []string) error {
	for _, statement := range statements {
		for _, name := range names {
			if err := tx.Exec(statement, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func removeFiles(workspace string, g group) (err error) {
	for _, m := range g {
		if m.ID != "" && !strings.ContainsAny(m.ID, `./\`) { // a damaged store must not choose what is deleted
			err = errors.Join(err, os.RemoveAll(filepath.Join(workspace, "runs", m.ID)))
		}
	}
	for _, thread := range g.threads() {
		err = errors.Join(err, python.RemoveWork(workspace, thread))
	}
	return err
}

// Blocks shows the pruning to a person.
func (p Pruning) Blocks() []block.Block {
	var runs, kept [][]string
	for _, r := range p.Runs {
		runs = append(runs, []string{r.ID, r.Kind, string(r.State), r.Ended.Local().Format(time.DateTime), humanize.IBytes(uint64(r.Bytes)), r.Summary})
	}
	for _, r := range p.Kept {
		kept = append(kept, []string{r.ID, r.Kind, string(r.State), r.Why})
	}
	total := fmt.Sprintf("%d, with %s of files", len(p.Runs), humanize.IBytes(uint64(p.Bytes)))
	title, verdict := "Removed", "Runs removed: "+total+"."
	if !p.Removed {
		title, verdict = "Would remove", "Runs that would be removed: "+total+". Nothing has been removed; add --yes to do it."
	}
	var blocks []block.Block
	if len(runs) > 0 {
		blocks = append(blocks, block.OfTable(title, []string{"run", "kind", "state", "ended", "files", "what"}, runs))
	}
	if len(kept) > 0 {
		blocks = append(blocks, block.OfTable("Old, but kept", []string{"run", "kind", "state", "why"}, kept))
	}
	return append(blocks, block.OfLines("", verdict))
}
