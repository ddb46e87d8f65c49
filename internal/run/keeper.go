package run

import (
	"context"
	"maps"
	"sync"
	"time"

	"tandem/internal/store"
)

// A keeper looks after all the runs that this process is executing. One query tells it
// what has been asked of them, and one statement renews their leases, however many they are.
type keeper struct {
	mu      sync.Mutex
	active  map[string]*Active // by claim
	dismiss context.CancelFunc // ends the chores, which run only while there is an active run
}

func (k *keeper) all() map[string]*Active {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.active)
}

// keep must come before the commit of a's claim, or a renewal would take that claim for an abandoned one.
func (rs *Runs) keep(a *Active) {
	k := &rs.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.active) == 0 {
		var ctx context.Context
		ctx, k.dismiss = context.WithCancel(context.Background())
		k.active = map[string]*Active{}
		// Each chore has its own goroutine, so that a store that hangs does not hide a stop.
		go repeat(ctx, 2*pollEvery, rs.checkAll)
		go repeat(ctx, 2*pollEvery, func() { rs.pollAll(ctx, a.owner) })
		go repeat(ctx, rs.Lease/4, func() { rs.renewAll(ctx, a.owner) })
	}
	k.active[a.claim] = a
}

func (rs *Runs) letGo(a *Active) {
	k := &rs.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.active, a.claim)
	if len(k.active) == 0 && k.dismiss != nil {
		k.dismiss()
	}
}

func repeat(ctx context.Context, period time.Duration, chore func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
			chore()
		}
	}
}

// checkAll halts the runs whose lease has run out, and all of them on a stop. It also minds a full disk.
func (rs *Runs) checkAll() {
	active := rs.keeper.all()
	stop := rs.Halt()
	for _, a := range active {
		a.checkLocally(stop)
	}
	full := rs.DB.KeepRoom()
	for _, a := range active {
		a.checkRoom(full)
	}
}

// pollAll passes on requests. A failure needs no handling here: each run's Check then asks for itself.
func (rs *Runs) pollAll(ctx context.Context, owner string) {
	active := rs.keeper.all()
	maps.DeleteFunc(active, func(_ string, a *Active) bool { return !a.claimed.Load() })
	began := uptime()
	rows, err := store.All(rs.DB.Read(ctx), func(s *standing) []any { return []any{&s.claim, &s.request, &s.askedBy} },
		`SELECT claim, request, asked_by FROM runs WHERE `+sqlExecuting+` AND owner = $1`, owner)
	if err != nil {
		return
	}
	byClaim := make(map[string]standing, len(rows))
	for _, row := range rows {
		byClaim[row.claim] = row
	}
	for claim, a := range active {
		a.heed(byClaim[claim], began)
	}
}

// renewAll renews the leases that still hold, and ends those of runs that this process has abandoned.
// A failure needs no handling: the leases run out, and Check says so.
func (rs *Runs) renewAll(ctx context.Context, owner string) {
	ctx = store.Persist(ctx, func(time.Duration) bool { return ctx.Err() == nil })
	var began time.Duration
	var renewed []*Active
	renew := func(tx *store.Tx) error {
		renewed = nil
		claims, err := store.Column[string](tx,
			`UPDATE runs SET lease_until = $3 WHERE `+sqlExecuting+` AND owner = $1 AND lease_until > $2 RETURNING claim`,
			owner, tx.Now, tx.Now.Add(rs.Lease))
		if err != nil {
			return err
		}
		active := rs.keeper.all()
		for _, claim := range claims {
			if a := active[claim]; a != nil {
				renewed = append(renewed, a)
			} else if err := tx.Exec(`UPDATE runs SET lease_until = 1 WHERE `+sqlExecuting+` AND claim = $1`, claim); err != nil {
				return err
			}
		}
		return nil
	}
	err := store.Retry(ctx, func() error {
		began = uptime()
		return rs.DB.Write(context.Background(), renew)
	})
	if err != nil {
		return
	}
	for _, a := range renewed {
		a.extend(began)
	}
}
