package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Unmet is the fault of a plan that would write a channel while a condition in its limits does not hold.
var Unmet = fault.Define("plan.condition_unmet", fault.Refused, "Bring the machine into that state first, or do so earlier in the plan.")

// A Draft is what is to be checked.
type Draft struct {
	Plan    Plan  `json:"plan" doc:"With its patterns expanded."`
	ByModel bool  `json:"by_model,omitempty" doc:"A model wrote the description."`
	Skip    []int `json:"skip,omitempty" doc:"The actions that are not chosen."`

	Undoes  string         `json:"undoes,omitempty" doc:"The run whose old values it writes."`
	Remarks map[int]string `json:"remarks,omitempty" doc:"What Tandem has to say about an action, or under 0 about the whole."`
	Leaves  []string       `json:"leaves,omitempty" doc:"Channels of that run that it cannot put back."`

	Resumes string `json:"resumes,omitempty" doc:"The run, perhaps this one, whose first steps are done."`
	Done    int    `json:"done,omitempty" doc:"How many steps those are."`
}

// A Proposal is a checked plan: all that an approver sees, and all that will run.
// Every figure in it comes from the runtime.
type Proposal struct {
	Draft
	Actions    []ActionView `json:"actions"`
	Targets    []*Target    `json:"targets"`
	Seconds    Seconds      `json:"seconds" doc:"The least time that it will take."`
	Live       bool         `json:"live" doc:"It writes to something other than the simulator."`
	Notes      []string     `json:"notes,omitempty"`
	Prediction *Prediction  `json:"prediction,omitempty"`

	survey *survey
	entry  []step // before steps[Done:]
	steps  []step
}

// chosen lists the channels that will be written.
func (p *Proposal) chosen() []*Target {
	return slices.DeleteFunc(slices.Clone(p.Targets), func(t *Target) bool { return !t.Chosen })
}

// Check holds a whole plan against the machine and its limits, rehearses it if there is a twin, and writes nothing.
func (m *Machine) Check(ctx context.Context, p Plan) (*Proposal, error) {
	p, err := m.expand(ctx, p)
	if err != nil {
		return nil, err
	}
	proposal, err := m.check(ctx, Draft{Plan: p}, nil)
	if err == nil {
		m.rehearse(ctx, proposal)
	}
	return proposal, err
}

// check makes a proposal. earlier is the journal of a plan that resumes.
func (m *Machine) check(ctx context.Context, d Draft, earlier []entry) (*Proposal, error) {
	skipped := map[int]bool{}
	for _, number := range d.Skip {
		skipped[number] = true
	}
	var written, unchosen, others []string
	for i, a := range d.Plan.Actions {
		if skipped[i+1] {
			unchosen = append(unchosen, a.written()...)
			continue
		}
		written, others = append(written, a.written()...), append(others, a.measured()...)
		if a.Until != nil {
			others = append(others, a.Until.Channel)
		}
	}
	read := slices.Clone(others)
	for _, guard := range d.Plan.Guards {
		others = append(others, guard.Channel)
	}
	s, err := m.survey(ctx, append(written, unchosen...), others)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Draft: d, Targets: append([]*Target{}, s.targets...), survey: s}
	p.inherit(earlier)

	c := newCompiler(s, d.Undoes != "")
	for i, a := range d.Plan.Actions {
		if !skipped[i+1] {
			if err := c.compile(i+1, a); err != nil {
				return nil, p.within(i+1, err)
			}
		}
	}
	p.steps, p.Done = c.steps, min(d.Done, len(c.steps))
	p.entry = reentry(p.steps, p.Done, s.targets)
	if err := p.walk(skipped); err != nil {
		return nil, err
	}
	for _, name := range read {
		if err := s.readings[name].Err; err != nil {
			return nil, m.Suggest(ctx, name, err)
		}
	}
	for _, guard := range d.Plan.Guards {
		if r := s.readings[guard.Channel]; r.Err != nil {
			return nil, fmt.Errorf("a guard cannot be read: %w", m.Suggest(ctx, guard.Channel, r.Err))
		}
		p.Notes = append(p.Notes, guard.describe(s.readings[guard.Channel]))
	}
	if remark := d.Remarks[0]; remark != "" {
		p.Notes = append(p.Notes, remark)
	}
	return p, nil
}

// within says which action a fault belongs to, where there is more than one.
func (p *Proposal) within(action int, err error) error {
	if len(p.Plan.Actions) == 1 || action == 0 {
		return err
	}
	return fmt.Errorf("action %d: %w", action, err)
}

