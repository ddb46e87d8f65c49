package plan

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/gate"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A job is a run that is being driven.
type job struct {
	*rig
	id     string
	driven chan error
}

func (r *rig) submit(subject string, request Request) *job {
	r.Helper()
	created, err := r.runs.Submit(r.ctx, run.Spec{Kind: Kind, By: ada, Subject: subject, Input: request})
	r.ok(err)
	j := &job{r, created.ID, make(chan error, 1)}
	go func() { j.driven <- r.runs.Drive(r.ctx, created.ID) }()
	return j
}

// propose starts a plan that a person has to approve.
func (r *rig) propose(text string) *job {
	r.Helper()
	return r.submit("", Request{Plan: r.parse(text)})
}

// start starts a plan as --approve does.
func (r *rig) start(text string) *job {
	r.Helper()
	return r.submit("", Request{Plan: r.parse(text), ApprovedBy: &ada})
}

func (j *job) await(what string, met func(run.Run) bool) (now run.Run) {
	j.Helper()
	j.ok(j.runs.Until(j.ctx, func(from store.Reader) (_ bool, err error) {
		now, err = run.Get(from, j.id)
		return met(now) || now.State.Ended(), err
	}))
	if !met(now) {
		j.Fatalf("the run ended %s (%v) before it was %s", now.State, now.Error, what)
	}
	return now
}

func (j *job) reaches(state run.State) {
	j.Helper()
	j.await(string(state), func(r run.Run) bool { return r.State == state })
}

// asks waits for the run's question.
func (j *job) asks() (gate.Approval, *Proposal) {
	j.Helper()
	j.reaches(run.Waiting)
	ap, err := gate.Latest(j.from(), j.id, Kind)
	j.ok(err)
	p, err := Shown(ap)
	j.ok(err)
	return ap, p
}

func (j *job) decide(edit gate.Edit) error {
	j.Helper()
	ap, _ := j.asks()
	_, err := j.gate.Decide(j.ctx, ap.ID, bob, gate.Decision{Approve: true, Hash: ap.Hash, Edit: edit})
	return err
}

func (j *job) approve() *job { j.Helper(); j.ok(j.decide(gate.Edit{})); return j }

func (j *job) control(request run.Request) {
	if _, err := j.gate.Control(j.ctx, j.id, request, bob); err != nil {
		j.Errorf("asking to %s: %v", request, err)
	}
}

// ends waits for the end, and checks its state and the words of its error.
func (j *job) ends(state run.State, words ...string) ended {
	j.Helper()
	j.ok(<-j.driven)
	now, err := run.Get(j.from(), j.id)
	j.ok(err)
	if now.State != state {
		j.Fatalf("the run ended %s (%v), want %s", now.State, now.Error, state)
	}
	if now.Error != nil {
		j.says(now.Error.Code+" "+now.Error.Message+" "+now.Error.Hint, words...)
	}
	e := ended{rig: j.rig, Run: now}
	if now.Result != nil {
		j.ok(json.Unmarshal(now.Result, &e.result))
	}
	return e
}

func (r *rig) says(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Fatalf("%q is missing from: %s", word, text)
		}
	}
}

type ended struct {
	rig *rig
	run.Run
	result report.Result
}

// left checks the rollback report, given as NAME=STATE.
func (e ended) left(want ...string) ended {
	e.rig.Helper()
	if got := cells(e.Rollback, func(r run.Restoration) string { return r.Channel + "=" + r.State }); !slices.Equal(got, want) {
		e.rig.Fatalf("the rollback is %+v, want %v", e.Rollback, want)
	}
	return e
}

func (e ended) table(name string) [][]string {
	e.rig.Helper()
	text, err := os.ReadFile(filepath.Join(e.rig.config.Dir, "runs", e.ID, name))
	e.rig.ok(err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	e.rig.ok(err)
	return rows
}

// column is one column of an artifact, without its header.
func (e ended) column(name string, i int) string {
	e.rig.Helper()
	return strings.Join(cells(e.table(name)[1:], func(row []string) string { return row[i] }), " ")
}

func (r *rig) locked(want int) {
	r.Helper()
	locks, err := writer.Locks(r.from())
	r.ok(err)
	if len(locks) != want {
		r.Fatalf("the locks are %v, want %d", locks, want)
	}
}

func (r *rig) audited(id string) string {
	r.Helper()
	entries, err := gate.Entries(r.from(), gate.AuditFilter{Run: id, Oldest: true})
	r.ok(err)
	return strings.Join(cells(entries, func(e gate.Entry) string { return e.Operator + ":" + e.Action }), " ")
}

// shown is all that an approver reads.
func shown(p *Proposal) string {
	var text []string
	for _, b := range p.Blocks() {
		text = append(append(text, b.Title), b.Lines...)
		if b.Table != nil {
			text = append(text, cells(b.Table.Rows, func(row []string) string { return strings.Join(row, " | ") })...)
		}
	}
	return strings.Join(text, "\n")
}

func (r *rig) exec(statement string, args ...any) {
	if err := r.db.Write(r.ctx, func(tx *store.Tx) error { return tx.Exec(statement, args...) }); err != nil {
		r.Error(err)
	}
}

// at waits until the run has begun an action.
func (j *job) at(action int) {
	j.Helper()
	j.await("at its action", func(now run.Run) (begun bool) {
		j.ok(replay(j.from(), now, func(p Progress) { begun = begun || p.Action == action }))
		return begun
	})
}

func (r *rig) undo(id string) *job    { r.Helper(); return r.submit(id, Request{}) }
func (r *rig) undoNow(id string) *job { r.Helper(); return r.submit(id, Request{ApprovedBy: &ada}) }

// interrupt starts a plan, and has its executor learn of a request right after its nth put.
func (r *rig) interrupt(request Request, n int, with run.Request) *job {
	r.Helper()
	known := make(chan *job, 1)
	r.after(n, func() {
		j := <-known
		j.control(with)
		r.heard()
	})
	j := r.submit("", request)
	known <- j
	return j
}

// heard makes the executor look at its requests now, and not at its next poll.
func (r *rig) heard() {
	a := r.active.Load()
	_ = a.Write(func(tx *store.Tx) error { _, err := a.Proceed(tx); return err })
}

func (r *rig) inAdvance(text string) Request { return Request{Plan: r.parse(text), ApprovedBy: &ada} }
