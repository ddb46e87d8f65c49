// Package handover tells the next shift, or the logbook, what was done to the machine.
package handover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A Report covers the plans that were under way at or after Since.
type Report struct {
	Since    time.Time     `json:"since"`
	Until    time.Time     `json:"until"`
	Plans    []Plan        `json:"plans" doc:"Those that wrote, oldest first."`
	Channels []Net         `json:"channels"`
	Locks    []writer.Lock `json:"locks"`
	Open     []run.Run     `json:"open_runs"`
	Stops    []gate.Stop   `json:"stops"`
}

// A Plan is who changed what.
type Plan struct {
	Run        string    `json:"run"`
	Time       time.Time `json:"time"`
	Operator   string    `json:"operator"`
	ApprovedBy string    `json:"approved_by"`
	State      run.State `json:"state"`
	Summary    string    `json:"summary" doc:"What was approved, in the runtime's words."`
}

// A Net is one channel before the first plan that wrote it and after the last.
type Net struct {
	Channel string        `json:"channel"`
	Before  channel.Value `json:"before"`
	After   channel.Value `json:"after" doc:"Null if the last run could not tell."`
	Change  *float64      `json:"change,omitempty"`
	Now     channel.Value `json:"now" doc:"As read for this report; null if it cannot be read."`
	Units   string        `json:"units"`
	By      []string      `json:"by"`
}

// Gather makes a report from the store, and reads the channels in it afresh.
func Gather(from store.Reader, g *gate.Gate, since time.Time, read func([]string) []channel.Reading) (Report, error) {
	report := Report{Since: since.UTC(), Until: time.Now().UTC(), Plans: []Plan{}, Channels: []Net{}}
	runs, err := run.List(from, run.Filter{Kind: plan.Kind, Effects: true, Since: since})
	if err != nil {
		return report, err
	}
	changes := map[string][]plan.Change{}
	for _, r := range runs {
		approvals, listed := gate.Approvals(from, gate.ApprovalFilter{All: true, Run: r.ID})
		if changes[r.ID], err = plan.Changes(from, r.ID); cmp.Or(listed, err) != nil {
			return report, cmp.Or(listed, err)
		}
		p := Plan{Run: r.ID, Operator: r.Operator, State: r.State}
		for _, ap := range approvals { // newest first, so the one that began it comes last
			if !ap.Used.IsZero() {
				p.Time, p.ApprovedBy, p.Summary = ap.Used, ap.DecidedBy, ap.Summary
			}
		}
		report.Plans = append(report.Plans, p)
	}
	// Plans write in the order in which they were approved, which need not be that of asking.
	slices.Reverse(report.Plans)
	slices.SortStableFunc(report.Plans, func(a, b Plan) int { return a.Time.Compare(b.Time) })

	places := map[string]int{}
	var names []string
	for _, p := range report.Plans {
		for _, c := range changes[p.Run] {
			if _, seen := places[c.ID]; !seen {
				places[c.ID], names = len(names), append(names, c.Channel)
				report.Channels = append(report.Channels, Net{Channel: c.Channel, Before: c.Old, Units: c.Units})
			}
			net := &report.Channels[places[c.ID]]
			if net.After = c.Left; !slices.Contains(net.By, p.Operator) {
				net.By = append(net.By, p.Operator)
			}
		}
	}
	for i, reading := range read(names) {
		net := &report.Channels[i]
		net.Now = reading.Setpoint()
		if change := net.After.Number - net.Before.Number; net.Before.Kind == channel.KindNumber && net.After.Kind == channel.KindNumber && channel.Finite(change) {
			net.Change = &change
		}
	}
	var locked, listed error
	report.Locks, locked = writer.Locks(from)
	report.Open, listed = run.List(from, run.Filter{Open: true})
	report.Stops, err = g.Stops(from)
	return report, cmp.Or(locked, listed, err)
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// Blocks lays the report out.
func (r Report) Blocks() []block.Block {
	var plans, channels [][]string
	for _, p := range r.Plans {
		plans = append(plans, []string{clock(p.Time), p.Run, p.Operator, p.ApprovedBy, string(p.State), p.Summary})
	}
	for _, n := range r.Channels {
		change, since := "", ""
		if n.Change != nil {
			change = fmt.Sprintf("%+.10g", *n.Change)
		}
		if !n.Now.Equal(n.After) {
			since = cmp.Or(n.Now.String(), "unreadable")
		}
		channels = append(channels, []string{n.Channel, n.Before.String(), cmp.Or(n.After.String(), "unknown"), change, n.Units, strings.Join(n.By, ", "), since})
	}
	return []block.Block{
		block.OfLines("Hand-over", fmt.Sprintf("From %s to %s %s.", clock(r.Since), clock(r.Until), r.Until.Local().Format("MST"))),
		table("Who changed what", []string{"time", "run", "asked by", "approved by", "state", "what"}, plans),
		table("Net change of each channel", []string{"channel", "before", "after", "change", "units", "by", "now, if different"}, channels),
		Locks(r.Locks), Runs("Open runs", r.Open), Stops(r.Stops),
	}
}

// table says "None." for a table without rows.
func table(title string, columns []string, rows [][]string) block.Block {
	if len(rows) == 0 {
		return block.OfLines(title, "None.")
	}
	return block.OfTable(title, columns, rows)
}

// Locks lays out locks.
func Locks(locks []writer.Lock) block.Block {
	var rows [][]string
	for _, l := range locks {
		rows = append(rows, []string{l.Channel, l.Run, string(l.State)})
	}
	return table("Locks", []string{"channel", "run", "state"}, rows)
}

// Runs lays out runs.
func Runs(title string, runs []run.Run) block.Block {
	var rows [][]string
	for _, r := range runs {
		if len(r.Tags) > 0 {
			r.Summary += " [" + strings.Join(r.Tags, ", ") + "]"
		}
		if r.WaitsFor != nil {
			r.Summary += " (waits: " + r.WaitsFor.Message + ")"
		}
		rows = append(rows, []string{r.ID, clock(r.Created), r.Kind, string(r.State), r.Operator, r.Summary})
	}
	return table(title, []string{"run", "created", "kind", "state", "operator", "summary"}, rows)
}

// Stops lays out the stops in force.
func Stops(stops []gate.Stop) block.Block {
	var rows [][]string
	for _, s := range stops {
		rows = append(rows, []string{s.ID, clock(s.Time), strings.TrimSpace(s.Scope + " " + s.Target), s.Operator, s.Reason})
	}
	return table("Stops", []string{"stop", "since", "halts", "by", "reason"}, rows)
}

// Run lays out one run: how it ended, what it has to show, and where its rollback left the machine.
func Run(r run.Run) []block.Block {
	blocks := slices.Clone(r.Blocks)
	if r.WaitsFor != nil {
		blocks = append(blocks, block.OfLines("It is waiting", r.WaitsFor.Message, r.WaitsFor.Hint))
	}
	if len(r.Rollback) > 0 {
		show := func(v any) string {
			value, known := v.(channel.Value)
			if !known {
				value, _ = channel.ValueOf(v) // whatever is no value shows as none
			}
			return cmp.Or(value.String(), "-")
		}
		var rows [][]string
		for _, c := range r.Rollback {
			rows = append(rows, []string{c.Channel, show(c.Value), show(c.Now), c.State, c.Detail})
		}
		blocks = append(blocks, block.OfTable("The way back", []string{"channel", "old value", "now", "state", "why"}, rows))
	}
	return blocks
}
