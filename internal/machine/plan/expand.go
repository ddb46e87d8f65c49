package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
)

// expand replaces a plan's patterns with the catalog's channels, and gives it the definition of
// each combined knob that it writes. What is approved then depends on no other file.
func (m *Machine) expand(ctx context.Context, p Plan) (_ Plan, err error) {
	if p.Actions, err = p.Actions.Clone(); err != nil {
		return p, err
	}
	expand := func(names []string) ([]string, error) {
		names, err := m.Expand(ctx, names)
		return channel.Distinct(names), err
	}
	used := map[string]action.Combined{}
	for i, a := range p.Actions {
		err := a.Expand(expand)
		if preparer, needed := a.(action.Preparer); needed && err == nil {
			err = preparer.Prepare(ctx, workspace{m}, expand)
		}
		if err == nil {
			err = m.defineKnobs(ctx, a.Channels().Written, p.Knobs, used)
		}
		if err != nil {
			return p, fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	p.Knobs = used
	for _, procedure := range p.Procedures() {
		p.Guards = slices.Concat(p.Guards, procedure.Declared.Guards)
	}
	return p, validateGuards(p.Guards)
}

// defineKnobs adds to used the combined knobs among names, with their patterns expanded. The plan's own come before the workspace's.
func (m *Machine) defineKnobs(ctx context.Context, names []string, own, used map[string]action.Combined) error {
	for _, name := range names {
		knob, combined := action.KnobName(name)
		if _, defined := used[knob]; !combined || defined {
			continue
		}
		known := own
		if _, inPlan := own[knob]; !inPlan && m.Knobs != nil {
			var err error
			if known, err = m.Knobs(); err != nil {
				return err
			}
		}
		definition, found := known[knob]
		if !found {
			all := slices.Concat(slices.Sorted(maps.Keys(own)), slices.Sorted(maps.Keys(known)))
			return action.Malformed.New("there is no combined knob %q%s", knob, fault.DidYouMean(knob, all)).
				WithHint(`Define it under "knobs" at the top of the plan, or in the workspace's knobs.toml.`)
		}
		var err error
		if used[knob], err = m.ExpandKnob(ctx, definition); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// ExpandKnob replaces a combined knob's patterns with the channels that fit them.
func (m *Machine) ExpandKnob(ctx context.Context, knob action.Combined) (action.Combined, error) {
	if len(knob.Moves) == 0 {
		return knob, action.Malformed.New(`a combined knob needs "moves": channels, each with its change for one unit`)
	}
	moves := map[string]float64{}
	for _, key := range slices.Sorted(maps.Keys(knob.Moves)) {
		if _, nested := action.KnobName(key); nested || !channel.Finite(knob.Moves[key]) {
			return knob, action.Malformed.New("a combined knob moves channels by finite numbers, and not %s by %v", key, knob.Moves[key])
		}
		names, err := m.Expand(ctx, []string{key})
		if err != nil {
			return knob, err
		}
		for _, name := range names {
			if _, twice := moves[name]; twice {
				return knob, action.Malformed.New("%s fits more than one of its moves", name)
			}
			moves[name] = knob.Moves[key]
		}
	}
	knob.Moves = moves
	return knob, nil
}
