package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/writer"
)

// A Program is a procedure's code while it runs. It must be ended.
type Program interface {
	// Calls gives one call at a time, and is closed once the code has ended.
	Calls() <-chan Call
	// Answer lets the code go on from its last call. An error is raised in it, and it may catch that.
	Answer(result any, err error)
	// End kills the code if it is still running, and says how it ended.
	End() (Ending, error)
}

// A Call is one thing that code asks for: to read, to set, or to record a row.
type Call struct {
	Read    []string `json:"read,omitempty"`
	Samples int      `json:"samples,omitempty"`
	Set     []Cell   `json:"set,omitempty"`
	Record  []Cell   `json:"record,omitempty"`
	From    string   `json:"from,omitempty"` // the file and line that asked
}

// A Cell is a named value.
type Cell struct {
	Name  string        `json:"name"`
	Value channel.Value `json:"value"`
}

// An Ending is what a procedure returned, and what it printed.
type Ending struct {
	Returned json.RawMessage
	Output   string
}

// serving is a procedure under way. Nothing that goes wrong with a move is ever
// answered: the code is killed where it waits, so it cannot catch the error and go on.
type serving struct {
	*Procedure
	stage   *Stage
	space   *Space
	program Program

	declared map[*envelope.Target]bool // the channels that its envelope names, and not those behind its combined knobs

	knobs   []float64 // of the space
	moved   string    // what the last move named
	set     map[string]channel.Value
	records records

	targets  []string
	visits   visits
	lastRead []string // of the channels that follow its moves
}

// Run implements Action.
func (a *Procedure) Run(ctx context.Context, s *Stage) error {
	p := &serving{stage: s} // a continuation may have only the return left
	return s.each(func(step Step) error {
		if step.Space == nil {
			return p.comeBack(ctx, settingsOf(step))
		}
		program, err := s.Workspace.Launch(ctx, a, s.Active)
		if err != nil {
			return err
		}
		p = &serving{Procedure: a, stage: s, space: step.Space, program: program, knobs: slices.Clone(step.Space.start),
			set: map[string]channel.Value{}, records: records{stage: s}, declared: map[*envelope.Target]bool{},
			targets: step.Freedom.Targets()}
		for _, name := range a.Channels().Written {
			if t := s.Targets[name]; t != nil {
				p.declared[t] = true
			}
		}
		resume := s.Host.Idle() // the code may sleep for as long as its envelope allows
		failure := p.serve(ctx)
		resume()
		ending, crash := program.End()
		p.records.close()
		s.Result.Output += ending.Output
		if failure != nil {
			return failure
		}
		if crash != nil {
			return crash
		}
		p.conclude(ending.Returned)
		return nil
	})
}

// serve answers calls until the code ends. While the code computes, the guards, the clock and a person's requests are heeded as in any wait.
func (p *serving) serve(ctx context.Context) error {
	s := p.stage
	heed := func() error { return s.persist(ctx, false, func() error { return s.ready(ctx) }) }
	tick := time.NewTicker(lookEvery(0))
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
			if err := heed(); err != nil {
				return p.blame("", err)
			}
		case call, running := <-p.program.Calls():
			if !running {
				return context.Cause(ctx)
			}
			if err := p.answer(ctx, call); err != nil {
				return p.blame(call.From, err)
			}
		}
	}
}

// blame says where the code stood when the envelope refused it.
func (p *serving) blame(line string, err error) error {
	if !errors.Is(err, writer.OutsideEnvelope) && !errors.Is(err, Malformed) {
		return err
	}
	if line == "" {
		return fmt.Errorf("%s was ended: %w", p.File(), err)
	}
	return fmt.Errorf("%s: %w", block.Clip(line, 100), err)
}

func (p *serving) answer(ctx context.Context, call Call) error {
	switch {
	case len(call.Set) > 0:
		if err := p.move(ctx, call.Set); err != nil {
			return err
		}
	case len(call.Record) > 0:
		if err := p.records.add(call.Record); err != nil {
			return err
		}
	case len(call.Read) > 0:
		return p.read(ctx, call)
	}
	p.program.Answer(nil, nil)
	return nil
}

