package plan

import (
	"context"

	"tandem/internal/gate"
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
