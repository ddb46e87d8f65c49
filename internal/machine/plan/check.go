package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/action"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
	"tandem/internal/machine/twin"
	"tandem/internal/machine/writer"
)

// Check holds a whole plan against the machine and its limits, rehearses it if there is a twin, and writes nothing.
func (m *Machine) Check(ctx context.Context, p Plan) (*Proposal, error) {
	p, err := m.checkCode(ctx, p)
	if err == nil {
		p, err = m.expand(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	proposal, err := m.check(ctx, Draft{Plan: p}, nil)
	if err == nil {
		m.rehearse(ctx, proposal)
	}
	return proposal, err
}

// rehearse runs a proposal on the twin, if there is one, and attaches what happened.
func (m *Machine) rehearse(ctx context.Context, p *Proposal) {
	if targets := p.chosen(); m.Twin != nil && len(targets) > 0 {
		p.Prediction = m.Twin.Rehearse(ctx, twin.Plan{Actions: p.Plan.Actions, Survey: p.survey.Survey, Targets: targets, Steps: p.steps,
			Machine: m.Router, Live: p.Live})
	}
}

// rehearse holds no worker's slot on a twin that takes one rehearsal at a time, since a queue for that would delay approved plans.
func (x *execution) rehearse(ctx context.Context, p *Proposal) {
	if stand := x.machine.Twin; stand != nil && stand.Reserve != nil {
		defer x.active.Idle()()
	}
	x.machine.rehearse(ctx, p)
}

// check makes a proposal. earlier is the journal of a plan that resumes.
func (m *Machine) check(ctx context.Context, d Draft, earlier []writer.Entry) (*Proposal, error) {
	skipped := map[int]bool{}
	for _, number := range d.Skip {
		skipped[number] = true
	}
	var written, unchosen, triggers, read, others []string
	for i, a := range d.Plan.Actions {
		uses := a.Channels()
		names := action.Behind(slices.Concat(uses.Written, uses.Triggers), d.Plan.Knobs)
		if skipped[i+1] {
			unchosen = append(unchosen, names...)
			continue
		}
		written, triggers = append(written, names...), append(triggers, action.Behind(uses.Triggers, nil)...)
		read, others = append(read, uses.Read...), append(others, uses.Optional...)
	}
	for _, guard := range d.Plan.Guards {
		others = append(others, guard.Channel)
	}
	s, err := m.survey(ctx, slices.Concat(written, unchosen), triggers, slices.Concat(read, others))
	if err != nil {
		return nil, err
	}
	s.Knobs, s.Workspace = d.Plan.Knobs, workspace{m}
	p := &Proposal{Draft: d, Targets: append([]*envelope.Target{}, s.ordered...), survey: s}
	p.inherit(earlier)
	if err := p.layOut(skipped); err != nil {
		return nil, err
	}
	if err := p.walk(skipped); err != nil {
		return nil, err
	}
	p.Envelope = p.envelope().Digest()

	for _, name := range read {
		if err := s.Readings[name].Err; err != nil {
			return nil, m.Suggest(ctx, name, err)
		}
	}
	for _, guard := range d.Plan.Guards {
		now := s.Readings[guard.Channel]
		if now.Err != nil {
			return nil, fmt.Errorf("a guard cannot be read: %w", m.Suggest(ctx, guard.Channel, now.Err))
		}
		p.Notes = append(p.Notes, report.DescribeGuard(guard, now))
	}
	if remark := d.Remarks[0]; remark != "" {
		p.Notes = append(p.Notes, remark)
	}
	p.Notes = append(p.Notes, p.Splits...)
	if len(d.Plan.Unreachable) > 0 {
		p.Notes = append(p.Notes, d.Plan.unreachableWarning())
	}
	return p, nil
}

// within says which action a fault belongs to, where there is more than one.
func (p *Proposal) within(number int, err error) error {
	if len(p.Plan.Actions) == 1 || number == 0 {
		return err
	}
	return fmt.Errorf("action %d: %w", number, err)
}

// inherit makes the way back lead to where the plan first started.
func (p *Proposal) inherit(earlier []writer.Entry) {
	for _, e := range earlier {
		t := p.survey.byID[e.ID]
		if t == nil {
			continue
		}
		t.Old, t.NoUndo = e.Old, e.NoUndo
		if e.Unknown {
			p.Notes = append(p.Notes, "An earlier write to "+t.Channel+" was never answered, and may still land.")
		}
	}
}

// layOut has the chosen actions lay out their steps, and keeps those that are still to do.
func (p *Proposal) layOut(skipped map[int]bool) error {
	layout := action.NewLayout(p.survey.Survey, p.Undoes != "")
	actions := p.joinGroups(skipped)
	for i, a := range actions {
		if a == nil || skipped[i+1] {
			continue
		}
		if err := layout.Add(i+1, a); err != nil {
			return p.within(i+1, err)
		}
	}
	p.choose(layout.Steps)
	p.Done = min(p.Done, len(layout.Steps))
	p.taken = layout.Steps[:p.Done]
	p.steps = p.wayBackTo(layout.Steps)
	p.reentry = len(p.steps)
	for i, step := range layout.Steps[p.Done:] {
		step.Repeat = min(step.Repeat, i+1)
		p.steps = append(p.steps, step)
	}
	return nil
}

// joinGroups returns the actions with each group of an undo as one write, in the place of its first chosen member.
func (p *Proposal) joinGroups(skipped map[int]bool) action.List {
	actions := slices.Clone(p.Plan.Actions)
	for _, group := range p.Groups {
		joined := &action.Write{}
		var going []string
		staying := slices.Clone(group.Stuck)
		for _, number := range group.Actions {
			member := p.Plan.Actions[number-1].(*action.Write) // an undo has nothing else
			if skipped[number] {
				staying = append(staying, member.Channel)
				continue
			}
			actions[number-1] = nil
			if len(going) == 0 {
				actions[number-1] = joined
			}
			going = append(going, member.Channel)
			joined.Writes = append(joined.Writes, action.Setting{Channel: member.Channel, Value: member.Value})
		}
		if len(going) > 0 && len(staying) > 0 {
			p.Splits = append(p.Splits, fmt.Sprintf("A group is split: %s would go back without %s, which moved with it. That can do harm, as half of a closed bump does.",
				block.Some(going, ", "), block.Some(staying, ", ")))
		} else if len(going) > 1 {
			p.Notes = append(p.Notes, fmt.Sprintf("These moved together, and go back together: %s.", block.Some(going, ", ")))
		}
	}
	return actions
}

// choose marks the targets that steps write, and numbers their groups.
func (p *Proposal) choose(steps []action.Step) {
	var groups envelope.Groups
	mark := func(id string) {
		p.survey.byID[id].Chosen = true
		p.Live = p.Live || !strings.HasPrefix(id, "sim://")
	}
	for _, step := range steps {
		together := step.Together()
		groups.Join(together...)
		for _, id := range together {
			mark(id)
		}
		if step.Trigger != nil {
			mark(step.Trigger.Target)
		}
	}
	var ids []string
	for _, t := range p.chosen() {
		ids = append(ids, t.ID)
	}
	for id, number := range groups.Numbers(ids) {
		p.survey.byID[id].Group = number
	}
}

// wayBackTo lists the steps that take each group to where the steps that are done had left it. It repeats
// no command, leaves alone what the run chose for itself, and leaves to the next step a group that it moves anyway,
// unless that step has to start afresh.
func (p *Proposal) wayBackTo(steps []action.Step) (way []action.Step) {
	left := map[string]envelope.Move{}
	for _, step := range steps[:p.Done] {
		for _, id := range step.Together() {
			delete(left, id)
		}
		for _, m := range step.Moves {
			m.IfNeeded = true
			left[m.Target] = m
		}
	}
	next := map[string]bool{}
	if p.Done < len(steps) {
		for _, id := range steps[p.Done].Together() {
			next[id] = true
		}
		for _, m := range steps[p.Done].Start {
			left[m.Target], next[m.Target] = m, false
		}
	}
	for _, group := range envelope.Gather(p.chosen(), func(t envelope.Target) int { return t.Group }) {
		var moves []envelope.Move
		needed := false
		for _, t := range group {
			if m, moved := left[t.ID]; moved && t.Keeps() && !t.Now.Equal(m.To) {
				moves, needed = append(moves, m), needed || !next[t.ID]
			}
		}
		if needed {
			way = append(way, action.Step{Step: envelope.Step{Moves: moves}})
		}
	}
	return way
}
