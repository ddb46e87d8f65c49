package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"tandem/internal/machine/channel"
)

// A trip is a condition that was seen not to hold.
type trip struct {
	guard   Guard
	reading channel.Reading
}

func (t *trip) Error() string {
	return fmt.Sprintf("the plan needs %s, but %s", t.guard.Condition, found(t.reading))
}

// guards watches a plan's conditions. Fresh reads decide; a monitor also catches what comes and goes between them.
type guards struct {
	driver  channel.Driver
	plan    []Guard
	tripped atomic.Pointer[trip]
}

func watchGuards(ctx context.Context, driver channel.Driver, plan []Guard) *guards {
	g := &guards{driver: driver, plan: plan}
	if len(plan) == 0 {
		return g
	}
	readings := driver.Watch(ctx, channelsOf(plan))
	go func() {
		for reading := range readings {
			for _, guard := range plan {
				if guard.Channel == reading.Channel && !guard.Holds(reading) {
					g.tripped.Store(&trip{guard, reading})
				}
			}
		}
	}()
	return g
}

func channelsOf(guards []Guard) (names []string) {
	for _, guard := range guards {
		names = append(names, guard.Channel)
	}
	return names
}

// required lists the conditions that the limits set for moves.
func required(moves []move) (guards []Guard) {
	for _, m := range moves {
		for _, condition := range m.target.Rule.Requires {
			guards = append(guards, Guard{Condition: condition})
		}
	}
	return guards
}

// check returns a *trip unless the plan's guards have held since the last check, and the conditions for moves hold.
func (g *guards) check(ctx context.Context, moves []move) error {
	err := hold(ctx, g.driver, append(slices.Clone(g.plan), required(moves)...))
	if seen := g.tripped.Swap(nil); seen != nil && err == nil {
		return seen
	}
	return err
}

// hold reads conditions afresh, and returns a *trip for the first that does not hold or cannot be read.
func hold(ctx context.Context, driver channel.Driver, guards []Guard) error {
	if len(guards) == 0 {
		return nil
	}
	for i, reading := range driver.Read(ctx, channelsOf(guards)) {
		if !guards[i].Holds(reading) {
			return cmp.Or(context.Cause(ctx), error(&trip{guards[i], reading}))
		}
	}
	return nil
}
