package plan

import (
	"fmt"
	"io"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/run"
	"tandem/internal/store"
)

// EventProgress says how far a plan is, and carries the points taken since the last one. The data is a Progress.
const EventProgress = "plan.progress"

// reportEvery batches points, since a commit for each would be too slow. A crash loses at most this much.
const reportEvery = 100 * time.Millisecond

// Progress is how far the action under way has come.
type Progress struct {
	Step    int              `json:"step" doc:"The steps of the whole plan that are done."`
	Action  int              `json:"action"`
	Text    string           `json:"text"`
	Done    int              `json:"done" doc:"Points, or steps of an action without a table."`
	Total   int              `json:"total"`
	Left    envelope.Seconds `json:"seconds_left"`
	Table   string           `json:"table,omitempty" doc:"The name of the table that the rows belong to."`
	Columns []string         `json:"columns,omitempty"`
	Lead    int              `json:"lead,omitempty" doc:"The columns that were set, before those that were read."`
	Units   []string         `json:"units,omitempty" doc:"Of the columns, with the first rows only."`
	Rows    []measure.Row    `json:"rows,omitempty" doc:"They are the last of the points that are done. Any earlier rows in their places have been retaken."`
}

// progress is what has been reported of the action under way.
type progress struct {
	view     report.ActionView
	began    time.Time
	reported time.Time
	step     int // of the stage, at the last report
	first    int // of the stage, at the start of the action
	total    int
	charts   int // that the earlier actions made

	table  *measure.Table
	before int // rows that it had from before an interruption
	stored int // rows that are in the store
}

// done counts the steps of the whole plan that are done.
func (x *execution) done() int { return x.proposal.Done + max(0, x.stage.Next-x.proposal.reentry) }

func (x *execution) startProgress(view report.ActionView) {
	x.progress = progress{view: view, began: time.Now(), first: x.stage.Next, charts: len(x.stage.Charts)}
	for _, step := range x.stage.Steps[x.stage.Next:] {
		if step.Action != view.Number {
			break
		}
		x.progress.total++
	}
}

// Follow implements action.Host. With no table, it stores the rest of the last one.
func (x *execution) Follow(table *measure.Table, more int) error {
	p := &x.progress
	if table == nil {
		err := x.report(true)
		p.table, p.began = nil, time.Time{}
		return err
	}
	p.table, p.began, p.before, p.stored = table, time.Now(), 0, 0
	if resumes := x.proposal.Resumes; resumes != "" {
		earlier, err := run.Brief(x.from, resumes)
		if err != nil {
			return err
		}
		err = replay(x.from, earlier, func(event Progress) {
			if event.Action == p.view.Number && (event.Table == table.Name || event.Table == "" && event.Columns != nil) {
				kept := min(len(table.Rows), max(0, event.Done-len(event.Rows)))
				table.Rows = append(table.Rows[:kept], event.Rows...)
			}
		})
		if err != nil {
			return err
		}
		if err := x.adoptArrays(table, earlier.ID); err != nil {
			return err
		}
		p.before = len(table.Rows)
		if earlier.ID == x.active.ID {
			p.stored = p.before
		} else if p.before > 0 {
			x.result.Notes = append(x.result.Notes, fmt.Sprintf("Action %d begins with %s that run %s took before it was cut short.",
				p.view.Number, report.Count(p.before, "point"), earlier.ID))
		}
	}
	p.total = more
	if x.stage.Steps[x.stage.Next].Freedom == nil {
		p.total += p.before
	}
	return nil
}

// adoptArrays gives a table the arrays of the rows that an earlier run, or an earlier start of this one, has taken.
func (x *execution) adoptArrays(table *measure.Table, earlier string) error {
	open := func(name string) (io.ReadCloser, error) { return x.runs.OpenArtifact(x.from, earlier, name) }
	lost, err := table.Adopt(open, earlier == x.active.ID)
	if len(lost) > 0 {
		x.result.Warn(fmt.Sprintf("The points from before the interruption have no arrays here: %s of run %s is damaged, or not on this host.",
			block.Some(lost, ", "), earlier))
	}
	return err
}

// Retake implements action.Host.
func (x *execution) Retake() error {
	p := &x.progress
	p.stored, p.began = min(p.stored, len(p.table.Rows)), time.Now()
	return x.report(true)
}

// Progress implements action.Host.
func (x *execution) Progress() error { return x.report(false) }

// report stores progress if it is due. In a long wait that is once a second, and never for a plan that writes nothing.
func (x *execution) report(now bool) error {
	p := &x.progress
	news := x.stage.Next != p.step || p.table != nil && p.stored < len(p.table.Rows)
	since := time.Since(p.reported)
	due := news && since >= reportEvery || x.effects && since >= time.Second
	if p.view.Text == "" || !now && !due {
		return nil
	}
	return x.record(func(*store.Tx) error { return nil })
}

// record stores progress, and whatever else belongs in the same commit. If it cannot, the run halts.
func (x *execution) record(also func(*store.Tx) error) error {
	p := &x.progress
	event := Progress{Step: x.done(), Action: p.view.Number, Text: p.view.Text, Done: x.stage.Next - p.first, Total: p.total}
	if t := p.table; t != nil {
		event.Table, event.Columns, event.Lead = t.Name, t.Columns(), len(t.Set)
		event.Done, event.Rows = len(t.Rows), t.Rows[p.stored:]
		if p.stored == 0 {
			for _, name := range event.Columns {
				event.Units = append(event.Units, t.Units[name])
			}
		}
		t.Flush()
	} else if p.began.IsZero() { // its table is closed
		event.Done = p.total
	}
	event.Left = p.timeLeft(event)
	account := x.accountIfDue()
	err := x.active.Write(func(tx *store.Tx) error {
		if err := also(tx); err != nil {
			return err
		}
		if err := account(tx); err != nil {
			return err
		}
		return run.Emit(tx, x.active.Run, EventProgress, event)
	})
	if err != nil {
		return x.active.LostStore(err)
	}
	p.reported, p.step = time.Now(), x.stage.Next
	if p.table != nil {
		p.stored = len(p.table.Rows)
	}
	return nil
}

// timeLeft goes by the points so far or, before there are any, by the approval's estimate.
func (p *progress) timeLeft(event Progress) envelope.Seconds {
	if p.began.IsZero() {
		return 0
	}
	elapsed := envelope.Seconds(time.Since(p.began).Seconds())
	if event.Done <= p.before {
		return max(0, p.view.Seconds-elapsed)
	}
	return elapsed * envelope.Seconds(max(0, event.Total-event.Done)) / envelope.Seconds(event.Done-p.before)
}

// replay passes on the progress that a run has stored.
func replay(from store.Reader, r run.Run, see func(Progress)) error {
	events, err := run.Events(from, run.EventFilter{Root: r.Root, Run: r.ID, Type: EventProgress})
	for _, e := range events {
		see(run.DataOf[Progress](e))
	}
	return err
}
