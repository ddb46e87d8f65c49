package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// The scopes of a stop. A person's stop halts everything; an automatic one halts
// only the model calls of its thread or project.
const (
	ScopeAll     = "all"
	ScopeProject = "project"
	ScopeThread  = "thread"
)

// The events of a stop. The data is the Stop.
const (
	EventStopped  = "stop.latched"
	EventReleased = "stop.released"
)

// acknowledgeWithin is how long a stop waits for the runs that are executing.
const acknowledgeWithin = 5 * time.Second

// Faults about stops.
var (
	Stopped        = fault.Define("stop.latched", fault.Refused, "When it is safe to go on, a person runs `tandem release`.")
	NoStop         = fault.Define("stop.not_found", fault.NotFound, "`tandem status` lists the stops in force.")
	Unacknowledged = fault.Define("stop.unacknowledged", fault.Failed, "The stop is latched. Check those processes, and use the hardware's own stop if in doubt.")
	Unhalted       = fault.Define("stop.unhalted", fault.Failed, "The stop is latched. Look at the device, and use its own stop.")
)

// A Stop holds until a person releases it.
type Stop struct {
	ID       string    `json:"id"`
	Scope    string    `json:"scope" enum:"all,project,thread"`
	Target   string    `json:"target,omitempty" doc:"The project or thread."`
	Reason   string    `json:"reason"`
	Operator string    `json:"operator"`
	Login    string    `json:"login,omitempty"`
	Time     time.Time `json:"time"`
	Budget   *Meter    `json:"budget,omitempty" doc:"The limit that caused it, as it was then. Raising that lifts the stop."`
}

// Emergency tells a person's stop from an automatic one.
func (s Stop) Emergency() bool { return s.Scope == ScopeAll }

func (s Stop) refusal() error {
	if s.Emergency() {
		return Stopped.New("the emergency stop is on (%s: %s)", s.Operator, s.Reason)
	}
	refusal := Stopped.New("model calls of %s %s are stopped: %s", s.Scope, s.Target, s.Reason)
	if s.Budget != nil {
		return refusal.WithHint("Raising the limit lifts the stop. Otherwise a person runs `tandem release %s` once there is room.", s.ID)
	}
	return refusal.WithHint("Once the cause is mended, a person runs `tandem release %s`.", s.ID)
}

// Stops returns the stops in force, oldest first. However often the emergency stop was pressed, it is one stop.
func (g *Gate) Stops(from store.Reader) ([]Stop, error) {
	stops, err := g.everyStop(from)
	return mergePresses(stops), err
}

// mergePresses makes the first press of the emergency stop stand for all, and adds the others' reasons to its own.
func mergePresses(stops []Stop) []Stop {
	merged, first := []Stop{}, -1
	said := map[[2]string]bool{}
	for _, s := range stops {
		switch {
		case !s.Emergency():
			merged = append(merged, s)
			continue
		case first < 0:
			first, merged = len(merged), append(merged, s)
		case !said[[2]string{s.Operator, s.Reason}]:
			merged[first].Reason += fmt.Sprintf("; again by %s: %s", s.Operator, s.Reason)
		}
		said[[2]string{s.Operator, s.Reason}] = true
	}
	return merged
}

// everyStop lists each press apart. A press is always stored as a stop of its own, so that a release which is under way cannot swallow it.
func (g *Gate) everyStop(from store.Reader) ([]Stop, error) {
	stops, err := store.All(from, func(s *Stop) []any {
		return []any{&s.ID, &s.Scope, &s.Target, &s.Reason, &s.Operator, store.Time(&s.Time), store.JSON(&s.Budget)}
	},
		`SELECT id, scope, target, reason, operator, at, budget FROM stops WHERE released_at = 0 ORDER BY at`)
	filed, latched := g.latch.get()
	if !latched || slices.ContainsFunc(stops, func(s Stop) bool { return s.ID == filed.ID }) {
		return stops, err
	}
	// The file lingers until the next sweep when its stop was released from another workspace.
	if released, _ := store.Scalar[bool](from, `SELECT released_at > 0 FROM stops WHERE id = $1`, filed.ID); released {
		return stops, err
	}
	return append(stops, filed), err
}

// stopped returns the fault of a manual stop or, for a caller that is about to call a model, of an automatic one.
func (g *Gate) stopped(from store.Reader, caller *run.Run) error {
	stops, err := g.Stops(from)
	for _, s := range stops {
		if s.Emergency() || caller != nil && s.halts(*caller) {
			return s.refusal()
		}
	}
	return err
}

