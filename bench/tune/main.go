// Command tune is the Go side of compare.py: Tandem's search, and the simplex that the first release used.
// It reads a problem as a line of JSON, and then prints each point that it wants and reads the measurement.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"slices"

	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"tandem/internal/machine/tune"
)

// A problem's knobs run from -1 to 1, and start at 0.
type problem struct {
	Method                string
	Knobs, Evaluations    int
	Combine               tune.Combine
	Maximize, Constrained bool
}

type measurement struct {
	Readings  []float64
	Excess    float64 // the constraint holds below 0
	Penalised float64 // the cost, for a method that knows no constraints
}

var in, out = json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var p problem
	must(in.Decode(&p))
	method := map[string]func(problem) []float64{"tandem": search, "simplex": simplex}[p.Method]
	must(out.Encode(map[string]any{"x": method(p), "kept": true}))
}

func measure(x []float64) (m measurement) {
	must(out.Encode(map[string]any{"x": x, "kept": false}))
	must(in.Decode(&m))
	return m
}

func search(p problem) []float64 {
	posed := tune.Problem{Low: slices.Repeat([]float64{-1}, p.Knobs), High: slices.Repeat([]float64{1}, p.Knobs),
		Start: make([]float64, p.Knobs), Combine: p.Combine, Maximize: p.Maximize, Evaluations: p.Evaluations}
	if p.Constrained {
		posed.Constraints = []tune.Band{{Above: math.Inf(-1), Below: 0}}
	}
	s := tune.NewSearch(posed)
	for x := s.Ask(); x != nil; x = s.Ask() {
		m := measure(x)
		s.Tell(tune.Observation{X: x, Offsets: m.Readings, Constrained: []float64{m.Excess}})
	}
	return s.Kept()
}

// simplex is Nelder and Mead's, mirrored into the box. When it stalls, it starts again from the setting with the lowest mean cost.
func simplex(p problem) []float64 {
	var visited [][]float64
	costs := map[string][]float64{}
	best := func() []float64 {
		chosen, least := make([]float64, p.Knobs), math.Inf(1)
		for _, x := range visited {
			if mean := stat.Mean(costs[fmt.Sprint(x)], nil); mean < least {
				chosen, least = x, mean
			}
		}
		return slices.Clone(chosen)
	}
	cost := func(free []float64) float64 {
		if len(visited) == p.Evaluations {
			return math.Inf(1)
		}
		x := make([]float64, len(free))
		for i := range x {
			x[i] = math.Round(1e6*(2*math.Abs(math.Remainder(free[i], 2))-1)) / 1e6
		}
		got := measure(x).Penalised
		visited, costs[fmt.Sprint(x)] = append(visited, x), append(costs[fmt.Sprint(x)], got)
		return got
	}
	for round := 0; len(visited) < p.Evaluations; round++ {
		start := best()
		for i := range start {
			start[i] = (start[i] + 1) / 2
		}
		settings := &optimize.Settings{FuncEvaluations: p.Evaluations - len(visited),
			Converger: &optimize.FunctionConverge{Iterations: 3 + 2*p.Knobs}}
		method := &optimize.NelderMead{SimplexSize: 0.2 * math.Pow(-0.7, float64(round%4))}
		_, err := optimize.Minimize(optimize.Problem{Func: cost}, start, settings, method)
		must(err)
	}
	return best()
}
