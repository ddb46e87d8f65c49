package gate

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/config"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var (
	ada = run.Person{Name: "ada", Login: "ada-login"}
	bob = run.Person{Name: "bob", Verified: true}
	cat = run.Person{Name: "cat", Verified: true}
	yes = Decision{Approve: true}
)

// A host is one process with a workspace of its own. Its "job" asks, begins, and replies with what was approved.
type host struct {
	*testing.T
	*Gate
	ctx     context.Context
	address string
	started atomic.Int32
	start   func(*store.Tx) error
}

func newHost(t *testing.T, address string) *host {
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	runs := &run.Runs{DB: storetest.Open(t, address), Dir: dir, State: filepath.Join(dir, ".tandem"), Lease: time.Minute, Kinds: map[string]run.Kind{}}
	t.Cleanup(func() { cancel(); runs.Close() })
	h := &host{T: t, Gate: New(runs, new(config.Default())), ctx: ctx, address: address, start: func(*store.Tx) error { return nil }}
	runs.Kinds["job"] = run.Kind{Run: func(_ context.Context, a *run.Active) error {
		q := Question{Kind: "job", Summary: "do it", Payload: "as asked"}
		ap, err := Latest(h.from(), a.ID, "job")
		if err = errors.Join(err, a.Decode(&q)); err == nil && !ap.Usable() {
			ap, err = h.Ask(a, q)
		}
		if err == nil {
			err = h.Begin(a, ap, q.Action, h.start)
		}
		if err == nil {
			h.started.Add(1)
			a.Reply = string(ap.Payload)
		}
		return err
	}}
	h.Revisers["job"] = func(_ context.Context, _ Approval, edit Edit) (Revision, error) {
		surprise, _ := edit.Set["surprise"].(string)
		return Revision{Summary: "do less", Payload: "as edited", Surprise: surprise}, nil
	}
	return h
}

func both(t *testing.T, test func(h *host)) {
	storetest.Each(t, func(t *testing.T, address string) { test(newHost(t, address)) })
}

func (h *host) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) fails(err, code error) {
	h.Helper()
	if !errors.Is(err, code) {
		h.Fatalf("got %v, want %v", err, code)
	}
}

func (h *host) from() store.Reader { return h.db.Read(h.ctx) }

func (h *host) exec(statement string, args ...any) {
	h.Helper()
	h.ok(h.db.Write(h.ctx, func(tx *store.Tx) error { return tx.Exec(statement, args...) }))
}

func (h *host) submit(spec run.Spec) string {
	h.Helper()
	spec.By = ada
	r, err := h.runs.Submit(h.ctx, spec)
	h.ok(err)
	return r.ID
}

// step executes a run if it is queued, and checks where it then stands.
func (h *host) step(id string, want run.State) run.Run {
	h.Helper()
	h.ok(h.runs.Execute(h.ctx, id))
	r, err := run.Get(h.from(), id)
	if h.ok(err); r.State != want {
		h.Fatalf("the run is %s (%v), want %s", r.State, r.Error, want)
	}
	return r
}

// job starts a job whose question has the given fields.
func (h *host) job(fields map[string]any, want run.State) run.Run {
	h.Helper()
	return h.step(h.submit(run.Spec{Kind: "job", Input: fields}), want)
}

func (h *host) pending() Approval {
	h.Helper()
	return h.approval(h.job(nil, run.Waiting).ID, Pending)
}

func (h *host) approval(runID, want string) Approval {
	h.Helper()
	ap, err := Latest(h.from(), runID, "job")
	if h.ok(err); ap.State != want {
		h.Fatalf("the approval is %s, want %s", ap.State, want)
	}
	return ap
}

func (h *host) decide(ap Approval, by run.Person, d Decision) error {
	_, err := h.Decide(h.ctx, ap.ID, by, d)
	return err
}

// A busy is a run that is executing until it is told to end, is cancelled or is stopped.
type busy struct {
	*run.Active
	end  context.CancelFunc
	done chan error
}

func (h *host) busy(spec run.Spec) busy {
	h.Helper()
	told, end := context.WithCancel(h.ctx)
	active, done := make(chan *run.Active), make(chan error, 1)
	spec.Kind = store.NewID("busy")
	h.runs.Kinds[spec.Kind] = run.Kind{Run: func(ctx context.Context, a *run.Active) error {
		active <- a
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-told.Done():
			return nil
		}
	}}
	id := h.submit(spec)
	go func() { done <- h.runs.Execute(h.ctx, id) }()
	return busy{<-active, end, done}
}

func (h *host) audited(runID, want string) {
	h.Helper()
	entries, err := Entries(h.from(), AuditFilter{Run: runID, Oldest: true})
	h.ok(err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Operator+":"+e.Action)
	}
	if strings.Join(got, " ") != want {
		h.Fatalf("audited %v\nwant     %s", got, want)
	}
}
