package plan

import (
	"fmt"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// Unmet is the fault of a plan that would write a channel while a condition in its limits does not hold.
var Unmet = fault.Define("plan.condition_unmet", fault.Refused, "Bring the machine into that state first, or do so earlier in the plan.")

// A walker follows a plan's steps on paper.
type walker struct {
	*Proposal
	views  []*report.ActionView // by number
	places map[placeKey]int     // in a view's Writes
	owners map[string]int       // in an undo, the action of each target

	at        map[*envelope.Target]channel.Value
	undecided map[*envelope.Target]channel.Range // where the run's own choice may have left a channel
	puts      int
}

type placeKey struct {
	action int
	target *envelope.Target
}

// walk follows the steps that are still to do from the present values, holds every put against the limits,
// and describes what it passes. It gives each target its range.
func (p *Proposal) walk(skipped map[int]bool) error {
	w := &walker{Proposal: p, places: map[placeKey]int{}, owners: map[string]int{},
		at: map[*envelope.Target]channel.Value{}, undecided: map[*envelope.Target]channel.Range{}}
	p.remaining = map[int]bool{}
	for _, t := range p.Targets {
		if !t.Invalid {
			w.at[t] = t.Now
		}
	}
	w.views = []*report.ActionView{{Type: "write", Chosen: true, Text: "return to where the plan was"}}
	for i, a := range p.Plan.Actions {
		w.describe(i+1, a, !skipped[i+1])
	}
	for _, step := range p.steps {
		if err := w.take(step); err != nil {
			return p.within(step.Action, err)
		}
	}
	for _, view := range w.views {
		if view.Number > 0 || p.remaining[0] {
			w.finish(view)
			p.Actions, p.Seconds = append(p.Actions, *view), p.Seconds+view.Seconds
		}
	}
	return nil
}

func (w *walker) describe(number int, a action.Action, chosen bool) {
	view := &report.ActionView{Number: number, Type: action.TypeOf(a), Chosen: chosen, Text: a.Describe()}
	w.views = append(w.views, view)
	if remark := w.Remarks[number]; remark != "" {
		view.Notes = append(view.Notes, remark)
	}
	write, isWrite := a.(*action.Write)
	if !isWrite || w.survey.Targets[write.Channel] == nil {
		return
	}
	t := w.survey.Targets[write.Channel]
	if w.Undoes != "" {
		w.owners[t.ID] = number
	}
	if !chosen && !write.Relative {
		w.writeView(number, t, t.Now).New = write.Value
	}
}

// writeView is a target's row in an action's view, which starts at a value if it is new.
func (w *walker) writeView(number int, t *envelope.Target, now channel.Value) *report.WriteView {
	if owner := w.owners[t.ID]; owner > 0 {
		number = owner
	}
	view, key := w.views[number], placeKey{number, t}
	if _, listed := w.places[key]; !listed {
		w.places[key] = len(view.Writes)
		view.Writes = append(view.Writes, report.WriteView{Channel: t.Channel, Now: now, New: now, Units: t.Units, Limits: t.Rule.Summary(),
			Readback: t.Rule.Readback, Undoable: t.NoUndo == ""})
	}
	w.remaining[number] = view.Chosen
	return &view.Writes[w.places[key]]
}

func (w *walker) take(step action.Step) error {
	w.remaining[step.Action] = true
	together := step.Together()
	if err := w.checkConditions(together); err != nil {
		return err
	}
	moving, err := w.move(step.Action, step.Moves, nil)
	if err == nil && step.Freedom != nil {
		moving, err = w.explore(step)
		err = w.explainRefusal(together, err)
	}
	if err == nil && len(together) > 1 { // channels that move together must not take away each other's conditions
		err = w.checkConditions(together)
	}
	if err == nil && step.Trigger != nil {
		err = w.checkConditions([]string{step.Trigger.Target})
	}
	if err == nil && step.Trigger != nil {
		_, err = w.move(step.Action, []envelope.Move{step.Trigger.Move}, nil)
	}
	view := w.views[step.Action]
	view.Seconds, view.Notes = view.Seconds+moving+step.Takes, append(view.Notes, step.Notes...)
	return err
}

// move enters the puts of one move in the views and the ranges, and returns the time that its rate limits take.
func (w *walker) move(number int, moves []envelope.Move, freedom *envelope.Freedom) (takes envelope.Seconds, err error) {
	legs := make([]envelope.Leg, len(moves))
	for i, m := range moves {
		t := w.survey.byID[m.Target]
		legs[i] = envelope.Leg{Target: t, Move: m, From: w.at[t]}
		if bounds, bounded := boundsIn(freedom, t); bounded {
			legs[i].Bounds = &bounds
		}
		if err := w.decide(number, legs[i]); err != nil {
			return 0, err
		}
		w.writeView(number, t, w.at[t])
	}
	route, err := envelope.Route(legs)
	if err != nil {
		return 0, err
	}
	for _, round := range route {
		var slowest envelope.Seconds
		for _, put := range round {
			t := legs[put.Leg].Target
			slowest = max(slowest, t.Pace(w.at[t], put.Value), t.Travel(w.at[t], put.Value))
			if err := w.checkTravel(legs[put.Leg], put.Value); err != nil {
				return 0, err
			}
			view := w.cover(number, t, put.Value)
			view.New, w.at[t] = put.Value, put.Value
			view.Puts++
		}
		takes += slowest
		if w.puts += len(round); w.puts > envelope.MostPuts {
			return 0, action.Malformed.New("the plan needs more than %d writes", envelope.MostPuts).WithHint("Split it into several plans.")
		}
	}
	return takes, nil
}

// checkTravel refuses a motor's move that its timeout would cut short, unless the plan also sets its speed.
func (w *walker) checkTravel(leg envelope.Leg, to channel.Value) error {
	needs, timeout := leg.Travel(w.at[leg.Target], to), envelope.Seconds(leg.Rule.Timeout)
	if timeout == 0 || needs <= timeout || leg.Move.Back || w.survey.byID[leg.ID+".VELO"] != nil {
		return nil
	}
	return envelope.Unsafe.New("%s needs %s to reach %s, and its timeout is %s", leg.Channel, needs, leg.Quantity(to), timeout).
		WithHint("Raise its timeout in safety_limits.toml, or take it out: a motor gets the time that it needs.")
}

func boundsIn(freedom *envelope.Freedom, t *envelope.Target) (bounds channel.Range, bounded bool) {
	if freedom != nil {
		bounds, bounded = freedom.Bounds[t.ID]
	}
	return bounds, bounded
}

// cover widens a target's range, in the envelope and in an action's view.
func (w *walker) cover(number int, t *envelope.Target, v channel.Value) *report.WriteView {
	view := w.writeView(number, t, w.at[t])
	view.Range, t.Range = view.Range.Widened(v), t.Range.Widened(v)
	return view
}

// decide covers a leg from either end of the bounds within which an earlier action may have left its channel.
func (w *walker) decide(number int, leg envelope.Leg) error {
	bounds, undecided := w.undecided[leg.Target]
	if !undecided {
		return nil
	}
	delete(w.undecided, leg.Target)
	w.writeView(number, leg.Target, channel.Value{})
	for _, end := range []float64{bounds.Min, bounds.Max} {
		leg.From = channel.Number(end)
		route, err := envelope.Route([]envelope.Leg{leg})
		if err != nil {
			return err
		}
		w.cover(number, leg.Target, leg.From)
		for _, round := range route {
			w.cover(number, leg.Target, round[0].Value)
		}
	}
	return nil
}

// explore checks a step's freedom by visiting the lowest and the highest corner of its bounds, and each of its choices.
func (w *walker) explore(step action.Step) (takes envelope.Seconds, err error) {
	freedom := step.Freedom
	var lows, highs []envelope.Move
	for _, t := range w.Targets {
		if bounds, bounded := freedom.Bounds[t.ID]; bounded {
			lows = append(lows, envelope.Move{Target: t.ID, To: channel.Number(bounds.Min)})
			highs = append(highs, envelope.Move{Target: t.ID, To: channel.Number(bounds.Max)})
		}
		for _, choice := range freedom.Choices[t.ID] {
			if _, err := w.move(step.Action, []envelope.Move{{Target: t.ID, To: choice}}, freedom); err != nil {
				return 0, err
			}
		}
	}
	if _, err := w.move(step.Action, lows, freedom); err != nil {
		return 0, err
	}
	crossing, err := w.move(step.Action, highs, freedom)
	if err != nil {
		return 0, err
	}
	for _, id := range freedom.Targets() {
		t := w.survey.byID[id]
		view := w.writeView(step.Action, t, w.at[t])
		view.Free, view.Puts, view.Choices = true, 0, freedom.Choices[id]
		if step.Stays {
			view.New = channel.Value{}
		}
		if bounds, bounded := freedom.Bounds[id]; bounded {
			w.undecided[t] = bounds
		}
	}
	// A typical move crosses a fifth of the bounds.
	return crossing / 5 * envelope.Seconds(step.Moving), nil
}

// explainRefusal says so if bounds were refused for a channel that is outside its limits already.
func (w *walker) explainRefusal(ids []string, err error) error {
	for i := 0; i < len(ids) && err != nil; i++ {
		t := w.survey.byID[ids[i]]
		if t.Now.IsNumber() && strings.Contains(err.Error(), t.Channel) && t.Rule.Check(t.Channel, t.Now) != nil {
			return fmt.Errorf("%s is at %s, outside its limits already, and so are its bounds: %w", t.Channel, t.Quantity(t.Now), err)
		}
	}
	return err
}

// checkConditions holds the conditions for writing to targets against the machine, as the plan will have left it by then.
func (w *walker) checkConditions(ids []string) error {
	for _, id := range ids {
		t := w.survey.byID[id]
		for _, condition := range t.Rule.Requires {
			reading, other := w.survey.Readings[condition.Channel], w.survey.Targets[condition.Channel]
			shows := reading.Finding()
			if planned := w.at[other]; !planned.IsZero() && !planned.Equal(other.Now) {
				reading, shows = channel.Reading{Value: planned}, "the plan sets it to "+other.Quantity(planned)
			}
			if !condition.Holds(reading) {
				return Unmet.New("%s may be written only while %s, but %s", t.Channel, condition, shows)
			}
		}
	}
	return nil
}

// finish adds what the approver should know about an action and each of its channels.
func (w *walker) finish(view *report.ActionView) {
	if view.Chosen && !w.remaining[view.Number] {
		view.Notes = append(view.Notes, "already done")
	} else if view.Chosen {
		view.Text = w.restOf(view.Number) + view.Text
	}
	if view.Number > 0 {
		for _, name := range w.Plan.Actions[view.Number-1].Channels().Written {
			if knob, combined := action.KnobName(name); combined {
				definition := w.Plan.Knobs[knob]
				view.Notes = append(view.Notes, fmt.Sprintf("%s moves %s together, each listed above", name, report.Count(len(definition.Moves), "channel")))
			}
		}
	}
	for i := range view.Writes {
		write := &view.Writes[i]
		t := w.survey.Targets[write.Channel]
		if change := report.Difference(write.Now, write.New); change != 0 {
			write.Change = report.Signed(change, write.Units)
		}
		view.Notes = append(view.Notes, report.Caveats(t, *write, w.Undoes != "")...)
	}
}
