package run

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var ada = Person{Name: "ada"}

// A host is one process with a workspace of its own.
type host struct {
	*testing.T
	*Runs
	ctx context.Context
}

func newHost(t *testing.T, address string, kinds map[string]Func) host {
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	rs := &Runs{DB: storetest.Open(t, address), Dir: dir, State: filepath.Join(dir, ".tandem"), Lease: time.Minute, Kinds: map[string]Kind{}, Halt: func() error { return nil }}
	for name, carryOut := range kinds {
		rs.Kinds[name] = Kind{Run: carryOut}
	}
	t.Cleanup(func() { cancel(); rs.Close() })
	return host{t, rs, ctx}
}

func (h host) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h host) from() store.Reader { return h.DB.Read(h.ctx) }

func (h host) exec(statement string, args ...any) {
	h.Helper()
	h.ok(h.DB.Write(h.ctx, func(tx *store.Tx) error { return tx.Exec(statement, args...) }))
}

func (h host) submit(spec Spec) string {
	h.Helper()
	spec.By = ada
	r, err := h.Submit(h.ctx, spec)
	h.ok(err)
	return r.ID
}

func (h host) ask(id string, request Request) error {
	return h.DB.Write(h.ctx, func(tx *store.Tx) error { return h.Ask(tx, id, request, ada) })
}

func (h host) is(id string, want State) Run {
	h.Helper()
	r, err := Get(h.from(), id)
	h.ok(err)
	if r.State != want {
		h.Fatalf("the run is %s (%v), want %s", r.State, r.Error, want)
	}
	return r
}

func (h host) reaches(id string, want State) Run {
	h.Helper()
	h.ok(h.Until(h.ctx, func(from store.Reader) (bool, error) {
		r, err := Brief(from, id)
		return r.State == want || r.State.Ended(), err
	}))
	return h.is(id, want)
}

// work serves the queue until the function returned is called, or the test ends.
func (h host) work() (shutDown func()) {
	ctx, cancel := context.WithCancel(h.ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := h.Work(ctx, 4, slog.New(slog.NewTextHandler(h.Output(), nil))); err != nil {
			h.Error(err)
		}
	}()
	shutDown = func() { cancel(); <-ended }
	h.Cleanup(shutDown)
	return shutDown
}

// hold claims a run and then does nothing, as a suspended process would.
func (h host) hold(id string) *Active {
	h.Helper()
	a, err := h.claim(h.ctx, id)
	if a == nil {
		h.Fatalf("the run could not be claimed: %v", err)
	}
	h.letGo(a)
	return a
}

// lapse ends a lease as the passing of time would.
func (h host) lapse(id string) { h.exec(`UPDATE runs SET lease_until = 1 WHERE id = $1`, id) }
