// Package watch keeps conditions on channels, and schedules, and tells when they fire.
//
// One process at a time carries the watches of a store, and every firing is stored together with the
// fact that its event is open. So an event fires once, however many processes run and however often
// they restart. Nothing here can write to a machine: a diagnosis can only propose, and only to a person.
package watch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Faults of this package.
var (
	NotFound  = fault.Define("watch.not_found", fault.NotFound, "List the watches with `tandem watches list`.")
	Exists    = fault.Define("watch.exists", fault.Conflict, "Choose another name, or remove that watch first.")
	Bad       = fault.Define("watch.invalid", fault.Invalid, "Give a channel and one of above, below and equals; or give every.")
	NoFiring  = fault.Define("watch.no_firing", fault.NotFound, "List the firings with `tandem watches firings`.")
	NoReview  = fault.Define("watch.nothing_to_review", fault.Conflict, "See where it stands with `tandem watches firings ID`.")
	NotItsOwn = fault.Define("watch.not_its_own", fault.Refused, "A person removes it, with `tandem watches remove`.")
)

// A Machine is all that watches can do with a control system.
type Machine interface {
	// Get reads channels and patterns.
	Get(ctx context.Context, names []string) ([]channel.Reading, error)
	Describe(ctx context.Context, names []string) ([]channel.Info, error)
	Watch(ctx context.Context, names []string) <-chan channel.Reading
}

// Watches is one process's hold on the watches of a store.
type Watches struct {
	loop    *agent.Loop
	db      *store.DB
	machine Machine
	wake    chan struct{} // tells this process's carrier that it has something to do
}

// Register makes the changing of a watch, and a diagnosis, kinds of run. It also has the loop tell models of firings.
func Register(loop *agent.Loop, machine Machine) *Watches {
	ws := &Watches{loop: loop, db: loop.Runs.DB, machine: machine, wake: make(chan struct{}, 1)}
	loop.Runs.Kinds[Kind] = run.Kind{Run: ws.change, Result: View{}, Approvals: map[string]any{gate.KindStanding: Mandate{}}}
	loop.Runs.Kinds[KindDiagnosis] = run.Kind{Run: ws.diagnose}
	loop.Runs.OnMove = append(loop.Runs.OnMove, concludeDiagnosis)
	loop.News = news
	return ws
}

func (ws *Watches) nudge() {
	select {
	case ws.wake <- struct{}{}:
	default:
	}
}

// A Watch is a condition on channels, or a schedule. It never changes once it is added.
type Watch struct {
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Channel    string          `json:"channel,omitempty" doc:"As it was given, which may be a pattern."`
	Channels   []string        `json:"channels,omitempty" doc:"Those that it stood for when the watch was added."`
	Units      string          `json:"units,omitempty"`
	Above      *float64        `json:"above,omitempty"`
	Below      *float64        `json:"below,omitempty"`
	Equals     channel.Value   `json:"equals,omitzero"`
	For        config.Duration `json:"for,omitzero"`
	Hysteresis *float64        `json:"hysteresis,omitempty"`
	Every      config.Duration `json:"every,omitzero"`
	Mandate    *Mandate        `json:"mandate,omitempty" doc:"The diagnosis that a firing starts, once that is approved."`

	Operator string    `json:"operator"`
	Login    string    `json:"login,omitempty"`
	Project  string    `json:"project"`
	ByModel  bool      `json:"by_model,omitempty"`
	Run      string    `json:"run,omitempty" doc:"The run that added it, if one did."`
	Created  time.Time `json:"created"`
}

// A Mandate is the payload of a watch's standing approval: all that its diagnoses will be given.
type Mandate struct {
	Watch  string           `json:"watch"`
	When   string           `json:"when"`
	Ask    string           `json:"ask"`
	Agent  config.AgentType `json:"agent"`
	Terms  gate.Terms       `json:"terms"`
	Blocks []block.Block    `json:"ui_blocks,omitempty"`
}

func (w Watch) condition() channel.Condition {
	return channel.Condition{Channel: w.Channel, Above: w.Above, Below: w.Below, Equals: w.Equals}
}

// When says in words what makes the watch fire.
func (w Watch) When() string {
	if w.Every.Duration > 0 {
		return "every " + w.Every.String()
	}
	text := strings.TrimSpace(w.condition().String() + " " + w.Units)
	if w.For.Duration > 0 {
		text += " for " + w.For.String()
	}
	if len(w.Channels) > 1 {
		text += fmt.Sprintf(" (any of %d)", len(w.Channels))
	}
	return text
}

