package writer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// A Trip is a guard, or a condition in the limits, that was seen not to hold.
type Trip struct {
	Guard   envelope.Guard
	Reading channel.Reading
}

func (t *Trip) Error() string {
	return fmt.Sprintf("the plan needs %s, but %s", t.Guard.Condition, t.Reading.Finding())
}

// guards watches a plan's conditions. Fresh reads decide; a monitor also catches what comes and goes between them.
type guards struct {
	driver  channel.Driver
	all     []envelope.Guard
	tripped atomic.Pointer[Trip]

	stamps  map[string]time.Time // of the last fresh readings
	cleared map[string]time.Time // and of those that ended the last pause
}

func watchGuards(ctx context.Context, driver channel.Driver, all []envelope.Guard) *guards {
	g := &guards{driver: driver, all: all, stamps: map[string]time.Time{}}
	if len(all) == 0 {
		return g
	}
	readings := driver.Watch(ctx, guardedChannels(all))
	go func() {
		for reading := range readings {
			for _, guard := range all {
				if guard.Channel == reading.Channel && !guard.Holds(reading) {
					g.tripped.Store(&Trip{guard, reading})
				}
			}
		}
	}()
	return g
}

func guardedChannels(all []envelope.Guard) (names []string) {
	for _, guard := range all {
		names = append(names, guard.Channel)
	}
	return names
}

// check returns a *Trip unless the plan's guards have held since the last check, and further conditions hold now.
func (g *guards) check(ctx context.Context, further []envelope.Guard) error {
	err := g.hold(ctx, slices.Concat(g.all, further))
	seen := g.tripped.Swap(nil)
	if err != nil || seen == nil {
		return err
	}
	// A monitor can be late with a trip that a pause has already dealt with.
	if stamp := seen.Reading.Time; !stamp.IsZero() && stamp.Before(g.cleared[seen.Guard.Channel]) {
		return nil
	}
	return seen
}

func (g *guards) recovered() { g.cleared = maps.Clone(g.stamps) }

// hold reads conditions afresh, and returns a *Trip for the first that does not hold or cannot be read.
func (g *guards) hold(ctx context.Context, conditions []envelope.Guard) error {
	if len(conditions) == 0 {
		return nil
	}
	for i, reading := range g.driver.Read(ctx, guardedChannels(conditions)) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		g.stamps[conditions[i].Channel] = reading.Time
		if !conditions[i].Holds(reading) {
			return &Trip{conditions[i], reading}
		}
	}
	return nil
}

// required lists the conditions that the limits set for moves, each once.
func (w *Writer) required(moves []envelope.Move) (conditions []envelope.Guard) {
	seen := map[string]bool{}
	for _, m := range moves {
		for _, condition := range w.byID[m.Target].Rule.Requires {
			if text := condition.String(); !seen[text] {
				seen[text] = true
				conditions = append(conditions, envelope.Guard{Condition: condition})
			}
		}
	}
	return conditions
}

// CheckGuards returns a *Trip unless the guards have held since the last check, the conditions
// for the present step's channels hold now, and so do those in also.
func (w *Writer) CheckGuards(ctx context.Context, also ...envelope.Guard) error {
	var moves []envelope.Move
	if w.step.index >= 0 {
		for _, id := range w.steps[w.step.index].Together() {
			moves = append(moves, envelope.Move{Target: id})
		}
	}
	return w.guards.check(ctx, append(w.required(moves), also...))
}
