package action

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// What a procedure gets if its envelope does not say.
const (
	defaultWrites = 1000
	defaultTime   = 10 * 60
)

// Procedure runs Python in the sandbox, which reads and moves through the writer.
type Procedure struct {
	Name       string            `json:"name,omitempty"`
	Code       string            `json:"code,omitempty"`
	Parameters map[string]any    `json:"parameters,omitempty"`
	Files      map[string]string `json:"files,omitempty" filled:"by Tandem" doc:"What the code imports, by path."`
	Declared   *Declared         `json:"declared,omitempty" filled:"by Tandem" doc:"What its envelope function returned."`
}

// Declared is the envelope that a procedure asks for.
type Declared struct {
	Channels  []Allowance      `json:"channels,omitempty"`
	MaxWrites int              `json:"max_writes,omitempty"`
	MaxTime   envelope.Seconds `json:"max_time,omitempty"`
	Keep      bool             `json:"keep,omitempty"`
	Guards    []envelope.Guard `json:"guards,omitempty"`
}

// An Allowance lets a procedure set a channel, a pattern or a combined knob: within bounds, or to one of some values.
type Allowance struct {
	Channel  string          `json:"channel"`
	Min      *float64        `json:"min,omitempty"`
	Max      *float64        `json:"max,omitempty"`
	Relative bool            `json:"relative,omitempty"`
	Values   []channel.Value `json:"values,omitempty"`
}

// DecodeDeclared checks what a procedure's envelope function returned.
func DecodeDeclared(tree any) (*Declared, error) {
	if _, isObject := tree.(map[string]any); !isObject {
		return nil, errors.New(`it must return a dict with "channels"`)
	}
	object, err := Object(tree)
	if err != nil {
		return nil, err
	}
	d := &Declared{MaxWrites: defaultWrites, MaxTime: defaultTime}
	splitLists(object, "channels")
	if err := Fill(d, object); err != nil {
		return nil, err
	}
	for _, c := range d.Channels {
		bounded := c.Min != nil && c.Max != nil && *c.Min < *c.Max && len(c.Values) == 0
		listed := c.Min == nil && c.Max == nil && !c.Relative && len(c.Values) > 0
		if c.Channel == "" || !bounded && !listed {
			return nil, errors.New(`each of "channels" needs a "channel", and either a "min" below its "max" or a list of "values"`)
		}
	}
	if d.MaxWrites < 0 || d.MaxWrites > envelope.MostPuts {
		return nil, fmt.Errorf(`"max_writes" must be from 0 to %d`, envelope.MostPuts)
	}
	if d.MaxTime == 0 {
		return nil, errors.New(`"max_time" must be above 0`)
	}
	return d, CheckTime("max_time", d.MaxTime)
}

// Validate implements Action.
func (a *Procedure) Validate() error {
	if a.Name == "" && strings.TrimSpace(a.Code) == "" {
		return errors.New(`a procedure needs the "name" of a saved one, or "code"`)
	}
	return nil
}

// Prepare implements Preparer.
func (a *Procedure) Prepare(ctx context.Context, w Workspace, expand Expander) error {
	if err := w.Declare(ctx, a); err != nil {
		return err
	}
	var expanded []Allowance
	for _, allowance := range a.Declared.Channels {
		names, err := expand([]string{allowance.Channel})
		if err != nil {
			return err
		}
		for _, allowance.Channel = range names {
			expanded = append(expanded, allowance)
		}
	}
	a.Declared.Channels = expanded
	return nil
}

// Expand implements Action. Its patterns are known only once it is prepared.
func (a *Procedure) Expand(Expander) error { return nil }

// Channels implements Action.
func (a *Procedure) Channels() (uses Channels) {
	if a.Declared != nil {
		for _, allowance := range a.Declared.Channels {
			uses.Written = append(uses.Written, allowance.Channel)
		}
	}
	return uses
}

