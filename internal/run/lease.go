package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/store"
)

// mostLapses bounds the retries of a run that keeps killing its worker.
const mostLapses = 3

// presence is a file that this process keeps locked while it lives. The system
// frees it when the process dies, so neighbours need not wait for a lease to lapse.
type presence struct {
	mu    sync.Mutex
	owner string
	lock  *flock.Flock

	// abandons is set once a run's end could not be stored. The file then stays, for the next sweep to find.
	abandons atomic.Bool
}

func presencePath(state, owner string) string { return filepath.Join(state, "processes", owner) }

func (p *presence) announce(state string) (owner string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock == nil {
		owner := store.NewID("p")
		lock := flock.New(presencePath(state, owner), flock.SetPermissions(0o666))
		if err := errors.Join(os.MkdirAll(filepath.Dir(lock.Path()), 0o770), lock.Lock()); err != nil {
			return "", store.Unavailable.New("cannot write to %s: %w", state, err)
		}
		p.owner, p.lock = owner, lock
	}
	return p.owner, nil
}

func (p *presence) withdraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock != nil {
		_ = p.lock.Close()
		if !p.abandons.Load() {
			_ = os.Remove(p.lock.Path())
		}
		p.lock = nil
	}
}

// died reports whether owner was a process of this workspace and is certainly gone.
func (rs *Runs) died(owner string) bool {
	lock := flock.New(presencePath(rs.State, owner), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock() // no such file: the owner is on another host
	return free
}

// Sweep settles what the passing of time has decided: it takes back the runs whose
// lease has lapsed or whose process has died, and then calls Sweeps.
func (rs *Runs) Sweep(ctx context.Context) error {
	return store.Retry(ctx, func() error {
		err := rs.sweepLeases(ctx)
		for i := 0; i < len(rs.Sweeps) && err == nil; i++ {
			err = rs.Sweeps[i](ctx)
		}
		return err
	})
}

func (rs *Runs) sweepLeases(ctx context.Context) error {
	type process struct {
		owner    string
		earliest time.Time // of its leases' ends
	}
	processes, err := store.All(rs.DB.Read(ctx), func(p *process) []any { return []any{&p.owner, store.Time(&p.earliest)} },
		`SELECT owner, MIN(lease_until) FROM runs WHERE `+sqlExecuting+` GROUP BY owner`)
	if err != nil {
		return err
	}
	for _, p := range processes {
		dead := rs.died(p.owner)
		if !dead && time.Now().Before(p.earliest) {
			continue
		}
		err := rs.DB.Write(ctx, func(tx *store.Tx) error {
			runs, err := selectBrief(tx, ` WHERE `+sqlExecuting+` AND owner = $1`, p.owner)
			for i := 0; i < len(runs) && err == nil; i++ {
				if dead || !tx.Now.Before(runs[i].leaseUntil) {
					err = rs.takeBack(tx, runs[i])
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		if dead {
			_ = os.Remove(presencePath(rs.State, p.owner))
		}
	}
	return nil
}

func (rs *Runs) takeBack(tx *store.Tx, r Run) error {
	const gone = "the process that was executing the run died or stopped answering"
	switch r.lapses++; {
	case r.Effects:
		return rs.end(tx, &r, WasInterrupted.New(gone))
	case r.Request == Cancel:
		return rs.end(tx, &r, cancelledBy(r.RequestedBy))
	case !r.Detached || r.lapses > mostLapses || r.Request == Stop:
		return rs.end(tx, &r, WasInterrupted.New(gone).WithHint("It had changed nothing. Start it again if it is still wanted."))
	}
	return rs.move(tx, &r, Queued)
}
