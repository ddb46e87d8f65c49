package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// An ActionView is one action as an approver sees it.
type ActionView struct {
	Number  int              `json:"number" doc:"Counted from 1. Number 0 leads back to where an interrupted plan was."`
	Type    string           `json:"type"`
	Chosen  bool             `json:"chosen"`
	Text    string           `json:"text"`
	Writes  []WriteView      `json:"writes,omitempty"`
	Seconds envelope.Seconds `json:"seconds"`
	Notes   []string         `json:"notes,omitempty"`
}

// A WriteView is what one action does to one channel.
type WriteView struct {
	Channel  string          `json:"channel"`
	Now      channel.Value   `json:"now" doc:"Its value when the action starts."`
	New      channel.Value   `json:"new" doc:"Its value when the action ends; null if the run will choose it."`
	Change   string          `json:"change,omitempty" doc:"From now to new, with its sign and units."`
	Range    *channel.Range  `json:"range,omitempty" doc:"Every number written lies in it."`
	Free     bool            `json:"free,omitempty" doc:"The run chooses its own values within the range."`
	Choices  []channel.Value `json:"choices,omitempty" doc:"Or among these."`
	Puts     int             `json:"puts"`
	Units    string          `json:"units"`
	Limits   string          `json:"limits"`
	Readback string          `json:"readback,omitempty"`
	Undoable bool            `json:"undoable"`
}

// Caveats lists what an approver should know about a write to a target. undo says that the write is an undo's.
func Caveats(t *envelope.Target, w WriteView, undo bool) (notes []string) {
	say := func(format string, args ...any) { notes = append(notes, t.Channel+" "+fmt.Sprintf(format, args...)) }
	outside := func(v channel.Value) bool {
		fitted, err := t.Info.Fit(t.Channel, v)
		return err == nil && t.Rule.CheckFor(t.Channel, t.Info, fitted) != nil
	}
	if t.NoUndo != "" {
		say("cannot be undone: %s", t.NoUndo)
	} else {
		if outside(t.Old) {
			say("would go back to %s, which is outside today's limits", t.Quantity(t.Old))
		}
		if !t.Old.Equal(t.Now) {
			say("was at %s when the plan first started, and the way back leads there", t.Quantity(t.Old))
		}
		if t.Rule.Approach != "" {
			say("is approached from %s, so a way back may overshoot by %s", t.Rule.Approach, t.Quantity(channel.Number(t.Rule.Overshoot)))
		}
	}
	if undo && outside(w.New) {
		say("goes back to %s, which is outside today's limits", t.Quantity(w.New))
	}
	if shows, _ := t.Shown(w.New); t.ShowsOnly && !shows.IsZero() && !shows.Equal(w.New) {
		say("is confirmed when %s reads %s", t.Rule.Readback, shows)
	}
	if t.Rule.Halt != nil {
		say("is halted by a stop, a cancel or a guard, which writes %s", t.Rule.Halt)
	} else if t.Info.Motor != nil {
		say("would travel on after a stop, since its STOP field cannot be written")
	}
	if away := math.Abs(t.Readback.Number - t.Now.Number); t.Info.Motor != nil && t.Readback.IsNumber() && away > t.Rule.Tolerance {
		say("is at %s and not at its target, so it may be moving", t.Quantity(t.Readback))
	}
	if t.State == "ALARM" || t.State == "FAULT" || t.State == "MOVING" {
		say("belongs to a device whose state is %s", t.State)
	}
	if t.Info.Caveat != "" {
		say("needs care: %s", t.Info.Caveat)
	}
	if t.Rule.Units != "" && t.Rule.Units != t.Units {
		say("is in %s, but its limits are written in %s", t.Units, t.Rule.Units)
	}
	return notes
}

// DescribeGuard says what a guard does, and whether it holds now.
func DescribeGuard(g envelope.Guard, now channel.Reading) string {
	text := fmt.Sprintf("Guard: pause unless %s", g.Condition)
	if g.Park {
		text += ", parked at the starting values"
	}
	text += fmt.Sprintf("; resume %s after it recovers; cancel after %s", g.Hold, g.LongestPause())
	if !g.Holds(now) {
		text += ". It does not hold now: " + now.Finding()
	}
	return text + "."
}

// Approval lays actions out for the person who decides, between a heading and closing notes.
func Approval(heading []string, actions []ActionView, closing []string) []block.Block {
	var rows [][]string
	var notes []string
	for _, v := range actions {
		tick := "[ ]"
		if v.Chosen {
			tick = "[x]"
		}
		heading = append(heading, fmt.Sprintf("%s %d. %s", tick, v.Number, block.Line(v.Text)))
		for _, w := range v.Writes {
			undo := "NO"
			if w.Undoable {
				undo = "yes"
			}
			rows = append(rows, []string{strconv.Itoa(v.Number), w.Channel, w.show(w.Now), w.destination(v.Type), w.Change, w.Limits, undo})
		}
		for _, note := range v.Notes {
			notes = append(notes, fmt.Sprintf("! %d: %s", v.Number, block.Line(note)))
		}
	}
	blocks := []block.Block{block.OfLines("", heading...)}
	if len(rows) > 0 {
		blocks = append(blocks, block.OfTable("", []string{"#", "channel", "now", "new", "change", "limits", "undo"}, rows))
	}
	return append(blocks, block.OfLines("", append(notes, closing...)...))
}

func (w WriteView) show(v channel.Value) string {
	if v.Kind != channel.KindNumber {
		return cmp.Or(v.String(), "-")
	}
	change := Difference(w.Now, w.New)
	if change == 0 && w.Range != nil {
		change = w.Range.Max - w.Range.Min
	}
	return strings.TrimSpace(Beside(v, change) + " " + w.Units)
}

// destination is the "new" column: where the channel ends, and what it passes if that is more.
func (w WriteView) destination(actionType string) string {
	if len(w.Choices) > 0 {
		var choices []string
		for _, choice := range w.Choices {
			choices = append(choices, choice.Whole())
		}
		return "any of " + strings.Join(choices, ", ")
	}
	if w.Range != nil {
		width := w.Range.Max - w.Range.Min
		span := Beside(channel.Number(w.Range.Min), width) + " to " + Beside(channel.Number(w.Range.Max), width)
		if w.Free || actionType == "optimize" {
			return "within " + span
		}
		passes := w.Range.Min < min(w.Now.Number, w.New.Number) || w.Range.Max > max(w.Now.Number, w.New.Number)
		if passes || actionType != "write" {
			return span + ", ends at " + cmp.Or(Beside(w.New, width), "-")
		}
	}
	end := w.show(w.New)
	if w.New.Kind == channel.KindNumbers || w.New.Kind == channel.KindTexts {
		end = w.New.Whole() // an approver sees every item
	}
	if w.Puts > 1 && actionType == "write" {
		end += fmt.Sprintf(" in %d steps", w.Puts)
	}
	return end
}