// File is the name under which its code runs.
func (a *Procedure) File() string { return cmp.Or(a.Name, "procedure") + ".py" }

// Describe implements Action.
func (a *Procedure) Describe() string {
	text := "run " + a.File()
	if len(a.Parameters) > 0 {
		text += " with " + block.Clip(strings.Join(a.parameters(), ", "), 200)
	}
	return text
}

func (a *Procedure) parameters() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Parameters)) {
		value, _ := json.Marshal(a.Parameters[name]) // it came from JSON
		pairs = append(pairs, name+"="+string(value))
	}
	return pairs
}

// Listing shows an approver all the code that will run, and every parameter.
func (a *Procedure) Listing() []block.Block {
	lines := func(text string) []string { return strings.Split(strings.TrimRight(text, "\n"), "\n") }
	blocks := []block.Block{block.OfLines(a.File(), lines(a.Code)...)}
	for _, path := range slices.Sorted(maps.Keys(a.Files)) {
		blocks = append(blocks, block.OfLines(path+", which it imports", lines(a.Files[path])...))
	}
	if len(a.Parameters) > 0 {
		blocks = append(blocks, block.OfLines("Parameters", a.parameters()...))
	}
	return blocks
}

// Envelope implements Action.
func (a *Procedure) Envelope(l *Layout) error {
	d := a.Declared
	home, err := l.homeward(a.Channels().Written...)
	if err != nil {
		return err
	}
	space, err := a.span(l)
	if err != nil {
		return err
	}
	freedom := space.freedom(0)
	freedom.MostWrites, freedom.MostTime = d.MaxWrites, d.MaxTime
	if freedom.Choices, err = a.choices(l, freedom); err != nil {
		return err
	}
	note := fmt.Sprintf("the code gets at most %s and %s", report.Count(d.MaxWrites, "write"), d.MaxTime)
	switch {
	case len(d.Channels) == 0:
		note = fmt.Sprintf("the code can only read, for at most %s", d.MaxTime)
	case d.Keep:
		note += ", and what it sets STAYS set"
	default:
		note += ", and then its channels go back"
	}
	l.add(Step{Step: envelope.Step{Freedom: freedom}, Space: space, Stays: d.Keep, Start: home.moves, Notes: []string{note}})
	if !d.Keep && len(home.moves) > 0 {
		home.apply()
		l.add(Step{Step: envelope.Step{Moves: home.moves}})
	}
	return nil
}

// span lays out the channels that have bounds, each of which is relative or not by itself.
func (a *Procedure) span(l *Layout) (*Space, error) {
	var knobs []Knob
	for _, c := range a.Declared.Channels {
		if len(c.Values) > 0 {
			continue
		}
		low, err := l.absolute(c.Channel, channel.Number(*c.Min), c.Relative)
		if err != nil {
			return nil, err
		}
		high, _ := l.absolute(c.Channel, channel.Number(*c.Max), c.Relative) // it fails only as the first did
		knobs = append(knobs, Knob{c.Channel, &low.Number, &high.Number})
	}
	return l.span(knobs, false)
}

// choices lays out the channels that have a list of values.
func (a *Procedure) choices(l *Layout, freedom *envelope.Freedom) (choices map[string][]channel.Value, err error) {
	for _, c := range a.Declared.Channels {
		if len(c.Values) == 0 {
			continue
		}
		t := l.Targets[c.Channel]
		if t == nil {
			return nil, Malformed.New(`%s is a combined knob, and needs a "min" and a "max"`, c.Channel)
		}
		if _, bounded := freedom.Bounds[t.ID]; bounded || choices[t.ID] != nil {
			return nil, namedTwice(t.Channel)
		}
		if choices == nil {
			choices = map[string][]channel.Value{}
		}
		choices[t.ID], l.at[t] = c.Values, channel.Value{}
		delete(l.bases, t)
	}
	return choices, nil
}
