package action

import (
	"context"
	"errors"
	"slices"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
)

// wrong asks for the envelope of an honest action, and then does something else.
type wrong struct {
	Action
	instead func(context.Context, *Stage) error
}

func (w wrong) Run(ctx context.Context, s *Stage) error { return w.instead(ctx, s) }

func set(name string, x float64) writer.Setting {
	return writer.Setting{Target: name, Value: channel.Number(x)}
}

// sequence enters a step for each number, and makes a move for each list of settings, until one is refused.
func sequence(items ...any) func(context.Context, *Stage) error {
	return func(ctx context.Context, s *Stage) (err error) {
		ready := func() error { return nil }
		for i := 0; i < len(items) && err == nil; i++ {
			switch item := items[i].(type) {
			case int:
				err = s.Writer.Enter(item)
			case writer.Setting:
				err = s.Writer.Move(ctx, []writer.Setting{item}, ready)
			case []writer.Setting:
				err = s.Writer.Move(ctx, item, ready)
			case string:
				err = s.Writer.Trigger(ctx, ready)
			case func(*Stage):
				item(s)
			}
		}
		return err
	}
}

func TestAWrongActionGetsNothingThrough(t *testing.T) {
	const (
		one    = "{type: write, channel: A, value: 1}"
		pair   = "{type: write, writes: [{channel: A, value: 1}, {channel: B, value: -1}]}"
		scan   = "{type: scan, channel: A, values: [1, 2], read: X}"
		camera = "{type: scan, channel: A, values: [1], read: X, trigger: {channel: B, value: 1}}"
		search = "{type: optimize, knobs: [{channel: A, min: -1, max: 1}], objective: {goal: minimize, read: X}, max_evaluations: 2}"
	)
	rewrite := func(s *Stage) {
		s.Steps[0].Moves[0].To = channel.Number(9)
		s.Targets["A"].Rule.Max = new(99.0)
	}
	widen := func(s *Stage) { s.Steps[0].Freedom.Bounds["A"] = channel.Range{Min: -9, Max: 9} }
	for name, c := range map[string]struct {
		honest  string
		instead []any
		puts    []string // that were approved
	}{
		"another value":             {one, []any{0, set("A", 1.0001)}, nil},
		"another channel":           {one, []any{0, set("B", 1)}, nil},
		"an unknown channel":        {one, []any{0, set("C", 1)}, nil},
		"a further channel":         {one, []any{0, []writer.Setting{set("A", 1), set("B", 1)}}, nil},
		"no step":                   {one, []any{set("A", 1)}, nil},
		"a step past the end":       {one, []any{0, set("A", 1), 1}, []string{"A=1"}},
		"a rewritten envelope":      {one, []any{rewrite, 0, set("A", 9)}, nil},
		"half of a group":           {pair, []any{0, set("A", 1)}, nil},
		"points out of order":       {scan, []any{0, set("A", 2)}, nil},
		"a skipped point":           {scan, []any{0, 1, set("A", 2)}, nil},
		"a jump ahead":              {scan, []any{1, set("A", 2)}, nil},
		"a value between points":    {scan, []any{0, set("A", 1), 1, set("A", 1.5)}, []string{"A=1"}},
		"a trigger that was not in": {scan, []any{0, set("A", 1), "trigger"}, []string{"A=1"}},
		"a trigger too many":        {camera, []any{0, set("A", 1), "trigger", "trigger"}, []string{"A=1", "B=1"}},
		"a third pass": {scan, []any{0, set("A", 1), 1, set("A", 2), 2, set("A", 0), 0, set("A", 1), 1, set("A", 2), 2, set("A", 0), 0},
			[]string{"A=1", "A=2", "A=0", "A=1", "A=2", "A=0"}},
		"outside the bounds": {search, []any{0, set("A", 1.1)}, nil},
		"widened bounds":     {search, []any{widen, 0, set("A", 5)}, nil},
		"text for a number":  {search, []any{0, writer.Setting{Target: "A", Value: channel.Text("0.5")}}, nil},
		"no knob":            {search, []any{0, set("B", 0.5)}, nil},
		"a knob twice":       {search, []any{0, []writer.Setting{set("A", 1), set("A", -1)}}, nil},
		"too many writes":    {search, []any{0, set("A", 1), set("A", -1), set("A", 1), set("A", -1)}, []string{"A=1", "A=-1", "A=1"}},
	} {
		b := newBench(map[string]sensor{"X": {of: linear(nil)}}, "A", "B")
		a := wrong{parse(t, c.honest), sequence(c.instead...)}
		if err := b.stage(t, a).Run(t.Context(), a); !errors.Is(err, writer.OutsideEnvelope) || !slices.Equal(b.puts, c.puts) {
			t.Errorf("%s wrote %v, and ended with %v", name, b.puts, err)
		}
	}
}

func TestAMoveThatIsAskedForAgainWritesNothingMore(t *testing.T) {
	b := newBench(nil, "A")
	a := wrong{parse(t, "{type: write, channel: A, value: 1}"), sequence(0, set("A", 1), set("A", 1), set("A", 1))}
	if err := a.Run(t.Context(), b.stage(t, a)); err != nil || !slices.Equal(b.puts, []string{"A=1"}) {
		t.Errorf("it wrote %v, and ended with %v", b.puts, err)
	}
}
