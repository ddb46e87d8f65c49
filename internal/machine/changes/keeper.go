package changes

import (
	"context"
	"errors"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
	"tandem/internal/store"
)

const (
	// Many channels are read readAtOnce at a time, with a pause between, so that no server is flooded.
	readAtOnce = 500
	readPause  = 50 * time.Millisecond
	// turnLasts is how long others leave a baseline to the process that has begun it, and the wait after one that failed.
	turnLasts = time.Minute
	// askEvery is how often a process looks whether a baseline is due.
	askEvery = 15 * time.Second
)

// KeepBaselines takes a baseline whenever the newest is older than every, until ctx ends. Of
// all the processes that share the store, one takes each. complain hears of each new kind of failure.
func (m *Machine) KeepBaselines(ctx context.Context, every time.Duration, complain func(error)) {
	complained := ""
	for tick := time.Tick(min(every, askEvery)); ; {
		_, err := m.TakeBaseline(ctx, every)
		if err != nil && ctx.Err() == nil && !errors.Is(err, NoSettings) && err.Error() != complained {
			complained = err.Error()
			complain(err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// TakeBaseline reads and stores every setting, unless that was done within every or is being done by another process.
func (m *Machine) TakeBaseline(ctx context.Context, every time.Duration) (taken bool, err error) {
	const due = `busy_until <= $1 AND (taken_at <= $2 OR taken_at > $3)` // a clock may have been put back
	dueAt := func(now time.Time) []any { return []any{now, now.Add(-every), now.Add(turnLasts)} }
	count, err := store.Scalar[int](m.DB.Read(ctx), `SELECT COUNT(*) FROM baseline_turn WHERE `+due, dueAt(time.Now())...)
	if err != nil || count == 0 {
		return false, err
	}
	names, _, err := m.Settings(ctx, nil)
	if err != nil {
		return false, err
	}
	if err := m.DB.KeepRoom(); err != nil {
		return false, err
	}
	var began time.Time
	err = m.DB.Write(ctx, func(tx *store.Tx) error {
		claimed, err := tx.Count(`UPDATE baseline_turn SET busy_until = $3 WHERE `+due, dueAt(tx.Now)...)
		taken, began = claimed > 0, tx.Now
		return err
	})
	if err != nil || !taken {
		return false, err
	}
	values, err := m.readSettings(ctx, names, began)
	if ctx.Err() != nil {
		return false, m.holdTurn(context.WithoutCancel(ctx), 0)
	}
	if err != nil {
		return false, err
	}
	packed, digest, err := pack(values)
	if err != nil {
		return false, err
	}
	err = m.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if err := tx.Exec(`UPDATE baseline_turn SET busy_until = 0, taken_at = $1`, began); err != nil {
			return err
		}
		return saveBaseline(tx, packed, digest, began, 2*every+turnLasts)
	})
	return err == nil, err
}

func (m *Machine) holdTurn(ctx context.Context, length time.Duration) error {
	return m.DB.Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`UPDATE baseline_turn SET busy_until = $1`, tx.Now.Add(length))
	})
}

// readSettings fails if none can be read. A channel that a plan is moving counts as where the plan found it.
func (m *Machine) readSettings(ctx context.Context, names []string, began time.Time) (map[string]saved, error) {
	values, read, held := make(map[string]saved, len(names)), 0, time.Now()
	err := m.readGently(ctx, names, func(readings []channel.Reading) error {
		displaced, err := m.displaced(ctx, began)
		if err != nil {
			return err
		}
		for _, r := range readings {
			key := Key(r.Channel, m.System)
			if old, moving := displaced[key]; moving {
				r = channel.Reading{Value: old}
			}
			if values[key] = savedOf(r); r.Err == nil {
				read++
			}
		}
		if time.Since(held) < turnLasts/3 {
			return nil
		}
		held = time.Now()
		return m.holdTurn(ctx, turnLasts)
	})
	if err == nil && read == 0 {
		err = channel.Unreachable.New("none of the %d settings can be read", len(names))
	}
	return values, err
}

// displaced gives the old values of the channels that plans have held since a time, by Key.
func (m *Machine) displaced(ctx context.Context, since time.Time) (map[string]channel.Value, error) {
	entries, err := store.All(m.DB.Read(ctx), func(e *writer.Entry) []any { return []any{store.JSON(e)} },
		`SELECT entry FROM runs JOIN journal ON run = id WHERE state IN ('running', 'paused') OR NOT thinned AND ended_at >= $1 ORDER BY started_at DESC`, since)
	old := map[string]channel.Value{}
	for _, e := range entries {
		if !e.Old.IsZero() {
			old[e.ID], old[Key(e.Channel, m.System)] = e.Old, e.Old
		}
	}
	return old, err
}

func (m *Machine) readGently(ctx context.Context, names []string, take func([]channel.Reading) error) error {
	pause := time.Duration(0)
	for some := range slices.Chunk(names, readAtOnce) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := take(m.Read(ctx, some)); err != nil {
			return err
		}
		pause = readPause
	}
	return ctx.Err()
}
