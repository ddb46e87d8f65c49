package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// A Machine is what plans are checked against and carried out on.
type Machine struct {
	Router *channel.Router
	// Limits returns the limits in force now.
	Limits func(context.Context) (*limits.Set, error)
	// Match lists the catalog's channels that fit a pattern.
	Match func(ctx context.Context, pattern string) ([]string, error)
	// Suggest adds a likely spelling to the fault of a channel that cannot be reached.
	Suggest func(ctx context.Context, name string, err *fault.Error) *fault.Error
	// Twin is where plans are rehearsed, if anywhere.
	Twin *Twin
}

// An Identity is a channel under all of its names.
type Identity struct {
	ID        string // what it is locked by
	System    string
	Spellings []string // without schemes, the canonical one first
	Info      channel.Info
}

// Identify finds out which channel each name means. Names of one channel share an Identity.
// One that cannot be resolved has Info.Err, and is known only by the name given.
func (m *Machine) Identify(ctx context.Context, set *limits.Set, names []string) ([]*Identity, error) {
	identities, byID := make([]*Identity, len(names)), map[string]*Identity{}
	var records []string
	for i, info := range m.Router.Resolve(ctx, names) {
		address, err := channel.Parse(names[i], m.Router.System)
		if err != nil {
			return nil, err
		}
		system := address.System()
		if info.Err != nil {
			info.Canonical = channel.Normalize(system, address.Name)
		} else if system == "epics" {
			records = append(records, names[i])
		}
		id := system + "://" + info.Canonical
		identity := byID[id]
		if identity == nil {
			identity = &Identity{ID: id, System: system, Spellings: []string{info.Canonical}, Info: info}
			byID[id] = identity
		}
		// The least writable spelling speaks for all, since the plan may use any of them.
		if info.Err != nil || info.Obstacle != "" && identity.Info.Err == nil {
			identity.Info = info
		}
		identity.Spellings, identities[i] = append(identity.Spellings, address.Name), identity
	}
	if len(records) == 0 {
		return identities, nil
	}
	// A table that is written for an alias binds the record under its other names too.
	aliases, err := m.Router.Aliases(ctx, records, set.ExactNames("epics"))
	for canonical, others := range aliases {
		if identity := byID["epics://"+canonical]; identity != nil {
			identity.Spellings = append(identity.Spellings, others...)
		}
	}
	return identities, err
}

// A survey is the machine as it stands, as far as one plan is concerned.
type survey struct {
	targets  []*Target          // in the order in which the plan first writes them
	byName   map[string]*Target // under every spelling, also as a readback or in a condition
	readings map[string]channel.Reading
}

// survey resolves the channels to be written, finds their limits, and reads them and the others.
func (m *Machine) survey(ctx context.Context, written, others []string) (*survey, error) {
	s := &survey{byName: map[string]*Target{}, readings: map[string]channel.Reading{}}
	if written = distinct(written); len(written) > 0 {
		if err := m.findTargets(ctx, s, written); err != nil {
			return nil, err
		}
	}
	for _, t := range s.targets {
		if t.err == nil {
			others = append(others, t.watched()...)
			for _, condition := range t.Rule.Requires {
				others = append(others, condition.Channel)
			}
		}
	}
	for _, reading := range m.Router.Read(ctx, distinct(others)) {
		s.readings[reading.Channel] = reading
	}
	for _, t := range s.targets {
		if t.err == nil {
			t.take(s.readings)
			// A system that reports the set value apart, as TANGO does, can be its own readback.
			t.separate = t.Rule.Readback != "" && (s.byName[t.Rule.Readback] != t || !s.readings[t.Channel].Set.IsZero())
		}
	}
	return s, context.Cause(ctx)
}

