package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

// An ActionView is one action as an approver sees it.
type ActionView struct {
	Number  int         `json:"number" doc:"Counted from 1. Number 0 leads back to where an interrupted plan was."`
	Type    string      `json:"type"`
	Chosen  bool        `json:"chosen"`
	Text    string      `json:"text"`
	Writes  []WriteView `json:"writes,omitempty"`
	Seconds Seconds     `json:"seconds"`
	Notes   []string    `json:"notes,omitempty"`

	remaining bool            // some step of it is still to do
	places    map[*Target]int // in Writes
}

// A WriteView is what one action does to one channel.
type WriteView struct {
	Channel  string         `json:"channel"`
	Now      channel.Value  `json:"now" doc:"Its value when the action starts."`
	New      channel.Value  `json:"new" doc:"Its value when the action ends; null if an optimisation will choose it."`
	Range    *channel.Range `json:"range,omitempty" doc:"Every number written lies in it."`
	Puts     int            `json:"puts"`
	Units    string         `json:"units"`
	Limits   string         `json:"limits"`
	Readback string         `json:"readback,omitempty"`
	Undoable bool           `json:"undoable"`

	target *Target
}

func (v *ActionView) write(t *Target, now channel.Value) *WriteView {
	if _, listed := v.places[t]; !listed {
		if v.places == nil {
			v.places = map[*Target]int{}
		}
		v.places[t] = len(v.Writes)
		v.Writes = append(v.Writes, WriteView{Channel: t.Channel, Now: now, New: now, Units: t.Units, Limits: t.Rule.Summary(),
			Readback: t.Rule.Readback, Undoable: t.NoUndo == "", target: t})
	}
	return &v.Writes[v.places[t]]
}

// note adds a move to the view, and returns the time that its rate limit takes.
func (v *ActionView) note(m move, from channel.Value, path []channel.Value) (takes Seconds) {
	w := v.write(m.target, from)
	for _, put := range path {
		takes += m.target.pace(from, put)
		from, w.New = put, put
		w.Puts++
		w.Range, m.target.planned = widened(w.Range, put), widened(m.target.planned, put)
	}
	return takes
}

// widened is a range that also holds v, if that is a finite number.
func widened(r *channel.Range, v channel.Value) *channel.Range {
	if v.Kind != channel.KindNumber || !channel.Finite(v.Number) {
		return r
	}
	span := or(r, channel.Range{Min: v.Number, Max: v.Number})
	return &channel.Range{Min: min(span.Min, v.Number), Max: max(span.Max, v.Number)}
}

func (p *Proposal) describe(number int, a Action, chosen bool) *ActionView {
	v := &ActionView{Number: number, Type: a.Type, Chosen: chosen, Text: a.describe()}
	if remark := p.Remarks[number]; remark != "" {
		v.Notes = append(v.Notes, remark)
	}
	if t := p.survey.byName[a.Channel]; !chosen && a.Type == "write" && !a.Relative && t != nil {
		v.write(t, t.Now).New = a.Value
	}
	return v
}

// finish adds what the approver should know about each channel.
func (v *ActionView) finish(p *Proposal) {
	if v.Chosen && !v.remaining {
		v.Notes = append(v.Notes, "already done")
	}
	for i := range v.Writes {
		w := &v.Writes[i]
		t := w.target
		say := func(applies bool, format string, args ...any) {
			if applies {
				v.Notes = append(v.Notes, t.Channel+" "+fmt.Sprintf(format, args...))
			}
		}
		outside := func(v channel.Value) bool {
			fitted, err := t.info.Fit(t.Channel, v)
			return err == nil && t.Rule.Check(t.Channel, fitted) != nil
		}
		if v.Type == "optimize" && p.Plan.Actions[v.Number-1].Keep == "best" {
			w.New = channel.Value{}
		}
		say(t.NoUndo != "", "cannot be undone: %s", t.NoUndo)
		say(t.NoUndo == "" && outside(t.Old), "would go back to %s, which is outside today's limits", t.quantity(t.Old))
		say(p.Undoes != "" && outside(w.New), "goes back to %s, which is outside today's limits", t.quantity(w.New))
		say(t.NoUndo == "" && !t.Old.Equal(t.Now), "was at %s when the plan first started, and the way back leads there", t.quantity(t.Old))
		say(t.NoUndo == "" && t.Rule.Approach != "", "is approached from %s, so a way back may overshoot by %s", t.Rule.Approach, t.quantity(channel.Number(t.Rule.Overshoot)))
		say(t.info.Caveat != "", "needs care: %s", t.info.Caveat)
		say(t.Rule.Units != "" && t.Rule.Units != t.Units, "is in %s, but its limits are written in %s", t.Units, t.Rule.Units)
	}
}