// inherit makes the way back lead to where the plan first started.
func (p *Proposal) inherit(earlier []entry) {
	byID := entriesByID(earlier)
	for _, t := range p.Targets {
		if e, journalled := byID[t.ID]; journalled {
			if t.Old, t.NoUndo = e.Old, e.NoUndo; e.Unknown {
				p.Notes = append(p.Notes, "An earlier write to "+t.Channel+" was never answered, and may still land.")
			}
		}
	}
}

// walk follows the steps that are still to do from the present values, holds every put
// against the limits, and describes what it passes.
func (p *Proposal) walk(skipped map[int]bool) error {
	views := make([]*ActionView, len(p.Plan.Actions)+1)
	views[0] = &ActionView{Type: "write", Chosen: true, Text: "return to where the plan was"}
	for i, a := range p.Plan.Actions {
		views[i+1] = p.describe(i+1, a, !skipped[i+1])
	}
	at := map[*Target]channel.Value{}
	for _, t := range p.Targets {
		if !t.invalid {
			at[t] = t.Now
		}
	}
	for _, s := range p.steps {
		for _, m := range s.moves {
			m.target.Chosen = true
			p.Live = p.Live || !strings.HasPrefix(m.target.ID, "sim://")
		}
	}
	puts := 0
	undecided := map[*Target]*channel.Range{} // where an optimisation may have left a channel
	for _, s := range slices.Concat(p.entry, p.steps[p.Done:]) {
		view, slowest := views[s.action], Seconds(0)
		if err := p.required(s.moves, at); err != nil {
			return p.within(s.action, err)
		}
		for _, m := range s.moves {
			path, err := m.path(at[m.target])
			if puts += len(path); err == nil && puts > maxPuts {
				err = Malformed.New("the plan needs more than %d writes", maxPuts).WithHint("Split it into several plans.")
			}
			if err != nil {
				return p.within(s.action, err)
			}
			if bounds := undecided[m.target]; bounds != nil {
				w := view.write(m.target, channel.Value{})
				w.Range = widened(widened(w.Range, channel.Number(bounds.Min)), channel.Number(bounds.Max))
			}
			undecided[m.target] = m.bounds
			slowest = max(slowest, view.note(m, at[m.target], path))
			if len(path) > 0 {
				at[m.target] = path[len(path)-1]
			}
		}
		// Channels that move together must not take away each other's conditions.
		if err := p.required(s.moves, at); err != nil && len(s.moves) > 1 {
			return p.within(s.action, err)
		}
		view.Seconds += p.duration(s, slowest)
		view.remaining = true
	}
	for _, view := range views {
		if view.Number > 0 || view.remaining {
			view.finish(p)
			p.Actions, p.Seconds = append(p.Actions, *view), p.Seconds+view.Seconds
		}
	}
	return nil
}

// duration is the least that a step takes, given the time of its slowest move.
func (p *Proposal) duration(s step, moving Seconds) Seconds {
	if !s.read && !s.search {
		return moving + s.dwell
	}
	a := p.Plan.Actions[s.action-1]
	point := s.dwell + a.Interval*Seconds(or(a.Samples, 1)-1)
	if s.search { // a typical move of an optimisation crosses a fifth of its bounds
		return (point + moving/5) * Seconds(a.MaxEvaluations)
	}
	return moving + point
}

// required holds the conditions for moves against the machine, as the plan will have left it by then.
func (p *Proposal) required(moves []move, at map[*Target]channel.Value) error {
	for _, m := range moves {
		for _, condition := range m.target.Rule.Requires {
			reading, other := p.survey.readings[condition.Channel], p.survey.byName[condition.Channel]
			shows := found(reading)
			if planned := at[other]; !planned.IsZero() && !planned.Equal(other.Now) {
				reading, shows = channel.Reading{Value: planned}, "the plan sets it to "+other.quantity(planned)
			}
			if !condition.Holds(reading) {
				return Unmet.New("%s may be written only while %s, but %s", m.target.Channel, condition, shows)
			}
		}
	}
	return nil
}

// differences says how the chosen channels differ from what was shown, or "".
func (p *Proposal) differences(shown []*Target) string {
	was := map[string]*Target{}
	for _, t := range shown {
		was[t.ID] = t
	}
	var changes []string
	for _, t := range p.chosen() {
		switch before := was[t.ID]; {
		case before == nil:
			changes = append(changes, t.Channel+" now names another channel")
		case !t.Now.Equal(before.Now):
			changes = append(changes, fmt.Sprintf("%s has changed from %s to %s", t.Channel, before.Now, t.quantity(t.Now)))
		case !t.Rule.Equal(before.Rule):
			changes = append(changes, "the limits of "+t.Channel+" have changed")
		case t.NoUndo != before.NoUndo:
			changes = append(changes, "whether "+t.Channel+" can be undone has changed")
		}
	}
	return block.Some(changes, "; ")
}
