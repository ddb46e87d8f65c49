package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/userfile"
)

// KnobsFile holds a workspace's combined knobs.
const KnobsFile = "knobs.toml"

// Faults of combined knobs.
var (
	BadKnobs = fault.Define("knobs.invalid", fault.Invalid, `Write each knob like this: [bump] and below it moves = { "CHANNEL" = 0.5 }`)
	NoKnob   = fault.Define("knobs.not_found", fault.NotFound, "`tandem knobs list` shows those in knobs.toml.")
)

// ReadKnobs reads a file of combined knobs. With no such file, there are none.
func ReadKnobs(path string) (map[string]action.Combined, error) {
	text, err := userfile.Read(path, MaxFileMB)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]action.Combined{}, nil
	}
	if err != nil {
		return nil, err
	}
	var tables map[string]any
	if err := toml.Unmarshal([]byte(text), &tables); err != nil {
		if syntax, placed := errors.AsType[*toml.DecodeError](err); placed {
			number, _ := syntax.Position()
			line := strings.Split(text, "\n")[number-1]
			if slip := userfile.LineSlip(line); slip != "" {
				return nil, BadKnobs.New("%s line %d %s", KnobsFile, number, slip)
			}
			return nil, BadKnobs.New("%s line %d: %w%s", KnobsFile, number, err, userfile.TOMLAdvice(line))
		}
		return nil, BadKnobs.New("%s: %w", KnobsFile, err)
	}
	knobs := map[string]action.Combined{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		var knob action.Combined
		keys, isTable := tables[name].(map[string]any)
		if !isTable {
			return nil, BadKnobs.New("%s: %q stands above the first knob's heading", KnobsFile, name)
		}
		if err := action.Fill(&knob, keys); err != nil {
			return nil, BadKnobs.New("%s, [%s]: %w", KnobsFile, name, err)
		}
		if len(knob.Moves) == 0 {
			return nil, BadKnobs.New(`%s, [%s]: it has no "moves"`, KnobsFile, name)
		}
		knobs[name] = knob
	}
	return knobs, nil
}

// A NamedKnob is one of the workspace's combined knobs, with its patterns expanded.
type NamedKnob struct {
	Name string `json:"name"`
	action.Combined
	Error *fault.Error `json:"error,omitempty" doc:"Why it cannot be used."`
}

// ListKnobs gives the workspace's combined knobs by name. One that cannot be used says why.
func (m *Machine) ListKnobs(ctx context.Context) ([]NamedKnob, error) {
	knobs, err := m.Knobs()
	if err != nil {
		return nil, err
	}
	all := []NamedKnob{}
	for _, name := range slices.Sorted(maps.Keys(knobs)) {
		expanded, err := m.ExpandKnob(ctx, knobs[name])
		all = append(all, NamedKnob{name, expanded, fault.From(err)})
	}
	return all, nil
}

// Knob gives one of them, with or without the scheme in its name.
func (m *Machine) Knob(ctx context.Context, name string) (NamedKnob, error) {
	if bare, hasScheme := action.KnobName(name); hasScheme {
		name = bare
	}
	knobs, err := m.Knobs()
	if err != nil {
		return NamedKnob{}, err
	}
	knob, found := knobs[name]
	if !found {
		return NamedKnob{}, NoKnob.New("there is no combined knob %.100q%s", name, fault.DidYouMean(name, slices.Sorted(maps.Keys(knobs))))
	}
	if knob, err = m.ExpandKnob(ctx, knob); err != nil {
		return NamedKnob{}, fmt.Errorf("%s%s: %w", action.KnobScheme, name, err)
	}
	return NamedKnob{Name: name, Combined: knob}, nil
}
