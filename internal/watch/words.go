package watch

import (
	"fmt"
	"math"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

const timeLayout = "2006-01-02 15:04:05.000"

// amount quotes a text, since it is a device's own words.
func amount(v channel.Value, units string) string {
	if v.Kind != channel.KindNumber {
		return fmt.Sprintf("%.80q", v.String())
	}
	return strings.TrimSpace(fmt.Sprintf("%s %.20s", v, block.Line(units)))
}

// What says what happened, without the watch's name or the time.
func (f Firing) What() string {
	var text string
	switch f.Kind {
	case Due:
		if text = "it is due (" + f.When + ")"; f.Missed > 0 {
			text += fmt.Sprintf("; the %d times before were missed, since nothing carried it", f.Missed)
		}
		return text
	case Lost:
		text = "the connection to " + f.Channel + " is lost"
	case Invalid:
		text = f.Channel + " is INVALID"
	default:
		text = f.Channel + " is " + amount(f.Value, f.Units)
	}
	if f.Already {
		text += ", as it already was when the watching began"
	}
	if others := len(f.Others) + f.Unlisted; others > 0 {
		text += fmt.Sprintf("; likewise %d more", others)
	}
	if !f.Extreme.IsZero() && !f.Extreme.Equal(f.Value) {
		text += "; it reached " + amount(f.Extreme, f.Units)
	}
	if f.Repeats > 0 {
		text += fmt.Sprintf("; it came %d times", f.Repeats+1)
	}
	if !f.Ended.IsZero() {
		text += "; seen back after " + f.Ended.Sub(f.Time).Round(time.Millisecond).String()
	}
	return text
}

// Line says the firing in one line.
func (f Firing) Line() string {
	return fmt.Sprintf("%s at %s: %s", f.Watch, f.Time.Local().Format(timeLayout), f.What())
}

// Standing says where a diagnosis stands. It may be nil.
func (d *Diagnosis) Standing() string {
	switch {
	case d == nil:
		return "its watch asks for no diagnosis"
	case d.State == Skipped:
		return "not diagnosed, because " + d.Why
	case d.State == Failed:
		return "the diagnosis failed: " + d.Why
	case d.State == Working:
		return "being diagnosed in run " + d.Run
	case d.State == Unreviewed:
		return "findings UNREVIEWED"
	}
	return "findings " + d.State + " by " + d.ReviewedBy
}

// Notice tells a person that a watch has just fired.
func (f Firing) Notice() block.Block {
	notice := block.OfLines("Watch "+f.Line(), fmt.Sprintf("Its condition: %s. `tandem watches firings %s` shows more.", f.When, f.ID))
	if f.Kind == Due {
		notice.Lines = nil
	}
	if d := f.Diagnosis; d != nil && (d.State == Skipped || d.State == Working) {
		notice.Lines = append(notice.Lines, "It is "+d.Standing()+".")
	}
	return notice
}

// Findings shows a diagnosis that has ended, and nothing for any other.
func (f Firing) Findings() []block.Block {
	d := f.Diagnosis
	if d == nil || d.State == Skipped || d.State == Working {
		return nil
	}
	var next []string
	if d.State == Unreviewed {
		next = append(next, fmt.Sprintf("No person has checked this. `tandem watches accept %s` or `tandem watches dismiss %s` records your review.", f.ID, f.ID))
	}
	if d.Comment != "" {
		next = append(next, d.ReviewedBy+": "+d.Comment)
	}
	for _, id := range d.Proposals {
		next = append(next, fmt.Sprintf("It has proposed a plan, which only a person can approve: `tandem runs show %s`.", id))
	}
	return []block.Block{block.OfLines(fmt.Sprintf("Watch %s, firing %s: %s", f.Watch, f.ID, d.Standing())),
		{Type: "text", Text: d.Findings}, block.OfLines("", next...)}
}

// Blocks shows all of a firing.
func (f Firing) Blocks() []block.Block {
	head := f.Notice()
	if f.Kind != Due {
		head.Lines[0] = "Its condition: " + f.When + "."
	}
	if f.Cause != "" {
		head.Lines = append(head.Lines, "Cause: "+f.Cause)
	}
	var others, states [][]string
	for _, o := range f.Others {
		others = append(others, []string{o.Time.Local().Format(timeLayout), o.Channel, o.Value.String()})
	}
	for _, s := range f.Samples[max(0, len(f.Samples)-mostRecent):] {
		states = append(states, []string{s.Time.Local().Format(timeLayout), s.Value.String(), s.Fault})
	}
	blocks := []block.Block{head}
	if chart, drawn := f.chart(); drawn {
		blocks = append(blocks, block.OfChart("The minute before", chart))
	} else if len(states) > 0 {
		blocks = append(blocks, block.OfTable("The last readings", []string{"time", "value", "fault"}, states))
	}
	if len(others) > 0 {
		blocks = append(blocks, block.OfTable("Within a second", []string{"time", "channel", "value"}, others))
	}
	return append(blocks, f.Findings()...)
}

// chart holds each value until the next, since a monitor is silent while nothing changes.
func (f Firing) chart() (chart block.Chart, drawn bool) {
	series, numbers := block.Series{Name: f.Channel}, 0
	for i, s := range f.Samples {
		x, y := float64(s.Time.UnixMilli())/1000, math.NaN()
		if s.Fault == "" && s.Value.Kind == channel.KindNumber && channel.Finite(s.Value.Number) {
			y, numbers = s.Value.Number, numbers+1
		}
		if i > 0 {
			series.X, series.Y = append(series.X, x), append(series.Y, series.Y[len(series.Y)-1])
		}
		series.X, series.Y = append(series.X, x), append(series.Y, y)
	}
	return block.Chart{Time: true, YLabel: f.Units, Series: []block.Series{series}}, numbers > 1
}

// FiringsTable lists firings.
func FiringsTable(title string, firings []Firing) block.Block {
	var rows [][]string
	for _, f := range firings {
		diagnosis := ""
		if f.Diagnosis != nil {
			diagnosis = f.Diagnosis.State
		}
		rows = append(rows, []string{f.ID, f.Time.Local().Format(timeLayout), f.Watch, f.What(), diagnosis})
	}
	return block.OfTable(title, []string{"firing", "time", "watch", "what", "diagnosis"}, rows)
}

// Lines says how a watch stands.
func (v View) Lines() []string {
	lines := []string{fmt.Sprintf("Watch %s: %s.", v.Name, v.When())}
	if v.Warning != "" {
		lines = append(lines, v.Warning)
	} else {
		now := map[string]string{Met: "Its condition holds now.", Lost: "A connection is lost.", Invalid: "A channel is INVALID."}[v.State]
		lines = append(lines, strings.TrimSpace("It is carried by "+v.Carrier+". "+now))
	}
	if !v.Next.IsZero() {
		lines = append(lines, "It is next due at "+v.Next.Local().Format(time.DateTime)+".")
	}
	if v.NoDiagnosis != "" {
		lines = append(lines, "Its firings are not diagnosed, because "+v.NoDiagnosis+".")
	} else if s := v.Standing; s != nil {
		lines = append(lines, fmt.Sprintf("%s has approved its diagnoses until %s: %d of %d firings and %d of %d tokens are used.",
			s.ApprovedBy, s.Terms.Expires.Local().Format(time.DateTime), s.Uses, s.Terms.Uses, s.Spent.Tokens, s.Terms.Tokens))
	}
	return lines
}

// Blocks shows a watch: first how it stands, then its firings, and then all of the last.
func (v View) Blocks() []block.Block {
	blocks := []block.Block{block.OfLines("", v.Lines()...)}
	if len(v.Firings) == 0 {
		return blocks
	}
	return append(append(blocks, FiringsTable("Firings", v.Firings)), v.Firings[len(v.Firings)-1].Blocks()...)
}

// WatchesTable lists watches.
func WatchesTable(views []View) block.Block {
	var rows [][]string
	for _, v := range views {
		fired, diagnoses := "", ""
		if len(v.Firings) > 0 {
			fired = v.Firings[0].Time.Local().Format(time.DateTime)
		}
		if v.NoDiagnosis != "" {
			diagnoses = "none: " + v.NoDiagnosis
		} else if v.Standing != nil {
			diagnoses = fmt.Sprintf("%d left", v.Standing.Terms.Uses-v.Standing.Uses)
		}
		rows = append(rows, []string{v.Name, v.When(), strings.ReplaceAll(v.State, "_", " "), fired, v.Operator, diagnoses})
	}
	return block.OfTable("", []string{"watch", "when", "state", "last fired", "added by", "diagnoses"}, rows)
}

// Lines says how the watches stand, and nothing if there are none.
func (s Summary) Lines() []string {
	if s.Count == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("Watches: %d, of which %d are not quiet. They are carried by %s.", s.Count, s.Open, s.Carrier)}
	if s.Warning != "" {
		lines = []string{fmt.Sprintf("Watches: %d. %s", s.Count, s.Warning)}
	}
	if s.Unreviewed > 0 {
		lines = append(lines, fmt.Sprintf("Findings that wait for a review: %d. `tandem watches firings --unreviewed` lists them.", s.Unreviewed))
	}
	return lines
}