// stored is a watch with what its row says besides.
type stored struct {
	Watch
	seq   int64
	next  time.Time // of a schedule
	armed bool      // a carrier has had a reading of each of its channels
}

func selectWatches(from store.Reader, where string, args ...any) ([]stored, error) {
	return store.All(from, func(s *stored) []any { return []any{store.JSON(&s.Watch), &s.seq, store.Time(&s.next), &s.armed} },
		`SELECT definition, seq, next_at, armed FROM watches `+where, args...)
}

// named finds a watch by its name, in any letter case.
func named(from store.Reader, name string) (stored, error) {
	found, err := selectWatches(from, `WHERE folded_name = $1`, store.Fold(name))
	if err != nil {
		return stored{}, err
	}
	if len(found) == 0 {
		names, _ := store.Column[string](from, `SELECT folded_name FROM watches`) // they only make the message better
		return stored{}, NotFound.New("there is no watch %.70q%s", name, fault.DidYouMean(name, names))
	}
	return found[0], nil
}

// roomFor refuses a watch whose name is taken, or that is one too many.
func roomFor(from store.Reader, name string) error {
	taken, err := selectWatches(from, `WHERE folded_name = $1`, store.Fold(name))
	if err != nil {
		return err
	}
	if len(taken) > 0 {
		return Exists.New("there is already a watch %s: %s", taken[0].Name, taken[0].When())
	}
	count, err := store.Scalar[int](from, `SELECT COUNT(*) FROM watches`)
	if count >= mostWatches {
		return Bad.New("there are %d watches, which is the most", count).WithHint("Remove some, or join several in one pattern.")
	}
	return err
}

func nextRevision(tx *store.Tx) (int64, error) {
	return store.Scalar[int64](tx, `UPDATE watch_revision SET revision = revision + 1 RETURNING revision`)
}

func insert(tx *store.Tx, w Watch) error {
	if err := roomFor(tx, w.Name); err != nil {
		return err
	}
	seq, err := nextRevision(tx)
	if err != nil {
		return err
	}
	var next time.Time
	if w.Created = tx.Now; w.Every.Duration > 0 {
		next = tx.Now.Add(w.Every.Duration)
	}
	err = tx.Exec(`INSERT INTO watches (id, seq, folded_name, definition, next_at) VALUES ($1, $2, $3, $4, $5)`,
		w.ID, seq, store.Fold(w.Name), store.JSON(w), next)
	if err != nil {
		return err
	}
	detail := map[string]any{"watch": w.Name, "by_model": w.ByModel, "diagnoses": w.Mandate != nil}
	return gate.Audit(tx, run.Person{Name: w.Operator, Login: w.Login}, "watch.added", w.Run, w.Name+": "+w.When(), detail)
}

// Remove ends a watch, with its firings and its standing approval. may refuses a watch that is not the caller's to remove.
func (ws *Watches) Remove(ctx context.Context, name string, by run.Person, may func(Watch) error) (w Watch, err error) {
	defer ws.nudge()
	err = ws.db.Write(ctx, func(tx *store.Tx) error {
		w, err = ws.remove(tx, name, by, may)
		return err
	})
	return w, err
}

func (ws *Watches) remove(tx *store.Tx, name string, by run.Person, may func(Watch) error) (Watch, error) {
	s, err := named(tx, name)
	if err != nil {
		return Watch{}, err
	}
	if err := may(s.Watch); err != nil {
		return Watch{}, err
	}
	if err := gate.Revoke(tx, s.Run); err != nil {
		return Watch{}, err
	}
	if asking, err := run.Brief(tx, s.Run); err == nil && !asking.State.Ended() { // it may have been pruned, or never have been
		if err := ws.loop.Runs.Ask(tx, asking.ID, run.Cancel, by); err != nil {
			return Watch{}, err
		}
	}
	if err := forgetFirings(tx, `watch = $1`, s.ID); err != nil {
		return Watch{}, err
	}
	if err := tx.Exec(`DELETE FROM watches WHERE id = $1`, s.ID); err != nil {
		return Watch{}, err
	}
	if _, err := nextRevision(tx); err != nil {
		return Watch{}, err
	}
	return s.Watch, gate.Audit(tx, by, "watch.removed", "", s.Name+": "+s.When(), map[string]string{"watch": s.Name})
}
