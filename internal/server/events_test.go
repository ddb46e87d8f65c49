package server

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func (u user) socket(query string) *websocket.Conn {
	conn, _, err := websocket.Dial(u.ctx, u.lab.URL+"/api/v1/events"+query, &websocket.DialOptions{HTTPClient: u.HTTP}) //nolint:bodyclose // Dial closes it
	if err != nil {
		u.t.Fatal(err)
	}
	conn.SetReadLimit(-1)
	u.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func (l *lab) read(conn *websocket.Conn) (run.Event, error) {
	_, text, err := conn.Read(l.ctx)
	if err != nil {
		return run.Event{}, err
	}
	return decode[run.Event](string(text)), nil
}

func (l *lab) emit(db *store.DB, count int, data any) {
	is(l.t, db.Write(l.ctx, func(tx *store.Tx) (err error) {
		for range count {
			err = errors.Join(err, run.Emit(tx, run.Run{}, "test", data))
		}
		return err
	}), nil)
}

// expect requires exactly the events from first to last.
func (l *lab) expect(conn *websocket.Conn, first, last int64) {
	l.t.Helper()
	for want := first; want <= last; want++ {
		if e, err := l.read(conn); e.Seq != want {
			l.t.Fatalf("event %d came in place of %d: %v", e.Seq, want, err)
		}
	}
}

func TestEventsResumeWithoutAGapWhileAnotherProcessWrites(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		l.emit(l.app.DB, 450, 0)
		l = l.restart() // so that those are only in the store
		u, other := l.user("vic", access.Viewer), storetest.Open(t, address)
		fresh := u.socket("")
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() {
			for range 30 {
				l.emit(other, 5, 0)
			}
		})
		l.expect(u.socket("?after=0"), 1, 600)
		for after := int64(440); after < 600; after += 40 {
			l.expect(u.socket(fmt.Sprint("?after=", after)), after+1, after+40)
		}
		l.expect(fresh, 451, 600)
		equal(t, "a place that this store never had", u.do("GET /api/v1/events?after=601", "", "Upgrade", "websocket").code(), ops.BadRequest.Name)
		page := u.do("GET /api/v1/events?after=10&limit=2", "")
		contains(t, page.body+page.header.Get("Link"), `"seq":11`, "after=12")
	})
}

func TestAClientThatDoesNotReadHoldsUpNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	u := l.user("ada", access.Operator)
	stalled, prompt := u.socket(""), u.socket("")
	const count = 2 * recentBytes >> 17 // more than the hub and the sockets' buffers hold
	l.emit(l.app.DB, count, strings.Repeat("x", 1<<17))
	l.expect(prompt, 1, count)
	r, seqs := decided(l, u.Service, must(u.RunPlan(l.ctx, parse(writePlan), app.Start{Approve: true})), nil)
	equal(t, "the state", r.State, run.Done)
	l.expect(stalled, 1, slices.Max(seqs))
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	equal(t, "the hub having let events go", l.hub.floor > 0 && l.hub.bytes <= recentBytes, true)
}

func TestARootSeesOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	u := l.user("ada", access.Operator)
	mine, other := must(u.RunPlan(l.ctx, parse(writePlan), app.Start{})), must(u.RunPlan(l.ctx, parse(scanPlan), app.Start{}))
	conn := u.socket("?after=0&until_end=true&root=" + mine.ID)
	for _, r := range []run.Run{other, mine} {
		equal(t, "a rejection with no body", u.do("POST /api/v1/approvals/"+l.pending(r.ID).ID+"/reject", "").status, 200)
	}
	var seqs []int64
	e, err := l.read(conn)
	for ; err == nil; e, err = l.read(conn) {
		seqs = append(seqs, e.Seq)
	}
	equal(t, "the events", fmt.Sprint(seqs), fmt.Sprint(l.seqs(mine.ID)))
	equal(t, "the close", websocket.CloseStatus(err), websocket.StatusNormalClosure)
}

func TestARevokedTokenOrAShutdownEndsASocket(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	revoked, kept := l.user("gone", access.Viewer).socket(""), l.user("vic", access.Viewer).socket("")
	must(l.host().Revoke(l.ctx, "gone"))
	equal(t, "the close", websocket.CloseStatus(failure(l.read(revoked))), websocket.StatusPolicyViolation)
	l.emit(l.app.DB, 1, 0)
	l.expect(kept, 1, 1)
	go l.halt()
	equal(t, "the close", websocket.CloseStatus(failure(l.read(kept))), websocket.StatusGoingAway)
}

func TestFollowOutlastsARestartOfTheServer(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		l := newLab(t, address, "")
		u := l.user("ada", access.Operator)
		asked, followed := make(chan gate.Approval, 1), make(chan []int64)
		r := must(u.RunPlan(l.ctx, parse(writePlan), app.Start{}))
		go func() {
			_, seqs := decided(l, u.Service, r, func(ap gate.Approval) { asked <- ap })
			followed <- seqs
		}()
		ap := <-asked
		next := l.restart()
		must(next.host().Decide(next.ctx, ap.ID, gate.Decision{Approve: true}))
		equal(t, "the events", fmt.Sprint(<-followed), fmt.Sprint(next.seqs(r.ID)))
		equal(t, "the setpoint", next.setpoint(), 0.5)
	})
}

// BenchmarkEventsTo200Clients has a second connection to the store commit an event every 10 ms, as a worker would.
// The clients share the process, so the memory is an upper bound on the server's.
func BenchmarkEventsTo200Clients(b *testing.B) {
	address := storetest.SQLite(b)
	l := newLab(b, address, "")
	u, worker := l.user("vic", access.Viewer), storetest.Open(b, address)
	delays := make([][]time.Duration, 200)
	var reading sync.WaitGroup
	for i := range delays {
		conn := u.socket("")
		reading.Go(func() {
			for range b.N {
				delays[i] = append(delays[i], time.Since(run.DataOf[time.Time](must(l.read(conn)))))
			}
		})
	}
	for tick, n := time.Tick(10*time.Millisecond), 0; n < b.N; n++ {
		<-tick
		l.emit(worker, 1, time.Now())
	}
	reading.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(all[len(all)*99/100].Seconds()*1e3, "p99-ms")
	b.ReportMetric(float64(memory.Sys)/1e6, "MB")
}
