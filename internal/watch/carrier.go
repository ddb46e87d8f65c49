package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/run"
	"tandem/internal/store"
)

// lookEvery is how soon a carrier sees what another process has added, and that the carrier before it has gone.
const lookEvery = 250 * time.Millisecond

// storeAtOnce keeps a transaction short, since a plan may be waiting to write.
const storeAtOnce = 50

// A Bearer is a process that offers to carry the watches.
type Bearer struct {
	Command string // serve, worker or chat
	// Complain is told what goes wrong, once for each cause.
	Complain func(error)
	// Execute is for a chat, which has no worker to execute diagnoses, and which gives the watches up to any service.
	Execute func(ctx context.Context, id string)
}

// A candidate is a row of watch_carriers.
type candidate struct {
	id, label  string
	service    bool
	since      time.Time // when it began to carry; zero while it stands by
	aliveUntil time.Time
}

func selectCandidates(from store.Reader, where string) ([]candidate, error) {
	return store.All(from, func(c *candidate) []any {
		return []any{&c.id, &c.label, &c.service, store.Time(&c.since), store.Time(&c.aliveUntil)}
	}, `SELECT id, label, service, carries_since, alive_until FROM watch_carriers `+where)
}

// carrying returns the candidate that carries, or the zero one.
func carrying(from store.Reader) (candidate, error) {
	found, err := selectCandidates(from, `WHERE carries_since > 0`)
	return append(found, candidate{})[0], err
}

// presencePath is a file that a candidate keeps locked. The system frees it when the process dies,
// so others in its workspace need not wait for its lease to lapse.
func (ws *Watches) presencePath(id string) string {
	return filepath.Join(ws.loop.Runs.State, "carriers", filepath.Base(id))
}

