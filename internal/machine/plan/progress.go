package plan

import (
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// EventProgress says how far a plan is, and carries the points taken since the last one. The data is a Progress.
const EventProgress = "plan.progress"

// reportEvery batches points, since a commit for each would be too slow. A crash loses at most this much.
const reportEvery = 100 * time.Millisecond

// Progress is how far the action under way has come.
type Progress struct {
	Step    int      `json:"step"` // of the whole plan, that are done
	Action  int      `json:"action"`
	Text    string   `json:"text"`
	Done    int      `json:"done"` // points, or steps of an action without a table
	Total   int      `json:"total"`
	Left    Seconds  `json:"seconds_left"`
	Columns []string `json:"columns,omitempty"`
	Lead    int      `json:"lead,omitempty"`  // columns that were set, before those that were read
	Units   []string `json:"units,omitempty"` // of the columns, with the first rows only
	Rows    []Row    `json:"rows,omitempty"`
}

// A Row is one point of a scan or an optimisation.
type Row struct {
	Values []channel.Value `json:"values"`
	// Stale and Invalid are the places, among the channels read, of readings that deserve doubt.
	Stale   []int `json:"stale,omitempty"`
	Invalid []int `json:"invalid,omitempty"`
}

type progress struct {
	view     ActionView
	began    time.Time
	reported time.Time
	step     int // x.done at the last report
	first    int // x.done at the start of the action
	before   int // points that it had then
	total    int
}

func (p *progress) begin(x *execution, view ActionView) {
	*p = progress{view: view, began: time.Now(), first: x.done}
	for _, s := range x.proposal.steps[x.done:] {
		if s.action != view.Number {
			break
		}
		if x.sheet == nil || s.read {
			p.total++
		}
	}
	if x.sheet != nil {
		p.before = len(x.sheet.rows)
		p.total = max(p.total+p.before, x.sheet.action.MaxEvaluations)
	}
}

// report stores progress if it is due. In a long wait that is once a second.
func (x *execution) report(now bool) error {
	p := &x.progress
	fresh := x.done != p.step || x.sheet != nil && x.sheet.stored < len(x.sheet.rows)
	if since := time.Since(p.reported); p.began.IsZero() || !now && (since < reportEvery || !fresh && since < time.Second) {
		return nil
	}
	return x.record(func(*store.Tx) error { return nil })
}

// record stores progress, and whatever else belongs in the same commit. If it cannot, the run halts.
func (x *execution) record(also func(*store.Tx) error) error {
	p := &x.progress
	event := Progress{Step: x.done, Action: p.view.Number, Text: p.view.Text, Done: x.done - p.first, Total: p.total}
	if s := x.sheet; s != nil {
		event.Done, event.Columns, event.Rows = len(s.rows), s.columns, s.rows[s.stored:]
		if event.Lead = s.lead; s.stored == 0 {
			event.Units = cells(s.columns, func(name string) string { return s.units[name] })
		}
		s.save()
	}
	elapsed := Seconds(time.Since(p.began).Seconds())
	if event.Left = max(0, p.view.Seconds-elapsed); event.Done > p.before {
		event.Left = elapsed * Seconds(max(0, event.Total-event.Done)) / Seconds(event.Done-p.before)
	}
	err := x.active.Write(func(tx *store.Tx) error {
		if err := also(tx); err != nil {
			return err
		}
		return run.Emit(tx, x.active.Run, EventProgress, event)
	})
	if err != nil {
		return x.active.LostStore(err)
	}
	if p.reported, p.step = time.Now(), x.done; x.sheet != nil {
		x.sheet.stored = len(x.sheet.rows)
	}
	return nil
}

// replay passes on the progress that a run has stored.
func replay(from store.Reader, r run.Run, see func(Progress)) error {
	events, err := run.Events(from, run.EventFilter{Root: r.Root, Run: r.ID, Type: EventProgress})
	for _, e := range events {
		see(run.DataOf[Progress](e))
	}
	return err
}