func (m *Machine) findTargets(ctx context.Context, s *survey, names []string) error {
	set, err := m.Limits(ctx)
	if err != nil {
		return err
	}
	identities, err := m.Identify(ctx, set, names)
	if err != nil {
		return err
	}
	byID := map[string]*Target{}
	var related []string // readbacks and conditions
	for i, identity := range identities {
		t := byID[identity.ID]
		if t == nil {
			t = m.target(ctx, set, names[i], identity)
			byID[t.ID], s.targets = t, append(s.targets, t)
			for _, condition := range t.Rule.Requires {
				related = append(related, condition.Channel)
			}
			if t.err == nil && t.Rule.Readback != "" {
				related = append(related, t.Rule.Readback)
			}
		}
		s.byName[names[i]] = t
	}
	related = distinct(related)
	for i, info := range m.Router.Resolve(ctx, related) {
		if address, _ := channel.Parse(related[i], m.Router.System); info.Err == nil && s.byName[related[i]] == nil {
			s.byName[related[i]] = byID[address.System()+"://"+info.Canonical]
		}
	}
	return nil
}

func (m *Machine) target(ctx context.Context, set *limits.Set, name string, identity *Identity) *Target {
	t := &Target{ID: identity.ID, Channel: name, info: identity.Info, Units: identity.Info.Units}
	t.Rule, t.err = set.Rule(identity.System, identity.Spellings...)
	switch info := identity.Info; {
	case info.Err != nil && errors.Is(t.err, limits.NotListed):
		t.err = fmt.Errorf("%w; also, %s", t.err, m.Suggest(ctx, name, info.Err).Message)
	case t.err != nil:
	case !t.Rule.Writable:
		t.err = t.Rule.Check(name, channel.Value{})
	case info.Err != nil:
		t.err = m.Suggest(ctx, name, info.Err)
	case info.Obstacle != "":
		t.err = Unsafe.New("%s cannot be written: %s", name, info.Obstacle)
	}
	if t.Units == "" {
		t.Units = t.Rule.Units
	}
	return t
}

// watched lists what is read to see where the target stands: itself, then any readback.
func (t *Target) watched() (names []string) {
	if !t.info.Command {
		names = append(names, t.Channel)
	}
	if t.Rule.Readback != "" {
		names = append(names, t.Rule.Readback)
	}
	return names
}

// take notes the target's present value.
func (t *Target) take(readings map[string]channel.Reading) {
	for _, name := range t.watched() {
		if err := readings[name].Err; err != nil && name == t.Channel {
			t.err = err
		} else if err != nil {
			t.err = fmt.Errorf("the readback of %s cannot be read: %w", t.Channel, err)
		}
	}
	if !t.info.Command {
		reading := readings[t.Channel]
		t.unset = t.doubts(readings)
		t.Now, t.invalid = reading.Setpoint(), reading.Severity == channel.Invalid || t.unset
	}
	t.Old, t.NoUndo = t.Now, t.whyNoUndo(t.Now, t.invalid)
}

// expand replaces the patterns in a plan's lists with the catalog's channels.
func (m *Machine) expand(ctx context.Context, p Plan) (Plan, error) {
	p.Actions = slices.Clone(p.Actions)
	for i := range p.Actions {
		a := &p.Actions[i]
		lists := []*Names{&a.Channels, &a.Read, &a.ForEach}
		if a.Objective != nil {
			a.Objective = new(*a.Objective)
			lists = append(lists, &a.Objective.Read)
		}
		for _, list := range lists {
			var err error
			if *list, err = m.Expand(ctx, *list); err != nil {
				return p, fmt.Errorf("action %d: %w", i+1, err)
			}
			*list = distinct(*list)
		}
	}
	return p, nil
}

// NoMatch is the fault of a pattern that fits no channel.
var NoMatch = fault.Define("plan.no_match", fault.Invalid, "Patterns are matched against control.catalog. Try the pattern with `tandem find`.")

// Expand replaces each pattern among names with the catalog's channels.
func (m *Machine) Expand(ctx context.Context, names []string) ([]string, error) {
	expanded := make([]string, 0, len(names))
	for _, name := range names {
		var matches []string
		if channel.IsPattern(name) {
			var err error
			// Brackets alone may also be part of a name, or an EPICS array filter.
			if matches, err = m.Match(ctx, name); len(matches) == 0 && strings.ContainsAny(name, "*?") {
				if err == nil {
					err = NoMatch.New("no channel in the catalog matches %s", name)
				}
				return nil, err
			}
		}
		if len(matches) == 0 {
			expanded = append(expanded, name)
		}
		expanded = append(expanded, matches...)
	}
	return expanded, nil
}

// distinct keeps the first of each name.
func distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	})
}
