package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// A survey is the machine as it stands, as far as one plan is concerned.
// Its Targets also hold each target under the names by which it is a readback, or in a condition.
type survey struct {
	action.Survey
	ordered []*envelope.Target // as the plan first writes them
	byID    map[string]*envelope.Target
	related map[string]channel.Info // of readbacks, halts and conditions
}

// survey resolves the channels to be written, finds their limits, and reads them and the others.
func (m *Machine) survey(ctx context.Context, written, triggers, others []string) (*survey, error) {
	s := &survey{byID: map[string]*envelope.Target{}, related: map[string]channel.Info{}}
	s.Targets, s.Unwritable = map[string]*envelope.Target{}, map[*envelope.Target]error{}
	if written = channel.Distinct(written); len(written) > 0 {
		if err := m.findTargets(ctx, s, written); err != nil {
			return nil, err
		}
	}
	for _, name := range triggers {
		s.Targets[name].Trigger = true
	}
	writable := slices.DeleteFunc(slices.Clone(s.ordered), func(t *envelope.Target) bool { return s.Unwritable[t] != nil })
	for _, t := range writable {
		others = append(others, device.Watched(t)...)
		for _, condition := range t.Rule.Requires {
			others = append(others, condition.Channel)
		}
	}
	readings := m.Router.Read(ctx, channel.Distinct(others))
	if m.AddUnits != nil {
		m.AddUnits(ctx, readings)
	}
	s.Readings = channel.ByName(readings)
	for _, t := range writable {
		t.Units = cmp.Or(t.Units, s.Readings[t.Channel].Units)
		s.takePresentValue(t)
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
	var related []string // readbacks, halts and conditions
	for i, identity := range identities {
		if s.byID[identity.ID] == nil {
			t, unwritable := m.target(ctx, set, names[i], identity)
			s.byID[t.ID], s.ordered = t, append(s.ordered, t)
			for _, condition := range t.Rule.Requires {
				related = append(related, condition.Channel)
			}
			if unwritable != nil {
				s.Unwritable[t] = unwritable
			} else if t.Rule.Readback != "" {
				related = append(related, t.Rule.Readback)
			}
			if unwritable == nil && t.Rule.Halt != nil {
				related = append(related, t.Rule.Halt.Channel)
			}
		}
		s.Targets[names[i]] = s.byID[identity.ID]
	}
	related = channel.Distinct(related)
	for i, info := range m.Router.Resolve(ctx, related) {
		s.related[related[i]] = info
		address, _ := channel.Parse(related[i], m.Router.System) // Resolve has reported a bad name
		if t := s.byID[address.System()+"://"+info.Canonical]; info.Err == nil && t != nil {
			s.Targets[related[i]] = t
		}
	}
	return nil
}

// target describes a channel, and says why it cannot be written at all if that is so.
func (m *Machine) target(ctx context.Context, set *limits.Set, name string, identity *Identity) (t *envelope.Target, unwritable error) {
	info := identity.Info
	rule, err := set.Rule(identity.System, identity.Spellings...)
	t = &envelope.Target{ID: identity.ID, Channel: name, Units: info.Units, Rule: rule, System: identity.System, Spellings: identity.Spellings, Info: info}
	if t.Units == "" {
		t.Units = rule.Units
	}
	switch {
	case info.Err != nil && errors.Is(err, limits.NotListed):
		return t, fmt.Errorf("%w; also, %s", err, m.Suggest(ctx, name, info.Err).Message)
	case err != nil:
		return t, err
	case !rule.Writable:
		return t, rule.Check(name, channel.Value{})
	case info.Err != nil:
		return t, m.Suggest(ctx, name, info.Err)
	case info.Obstacle != "":
		return t, envelope.Unsafe.New("%s cannot be written: %s", name, info.Obstacle)
	}
	device.Recognize(t)
	return t, nil
}

func (s *survey) takePresentValue(t *envelope.Target) {
	for _, name := range device.Values(t) {
		if err := s.Readings[name].Err; err != nil && name == t.Channel {
			s.Unwritable[t] = err
		} else if err != nil {
			s.Unwritable[t] = fmt.Errorf("the readback of %s cannot be read: %w", t.Channel, err)
		}
	}
	own := s.Readings[t.Channel]
	t.Now = own.Setpoint()
	if err := device.Check(t, s.Readings, s.related); err != nil && s.Unwritable[t] == nil {
		s.Unwritable[t] = err
	}
	if t.Info.Command {
		t.Now = channel.Value{}
	} else {
		t.Unset = device.HasPlaceholder(t, s.Readings)
		t.Invalid = own.Severity == channel.Invalid || t.Unset
	}
	// A system that reports the set value apart, as TANGO does, can be its own readback.
	t.Separate = t.Rule.Readback != "" && (s.Targets[t.Rule.Readback] != t || !own.Set.IsZero())
	t.Old, t.NoUndo, t.Readback = t.Now, whyNoUndo(t), device.Position(t, s.Readings)
}

// whyNoUndo says why a target's present value cannot be written back, or "".
func whyNoUndo(t *envelope.Target) string {
	fitted, err := t.Info.Fit(t.Channel, t.Now)
	switch {
	case !t.Keeps():
		return "it is a command, which is never written back"
	case t.Unset:
		return envelope.Placeholder
	case t.Invalid:
		return "the value that it starts from is INVALID"
	case err != nil || !fitted.Equal(t.Now):
		return "the value that it starts from cannot be written back"
	}
	return ""
}