// Summary says in one line, in the runtime's own words, what the chosen actions do.
func (p *Proposal) Summary() string {
	var texts []string
	onlyReads := len(p.chosen()) == 0
	for _, v := range p.Actions {
		if v.Chosen && v.remaining && (len(v.Writes) > 0 || onlyReads) {
			texts = append(texts, v.Text)
		}
	}
	switch summary := block.Some(texts, "; "); {
	case p.Undoes != "":
		return "undo " + p.Undoes + ": " + cmp.Or(summary, "write nothing, and release the locks of what is back")
	case p.Resumes != "":
		return "continue " + p.Resumes + ": " + summary
	default:
		return summary
	}
}

// Blocks lays the proposal out for a person.
func (p *Proposal) Blocks() []block.Block {
	var head []string
	if description := p.Plan.Description; description != "" && p.ByModel {
		head = append(head, "The model's description: "+block.Line(description))
	} else if description != "" {
		head = append(head, block.Line(description))
	}
	var rows [][]string
	var notes []string
	for _, v := range p.Actions {
		tick := map[bool]string{true: "[x]", false: "[ ]"}[v.Chosen]
		head = append(head, fmt.Sprintf("%s %d. %s", tick, v.Number, block.Line(v.Text)))
		for _, w := range v.Writes {
			rows = append(rows, []string{strconv.Itoa(v.Number), w.Channel, cmp.Or(w.Now.String(), "-"), w.change(v.Type), w.Limits,
				map[bool]string{true: "yes", false: "NO"}[w.Undoable]})
			if w.Now.Kind == channel.KindNumber {
				rows[len(rows)-1][2] += strings.TrimRight(" "+w.Units, " ")
			}
		}
		for _, note := range v.Notes {
			notes = append(notes, fmt.Sprintf("! %d: %s", v.Number, block.Line(note)))
		}
	}
	blocks := []block.Block{block.OfLines("", head...)}
	if len(rows) > 0 {
		blocks = append(blocks, block.OfTable("", []string{"#", "channel", "now", "new", "limits", "undo"}, rows))
	}
	where := "It writes nothing"
	if chosen := len(p.chosen()); chosen > 0 {
		where = fmt.Sprintf("It writes %s on %s", count(chosen, "channel"), map[bool]string{true: "the LIVE machine", false: "the simulator"}[p.Live])
	}
	blocks = append(blocks, block.OfLines("", slices.Concat(notes, p.Notes, []string{fmt.Sprintf("%s, and takes at least %s.", where, p.Seconds)})...))
	return append(blocks, p.Prediction.blocks()...)
}

// change is the "new" column: where the channel ends, and what it passes if that is more.
func (w WriteView) change(actionType string) string {
	end := cmp.Or(w.New.String(), "-")
	switch {
	case w.Range != nil && actionType == "optimize":
		return "within " + w.Range.String()
	case w.Range != nil && (actionType != "write" || w.Range.Min < min(w.Now.Number, w.New.Number) || w.Range.Max > max(w.Now.Number, w.New.Number)):
		return w.Range.String() + ", ends at " + end
	case w.New.Kind == channel.KindNumber && w.Units != "":
		end += " " + w.Units
	case w.New.Kind == channel.KindNumbers || w.New.Kind == channel.KindTexts:
		whole, _ := w.New.MarshalJSON() // an approver sees every item
		end = string(whole)
	}
	if w.Puts > 1 {
		end += fmt.Sprintf(" in %d steps", w.Puts)
	}
	return end
}
