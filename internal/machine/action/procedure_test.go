package action

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// stepper stands in for code that takes A through some values, and reads X at each.
type stepper struct {
	Workspace
	calls chan Call
	read  []float64
}

func newStepper(values ...float64) *stepper {
	p := &stepper{calls: make(chan Call, 2*len(values)+1)}
	p.calls <- Call{Read: []string{"X"}, Samples: 1}
	for _, x := range values {
		p.calls <- Call{Set: []Cell{{"A", channel.Number(x)}}}
		p.calls <- Call{Read: []string{"X"}, Samples: 1}
	}
	close(p.calls)
	return p
}

func (p *stepper) Launch(context.Context, *Procedure, *run.Active) (Program, error) { return p, nil }
func (p *stepper) Calls() <-chan Call                                               { return p.calls }
func (p *stepper) End() (Ending, error)                                             { return Ending{Returned: []byte("null")}, nil }

func (p *stepper) Answer(result any, _ error) {
	if readings, read := result.([]channel.Reading); read {
		p.read = append(p.read, readings[0].Value.Number)
	}
}

func TestAProcedureGetsReadingsThatHaveFollowedOrIsNotDoneEvenIfOneComesFarLater(t *testing.T) {
	values, declared := []float64{-1, -0.5, 0, 0.5, 1}, 0
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(9, seed))
			usual, slowAt := 0.5+2.5*r.Float64(), 2+r.IntN(4)
			b := newBench(map[string]sensor{"X": {of: linear(map[string]float64{"A": 2}), period: seconds(oneOf(r, 0, 0.5, 1)), seed: r.Uint64(),
				lag: seconds(usual), slowAt: slowAt, slower: seconds(usual * (1 + 3*r.Float64()))}}, "A")
			s := b.stage(t, &Procedure{Declared: &Declared{Channels: []Allowance{{Channel: "A", Min: new(-1.0), Max: new(1.0)}}, MaxWrites: 9, MaxTime: 600}})
			code := newStepper(values...)
			s.Workspace = code
			err := s.Run(t.Context(), &Procedure{Declared: &Declared{Channels: []Allowance{{Channel: "A"}}}})
			if errors.Is(err, Untrusted) {
				declared++
				return
			}
			for i, x := range values {
				if err != nil || code.read[i+1] != 1+2*x {
					t.Fatalf("seed %d: it was given %v, and ended with %v", seed, code.read, err)
				}
			}
		})
	}
	if declared > 5 {
		t.Errorf("%d of 100 were declared untrustworthy", declared)
	}
}