func (ws *Watches) alive(c candidate, now time.Time) bool {
	if !now.Before(c.aliveUntil) {
		return false
	}
	lock := flock.New(ws.presencePath(c.id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock() // no such file: it is on another host
	return !free
}

// carrierNow names the process that carries the watches, or that is about to. It is "" if there is none.
func (ws *Watches) carrierNow(from store.Reader) (string, error) {
	all, err := selectCandidates(from, `ORDER BY carries_since DESC, service DESC`)
	for _, c := range all {
		if ws.alive(c, time.Now()) {
			return c.label, err
		}
	}
	return "", err
}

// A carrier is this process as a candidate.
type carrier struct {
	*Watches
	Bearer
	self      candidate // its since is that of the engine
	announced time.Time
	complaint string

	engine   *engine // nil while it stands by
	revision int64   // up to which the engine has the watches

	executing sync.WaitGroup
	taken     sync.Map // the runs that are executing here
}

// Carry offers this process as the carrier of the watches, and returns once the store has heard of that.
// It carries them whenever its turn comes, until ctx ends or stop is called. stop waits until it has handed them on.
func (ws *Watches) Carry(ctx context.Context, b Bearer) (stop func()) {
	host, _ := os.Hostname() // the label is only for people
	c := &carrier{Watches: ws, Bearer: b, self: candidate{id: store.NewID("c"), service: b.Execute == nil,
		label: fmt.Sprintf("tandem %s on %s, process %d", b.Command, host, os.Getpid())}}
	presence := flock.New(ws.presencePath(c.self.id), flock.SetPermissions(0o666))
	if os.MkdirAll(filepath.Dir(presence.Path()), 0o770) == nil {
		_ = presence.Lock() // without the file, others wait for the lease
	}
	ctx, cancel := context.WithCancel(ctx)
	announced, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		c.step(ctx)
		close(announced)
		for tick := time.Tick(lookEvery); ctx.Err() == nil; {
			select {
			case <-tick:
			case <-ws.wake:
			case <-ctx.Done():
				continue
			}
			c.step(ctx)
		}
		left := c.leave(context.WithoutCancel(ctx))
		if _ = presence.Close(); left == nil { // otherwise the free file tells others that it has gone
			_ = os.Remove(presence.Path())
		}
		c.executing.Wait()
	}()
	select {
	case <-announced:
	case <-time.After(time.Second): // a store that is locked must not keep a person from the stop
	}
	return func() {
		cancel()
		<-done
	}
}

func (c *carrier) step(ctx context.Context) {
	err := errors.Join(c.flush(ctx), c.look(ctx))
	if err == nil {
		c.complaint = ""
	} else if ctx.Err() == nil && err.Error() != c.complaint {
		c.complaint = err.Error()
		c.Complain(err)
	}
}

// look renews the lease, takes the watches over when it may, and keeps the engine current.
func (c *carrier) look(ctx context.Context) error {
	from := c.db.Read(ctx)
	holder, err := carrying(from)
	if err != nil {
		return err
	}
	carries := holder.id == c.self.id
	due := time.Since(c.announced) > c.loop.Runs.Lease/4
	if due || carries != (c.engine != nil) || !carries && c.mayReplace(holder, time.Now()) {
		if err := c.announce(ctx); err != nil {
			return err
		}
	}
	if c.engine == nil {
		return nil
	}
	if err := c.load(from); err != nil || c.Execute == nil || c.revision == 0 {
		return err
	}
	return c.executeQueued(ctx)
}

func (c *carrier) mayReplace(holder candidate, now time.Time) bool {
	return !c.alive(holder, now) || c.self.service && !holder.service
}

// announce renews this candidate's row, and starts or stops the engine as the store then has it.
func (c *carrier) announce(ctx context.Context) error {
	var since time.Time
	err := c.db.Write(ctx, func(tx *store.Tx) (err error) {
		since, err = c.stand(tx)
		return err
	})
	if err != nil {
		return err
	}
	c.announced = time.Now()
	if c.engine != nil && !since.Equal(c.self.since) {
		c.engine.stop()
		if err := c.flush(ctx); err != nil {
			c.announced = time.Time{}
			return err
		}
		c.engine = nil
	}
	if c.self.since = since; c.engine == nil && !since.IsZero() {
		c.engine, c.revision = newEngine(context.WithoutCancel(ctx), c.machine, c.nudge), 0
	}
	return nil
}

// stand is the election. It returns since when this candidate carries, or the zero time.
func (c *carrier) stand(tx *store.Tx) (since time.Time, err error) {
	all, err := selectCandidates(tx, "")
	if err != nil {
		return since, err
	}
	since = tx.Now
	for _, other := range all {
		switch holds := !other.since.IsZero(); {
		case other.id == c.self.id && holds:
			since = other.since
		case other.id == c.self.id:
		case !c.alive(other, tx.Now):
			err = tx.Exec(`DELETE FROM watch_carriers WHERE id = $1`, other.id)
			_ = os.Remove(c.presencePath(other.id)) // one on another host has none
		case holds && c.mayReplace(other, tx.Now):
			err = tx.Exec(`UPDATE watch_carriers SET carries_since = 0 WHERE id = $1`, other.id)
		case holds:
			since = time.Time{}
		}
		if err != nil {
			return since, err
		}
	}
	return since, tx.Exec(`INSERT INTO watch_carriers (id, label, service, carries_since, alive_until) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET carries_since = excluded.carries_since, alive_until = excluded.alive_until`,
		c.self.id, c.self.label, c.self.service, since, tx.Now.Add(c.loop.Runs.Lease))
}

// load gives the engine the watches that have been added, and takes those that have been removed.
func (c *carrier) load(from store.Reader) error {
	revision, err := store.Scalar[int64](from, `SELECT revision FROM watch_revision`)
	if err != nil || revision == c.revision {
		return err
	}
	added, err := selectWatches(from, `WHERE seq > $1 AND seq <= $2 ORDER BY seq`, c.revision, revision)
	if err != nil {
		return err
	}
	var open map[episodeKey]string
	if c.revision == 0 { // a later watch has had no carrier but this one
		if open, err = openEpisodes(from); err != nil {
			return err
		}
	}
	if int64(len(added)) < revision-c.revision {
		ids, err := store.Column[string](from, `SELECT id FROM watches`)
		if err != nil {
			return err
		}
		kept := map[string]bool{}
		for _, id := range ids {
			kept[id] = true
		}
		c.engine.keepOnly(kept)
	}
	c.engine.add(added, open)
	c.revision = revision
	return nil
}

// flush stores what the engine has seen. Each transaction first sees whether this is still the carrier.
func (c *carrier) flush(ctx context.Context) error {
	if c.engine == nil {
		return nil
	}
	for records := c.engine.unstored(); len(records) > 0; {
		count := min(len(records), storeAtOnce)
		err := c.db.Write(ctx, func(tx *store.Tx) error {
			holder, err := carrying(tx)
			batch := records[:count]
			if holder.id != c.self.id || !holder.since.Equal(c.self.since) {
				batch, count = overBefore(records, holder.since), len(records)
			}
			for i := 0; i < len(batch) && err == nil; i++ {
				err = c.store(tx, batch[i])
			}
			return err
		})
		if err != nil {
			return err
		}
		c.engine.acknowledge(count)
		records = records[count:]
	}
	return nil
}

// executeQueued has a chat execute the runs that watches have queued for a worker.
func (c *carrier) executeQueued(ctx context.Context) error {
	if err := c.loop.Runs.Sweep(ctx); err != nil {
		return err
	}
	queued, err := store.Column[string](c.db.Read(ctx), `SELECT id FROM runs WHERE state = $1 AND detached
		AND (kind = $2 OR root IN (SELECT root FROM standing_runs))`, string(run.Queued), Kind)
	for _, id := range queued {
		if _, taken := c.taken.LoadOrStore(id, true); !taken {
			c.executing.Go(func() {
				defer c.taken.Delete(id)
				c.Execute(ctx, id)
			})
		}
	}
	return err
}

// leave stores what is left, and makes way for the next candidate.
func (c *carrier) leave(ctx context.Context) error {
	if c.engine != nil {
		c.engine.stop()
		if err := c.flush(ctx); err != nil {
			c.Complain(fmt.Errorf("the last firings were not stored: %w", err))
		}
	}
	return c.db.Write(ctx, func(tx *store.Tx) error { return tx.Exec(`DELETE FROM watch_carriers WHERE id = $1`, c.self.id) })
}
