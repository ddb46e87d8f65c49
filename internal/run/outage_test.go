package run

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

// outageUntilMet takes the store away, and brings it back once a write of its own has failed for that.
func (h host) outageUntilMet(address string) {
	end := storetest.Outage(h.T, address)
	go func() {
		defer end()
		if err := h.DB.Write(h.ctx, func(*store.Tx) error { return nil }); !store.Away(err) {
			h.Errorf("in the outage a write gave %v", err)
		}
		if h.DB.Postgres {
			time.Sleep(2 * trustFor) // the outage's length, not a wait for something
		}
	}()
}

func TestARunOutlastsAnOutageOfItsStore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		var h host
		h = newHost(t, address, map[string]Func{"job": func(ctx context.Context, a *Active) error {
			h.outageUntilMet(address)
			_, unread := Brief(h.DB.Read(ctx), a.ID)
			err := errors.Join(unread, a.Emit("note", 1), a.Check())
			if h.DB.Postgres {
				h.outageUntilMet(address) // for the recording of its end
			}
			return err
		}})
		notes := 0
		r, err := h.Attend(h.ctx, h.submit(Spec{Kind: "job"}), func(e Event) error {
			if e.Type == "note" {
				notes++
			}
			return nil
		})
		if err != nil || r.State != Done || notes != 1 {
			t.Errorf("it ended %s (%v, %v), with %d notes", r.State, r.Error, err, notes)
		}
	})
}

func TestCheckHoldsWhileTheStoreIsAwayUntilAStopOrTheEndOfTheLease(t *testing.T) {
	for name, want := range map[string]error{"stop": WasStopped, "lease": WasInterrupted} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, checked := storetest.Postgres(t), make(chan error, 1)
			var stopped atomic.Bool
			h := newHost(t, address, map[string]Func{"job": func(_ context.Context, a *Active) error {
				defer storetest.Outage(t, address)()
				a.mu.Lock()
				a.polled = 0
				if name == "lease" {
					a.deadline = uptime() + trustFor
				}
				a.mu.Unlock()
				time.AfterFunc(trustFor, func() { stopped.Store(name == "stop") })
				checked <- a.Check()
				return nil
			}})
			h.Halt = func() error { return map[bool]error{true: errors.New("stopped")}[stopped.Load()] }
			h.ok(h.Execute(h.ctx, h.submit(Spec{Kind: "job"})))
			if err := <-checked; !errors.Is(err, want) {
				t.Errorf("Check gave %v", err)
			}
		})
	}
}

// deafToCommits passes connections on to PostgreSQL. While deaf is above 0, it ends one in place of passing on the answer to its commit.
func deafToCommits(t *testing.T, address string, deaf *atomic.Int32) string {
	target, _ := url.Parse(address)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target.Host)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		for answer := make([]byte, 64<<10); ; {
			n, err := server.Read(answer)
			if err != nil || bytes.Contains(answer[:n], []byte("COMMIT\x00")) && deaf.Add(-1) >= 0 {
				return
			}
			_, _ = client.Write(answer[:n])
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return "postgres://tandem@" + listener.Addr().String() + target.Path
}

func TestACommitThatGetsNoAnswerTakesEffectOnce(t *testing.T) {
	t.Parallel()
	var deaf atomic.Int32
	loseOne := func() {
		if deaf.Swap(1) > 0 {
			t.Error("the answer to the last commit was not lost")
		}
	}
	h := newHost(t, deafToCommits(t, storetest.Postgres(t), &deaf), map[string]Func{"job": func(_ context.Context, a *Active) error {
		loseOne()
		defer loseOne() // for its end
		return a.Emit("note", 1)
	}})
	id := h.submit(Spec{Kind: "job"})
	loseOne() // for its claim
	h.ok(h.Execute(h.ctx, id))
	h.is(id, Done)
	if events, err := Events(h.from(), EventFilter{Root: id}); len(events) != 4 {
		t.Errorf("its events are not queued, running, the note and done: %v (%v)", events, err)
	}
}

func TestWhatADeadHostHadWrittenOfAnArtifactCanBeFetched(t *testing.T) {
	t.Parallel()
	address := storetest.Postgres(t)
	h, far := newHost(t, address, nil), newHost(t, address, nil)
	a := h.hold(h.submit(Spec{Kind: "job"}))
	file, _, err := a.Create("scan.csv")
	h.ok(err)
	defer file.Close()
	fetched := func(want string) {
		t.Helper()
		content, err := far.OpenArtifact(far.from(), a.ID, "scan.csv")
		h.ok(err)
		defer content.Close()
		if got, _ := io.ReadAll(content); string(got) != want {
			t.Errorf("the other host has %q, not %q", got, want)
		}
	}
	written := ""
	for _, rows := range []string{"x,y\n1,2\n", "3,4\n", ""} {
		_, _ = file.WriteString(rows)
		written += rows
		h.ok(a.Write(a.TakeEffect))
		fetched(written)
	}
	h.lapse(a.ID)
	h.ok(far.Sweep(far.ctx))
	far.is(a.ID, Interrupted)
	fetched(written)
}

func TestOneRenewalKeepsEveryLiveLeaseAndEndsAnAbandonedOne(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, nil)
		live, abandoned := h.hold(h.submit(Spec{Kind: "job"})), h.hold(h.submit(Spec{Kind: "job"}))
		h.keep(live)
		defer h.letGo(live)
		soon := time.Now().Add(h.Lease / 2)
		h.exec(`UPDATE runs SET lease_until = $1`, soon)
		h.renewAll(h.ctx, live.owner)
		h.ok(h.Sweep(h.ctx))
		h.is(abandoned.ID, Interrupted)
		if until := h.is(live.ID, Running).leaseUntil; !until.After(soon) {
			t.Errorf("the lease still ends at %s", until)
		}
	})
}