// storeStop records a stop, unless it is recorded already.
func (g *Gate) storeStop(tx *store.Tx, s Stop, by run.Person, cause run.Run) error {
	added, err := tx.Count(`INSERT INTO stops (id, scope, target, reason, operator, at, budget) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		s.ID, s.Scope, s.Target, s.Reason, s.Operator, s.Time, store.JSON(s.Budget))
	if err != nil || added == 0 {
		return err
	}
	if err := cmp.Or(run.Emit(tx, cause, EventStopped, s), Audit(tx, by, EventStopped, cause.ID, s.Reason, s)); err != nil || !s.Emergency() {
		return err
	}
	// The request outlasts a release, for an executor that was suspended all the while.
	executing, err := run.Executing(tx)
	for i := 0; i < len(executing) && err == nil; i++ {
		err = g.runs.Ask(tx, executing[i].ID, run.Stop, by)
	}
	return err
}

// A StopReport says how far a manual stop has taken hold.
type StopReport struct {
	Stop
	Unacknowledged []string `json:"unacknowledged" doc:"Runs that may still be executing."`
	Warning        string   `json:"warning,omitempty"`
	Motions        []Motion `json:"motions,omitempty" doc:"The devices that plans had set moving."`
}

// Err is the fault of a stop that is latched, but may not have reached everything.
func (r StopReport) Err() error {
	if len(r.Unacknowledged) > 0 {
		return Unacknowledged.New("no acknowledgement from %s", strings.Join(r.Unacknowledged, ", "))
	}
	if at := slices.IndexFunc(r.Motions, func(m Motion) bool { return m.Unhalted }); at >= 0 {
		return Unhalted.New("%s", r.Motions[at].Text)
	}
	return nil
}

// Stop latches the emergency stop, and returns once every executing run has let go
// or has been named in the report. It fails only if it could latch nowhere.
func (g *Gate) Stop(ctx context.Context, by run.Person, reason string) (StopReport, error) {
	report := StopReport{Unacknowledged: []string{}, Stop: Stop{ID: store.NewID("s"), Scope: ScopeAll, Operator: by.Name, Login: by.Login,
		Reason: cmp.Or(run.Headline(reason), "no reason given"), Time: time.Now().UTC().Truncate(time.Millisecond)}}
	fileErr := g.latch.set(report.Stop)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), acknowledgeWithin)
	defer cancel()
	stored := make(chan error, 1)
	go func() {
		stored <- g.db.Write(ctx, func(tx *store.Tx) error { return g.storeStop(tx, report.Stop, by, run.Run{}) })
	}()
	quiet := fileErr == nil && g.latch.quiet(ctx)
	var storeErr error
	select {
	case storeErr = <-stored:
	case <-ctx.Done():
		storeErr = errors.New("it did not answer in time")
	}

	switch {
	case storeErr != nil && fileErr != nil:
		return report, store.Unavailable.New("THE STOP IS NOT LATCHED: %w; %w", fileErr, storeErr).WithHint("Use the hardware's own stop.")
	case storeErr != nil:
		report.Warning = fmt.Sprintf("the stop is latched in this workspace, but not yet in the store: %s", storeErr)
		if !quiet {
			report.Unacknowledged = append(report.Unacknowledged, "a plan of this workspace")
		}
		if g.db.Postgres {
			report.Unacknowledged = append(report.Unacknowledged, "any plan on another host")
		}
		return report, nil
	case fileErr != nil:
		report.Warning = fmt.Sprintf("the stop is latched in the store, but not in a file: %s", fileErr)
	}
	err := g.runs.Until(ctx, func(from store.Reader) (bool, error) {
		_ = g.runs.Sweep(ctx) // so that a dead process is not waited for; Executing reports a failed store
		executing, err := run.Executing(from)
		report.Unacknowledged = report.Unacknowledged[:0]
		for _, r := range executing {
			report.Unacknowledged = append(report.Unacknowledged, r.ID)
		}
		return len(executing) == 0, err
	})
	if err != nil && len(report.Unacknowledged) == 0 {
		report.Unacknowledged = append(report.Unacknowledged, "runs that could not be listed")
	}
	if report.Motions, err = g.motions(ctx, report.Stop); err != nil {
		report.Warning = cmp.Or(report.Warning, fmt.Sprintf("what became of moving devices is not known, or not recorded: %s", err))
	}
	return report, nil
}

// Release lifts one stop or, with no id, all of them, and returns those it lifted.
// The id of any press of the emergency stop stands for them all.
func (g *Gate) Release(ctx context.Context, by run.Person, id string) (released []Stop, err error) {
	if strings.TrimSpace(by.Name) == "" {
		return nil, fault.Usage.New("a release needs the name of a person").WithHint("Set operator in tandem.toml, or TANDEM_OPERATOR.")
	}
	if err := g.syncLatch(ctx); err != nil {
		return nil, err
	}
	err = g.db.Write(ctx, func(tx *store.Tx) error {
		stops, err := g.everyStop(tx)
		if err != nil {
			return err
		}
		if id != "" {
			at := slices.IndexFunc(stops, func(s Stop) bool { return s.ID == strings.ToLower(id) })
			if at < 0 {
				return NoStop.New("there is no stop %.60q in force", id)
			}
			named := stops[at]
			stops = slices.DeleteFunc(stops, func(s Stop) bool { return s.ID != named.ID && (!named.Emergency() || !s.Emergency()) })
		}
		for i := 0; i < len(stops) && err == nil; i++ {
			err = release(tx, stops[i], by, stops[i].Reason)
		}
		released = mergePresses(stops)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := g.syncLatch(ctx); err != nil {
		return released, err
	}
	_ = g.reviewHolds(ctx, run.Tandem) // the release stands, and every sweep tries this again
	return released, nil
}

func release(tx *store.Tx, s Stop, by run.Person, summary string) error {
	return cmp.Or(tx.Exec(`UPDATE stops SET released_at = $2 WHERE id = $1`, s.ID, tx.Now),
		run.Emit(tx, run.Run{}, EventReleased, s), Audit(tx, by, EventReleased, "", summary, s))
}

// syncLatch stores a stop that is only in the file, and removes the file of one that
// has been released, perhaps from another host.
func (g *Gate) syncLatch(ctx context.Context) error {
	filed, latched := g.latch.get()
	if !latched || filed.ID == "" {
		return nil
	}
	releasedAt, err := store.Column[int64](g.db.Read(ctx), `SELECT released_at FROM stops WHERE id = $1`, filed.ID)
	switch {
	case err != nil:
		return err
	case len(releasedAt) == 0:
		return g.db.Write(ctx, func(tx *store.Tx) error {
			return g.storeStop(tx, filed, run.Person{Name: filed.Operator, Login: filed.Login}, run.Run{})
		})
	case releasedAt[0] != 0:
		return g.latch.clear(filed.ID)
	}
	return nil
}