// move hands the writer the values that the code asked for, whatever they are.
func (p *serving) move(ctx context.Context, cells []Cell) error {
	s := p.stage
	var settings []writer.Setting
	var names, combined []string
	for _, cell := range cells {
		names = append(names, cell.Name)
		knob := slices.Index(p.space.Names, cell.Name)
		if _, isCombined := KnobName(cell.Name); isCombined && knob >= 0 {
			if err := p.turn(knob, cell.Value); err != nil {
				return err
			}
			combined = append(combined, cell.Name)
			continue
		}
		// The writer knows only channels, and would let one member of a combined knob leave the others.
		t := s.Targets[cell.Name]
		if !p.declared[t] {
			return writer.OutsideEnvelope.New("the approval does not cover %s by itself", block.Clip(cell.Name, 200))
		}
		settings = append(settings, writer.Setting{Target: t.ID, Value: p.space.snapped(t, cell.Value)})
	}
	behind := map[string]bool{}
	for _, name := range Behind(combined, s.Knobs) {
		behind[s.Targets[name].ID] = true
	}
	if len(behind) > 0 {
		settings = append(settings, slices.DeleteFunc(p.space.Settings(p.knobs), func(s writer.Setting) bool { return !behind[s.Target] })...)
	}
	if err := s.persist(ctx, false, func() error { return s.move(ctx, settings, nil) }); err != nil {
		return err
	}
	p.moved = strings.Join(names, " ")
	for _, setting := range settings {
		p.set[setting.Target] = setting.Value
	}
	return nil
}

// turn sets a combined knob, whose own bounds the writer does not know.
func (p *serving) turn(knob int, to channel.Value) error {
	bounds := channel.Range{Min: p.space.Low[knob], Max: p.space.High[knob]}
	if to = snap(to, bounds); !to.IsNumber() || !bounds.Holds(to.Number) && to.Number != p.space.start[knob] {
		return writer.OutsideEnvelope.New("%s = %s is outside the approved range of %s", p.space.Names[knob], to, bounds)
	}
	p.knobs[knob] = to.Number
	return nil
}

// conclude makes what the code returned the run's result, and its numbers the run's scalars.
func (p *serving) conclude(returned json.RawMessage) {
	s := p.stage
	if s.rehearsing() {
		s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("On the twin, %s returned %s", p.File(), block.Clip(string(returned), 300)))
		return
	}
	if p.Declared.Keep {
		var settings []writer.Setting
		for _, id := range slices.Sorted(maps.Keys(p.set)) {
			settings = append(settings, writer.Setting{Target: id, Value: p.set[id]})
		}
		s.list(settings)
	}
	if string(returned) == "null" {
		return
	}
	p.saveReturned(returned)
	s.Result.Returned = returned
	var named map[string]any
	_ = json.Unmarshal(returned, &named) // what is not a dict has no scalars
	for name, value := range named {
		if number, isNumber := value.(float64); isNumber {
			s.Scalars[name] = number
		}
	}
}

// saveReturned keeps what the code returned in a file, since the result has room for only the last procedure's.
func (p *serving) saveReturned(returned json.RawMessage) {
	s, name := p.stage, fmt.Sprintf("procedure-%d-returned.json", p.stage.Number)
	s.Legend.Add(name, measure.File{About: fmt.Sprintf("What %s returned.", p.File())})
	_, err := s.Files.Save(name, func(to io.Writer) error {
		_, err := to.Write(returned)
		return err
	})
	s.noteUnsaved(err)
	if s.Result.Returned != nil {
		s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Before action %d, a procedure returned %s", s.Number,
			block.Clip(string(s.Result.Returned), 300)))
	}
}

// snapped is snap for one of the space's channels. Any other keeps its value.
func (s *Space) snapped(t *envelope.Target, v channel.Value) channel.Value {
	for _, c := range s.channels {
		if c.target == t {
			return snap(v, c.bounds)
		}
	}
	return v
}

// snap takes a number that misses a bound only by the error of binary arithmetic, as 0.1 + 0.2 misses 0.3, to mean that bound.
func snap(v channel.Value, bounds channel.Range) channel.Value {
	slack := 1e-14 * max(math.Abs(bounds.Min), math.Abs(bounds.Max))
	if v.IsNumber() && v.Number >= bounds.Min-slack && v.Number <= bounds.Max+slack {
		return channel.Number(min(max(v.Number, bounds.Min), bounds.Max))
	}
	return v
}
