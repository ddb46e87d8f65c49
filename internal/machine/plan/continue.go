package plan

import (
	"context"
	"fmt"

	"tandem/internal/gate"
	"tandem/internal/machine/action"
	"tandem/internal/machine/report"
	"tandem/internal/run"
)

// continuation drafts the rest of the run's subject, from the last step that it recorded.
func (x *execution) continuation(ctx context.Context) (Draft, error) {
	subject, err := x.subject(ctx)
	if err != nil {
		return Draft{}, err
	}
	if subject.Kind != Kind || !subject.Effects || !subject.State.Ended() || subject.State == run.Done {
		return Draft{}, NoWayOn.New("only a plan that ended midway can be continued, and run %s is a %s that is %s", subject.ID, subject.Kind, subject.State)
	}
	later, err := run.List(x.from, run.Filter{Subject: subject.ID, Effects: true})
	if err != nil {
		return Draft{}, err
	}
	if len(later) > 0 {
		return Draft{}, NoWayOn.New("run %s has already been undone or continued, by run %s", subject.ID, later[0].ID)
	}
	ap, err := gate.Latest(x.from, subject.ID, Kind)
	if err != nil {
		return Draft{}, err
	}
	shown, err := Shown(ap)
	if err != nil {
		return Draft{}, err
	}
	if shown.Undoes != "" {
		return Draft{}, NoWayOn.New("run %s is an undo", subject.ID).WithHint("Run `tandem undo %s` again.", shown.Undoes)
	}
	d := shown.Draft
	d.Resumes = subject.ID
	err = replay(x.from, subject, func(p Progress) { d.Done = p.Step })
	return d, err
}

// restOf says how much is left of an action that was cut short, in words that go before its description. It is "" for any other.
func (p *Proposal) restOf(number int) string {
	if len(p.taken) == 0 || p.taken[len(p.taken)-1].Action != number {
		return ""
	}
	takenSteps, takenPoints := countSteps(p.taken, number)
	steps, points := countSteps(p.steps, number)
	switch {
	case points > 0:
		return fmt.Sprintf("the last %d of %s of: ", points, report.Count(takenPoints+points, "point"))
	case takenPoints > 0:
		return "only the return after: "
	}
	return fmt.Sprintf("the last %d of %s of: ", steps, report.Count(takenSteps+steps, "step"))
}

// countSteps counts an action's steps, and those of them that are points of a table.
func countSteps(all []action.Step, number int) (steps, points int) {
	for _, step := range all {
		if step.Action != number {
			continue
		}
		steps++
		if step.Set != nil {
			points++
		}
	}
	return steps, points
}
