package cj

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/compute/job"
	"tandem/internal/fault"
)

// requirement is what is installed, on approval, where the configured Python lacks Cantera.
const requirement = "cantera==3.2.0"

//go:embed solve.py
var solver string

// Faults of a mixture, and of Cantera.
var (
	UnknownSpecies = fault.Define("job.unknown_species", fault.Invalid, "Give a gas of C, H, N and O, or a noble gas, by its formula or its name in Cantera's nasa_gas.yaml.")
	Inert          = fault.Define("job.inert", fault.Invalid, "Give a fuel and an oxidiser, or dilute them less.")
	OutOfRange     = fault.Define("job.out_of_range", fault.Invalid, "Change the temperature or the pressure, or dilute the mixture.")
	Failed         = fault.Define("job.cantera_failed", fault.Failed, "Check that sandbox.python has Cantera 3, and that jobs.memory_mb is enough for it.")
)

// A State is the Chapman-Jouguet state of one mixture.
type State struct {
	Phi          float64            `json:"phi,omitempty"`
	Pressure     float64            `json:"pcj_bar"`
	Temperature  float64            `json:"tcj_k"`
	Speed        float64            `json:"dcj_m_s"`
	DensityRatio float64            `json:"density_ratio"`
	Reactants    map[string]float64 `json:"reactants"` // mole fractions
	Products     map[string]float64 `json:"products"`  // those above a millionth
}

// A Result holds one state, or those of a sweep.
type Result struct {
	Version  string     `json:"cantera_version"`
	Warnings []string   `json:"warnings,omitempty"`
	States   []State    `json:"states"`
	Unsolved []Unsolved `json:"unsolved,omitempty"`
}

// Unsolved is a point of a sweep that has no state.
type Unsolved struct {
	Phi     float64 `json:"phi"`
	Cause   string  `json:"cause"` // inert, range or solver
	Message string  `json:"message"`
}

// gaps has a sentence for each reason that points have no state.
func (r Result) gaps() (sentences []string) {
	byReason := map[string][]string{}
	for _, point := range r.Unsolved {
		byReason[point.Message] = append(byReason[point.Message], fmt.Sprintf("%.4g", point.Phi))
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		sentences = append(sentences, fmt.Sprintf("At phi %s, %s.", strings.Join(byReason[reason], ", "), reason))
	}
	return sentences
}

// Prepare implements job.Job.
func (r *request) Prepare(ctx context.Context, b *job.Bench) error {
	python, err := b.Python.Need(ctx, b.Active, "cantera", requirement)
	r.python, b.Sandbox.ReadOnly = python.Executable, python.Folders
	return err
}

// progress counts the dots that the solver prints before its answer, one for each mixture.
type progress struct {
	bench       *job.Bench
	text        bytes.Buffer
	done, total int
	said        time.Time
}

func (p *progress) Write(text []byte) (int, error) {
	answer := text
	if p.text.Len() == 0 {
		answer = bytes.TrimLeft(text, ".")
	}
	if p.done += len(text) - len(answer); p.total > 1 && time.Since(p.said) > time.Second {
		p.bench.Say(fmt.Sprintf("Solved %d of %d mixtures", p.done, p.total))
		p.said = time.Now()
	}
	p.text.Write(answer)
	return len(text), nil
}

// Run implements job.Job.
func (r *request) Run(ctx context.Context, b *job.Bench) error {
	b.Say("Starting Cantera")
	asked, _ := json.Marshal(r.question) // its numbers are finite
	var complaints strings.Builder
	out := &progress{bench: b, total: len(r.question.Phi)}
	status, err := b.Execute(ctx, out, &complaints, r.python, "-s", "-c", solver, string(asked))
	if err != nil {
		return err
	}
	var answer struct {
		Result
		Refusal, Message string
	}
	if status != 0 || json.Unmarshal(out.text.Bytes(), &answer) != nil {
		said := strings.TrimSpace(complaints.String())
		return cmp.Or(b.Keep("cantera.log", said), error(Failed.New("Cantera ended with status %d: %.300s", status, said[strings.LastIndex(said, "\n")+1:])))
	}
	if len(answer.States) == 0 {
		return cmp.Or(map[string]*fault.Code{"species": UnknownSpecies, "inert": Inert, "range": OutOfRange}[answer.Refusal], Failed).New("%s", answer.Message)
	}
	answer.Warnings = append(answer.gaps(), answer.Warnings...)
	b.Result, _ = json.Marshal(answer.Result) // its numbers came from JSON
	if _, err := b.Save("cj.csv", func(to io.Writer) error { return answer.writeCSV(to, r.question.Phi) }); err != nil {
		return err
	}
	defer b.Warn(answer.Warnings)
	if len(r.question.Phi) > 1 {
		return answer.showSweep(b, r.question.Phi)
	}
	answer.showState(b)
	return nil
}

// species lists the products, the most plentiful first.
func (r Result) species() []string {
	most := map[string]float64{}
	for _, state := range r.States {
		for name, fraction := range state.Products {
			most[name] = max(most[name], fraction)
		}
	}
	return slices.SortedFunc(maps.Keys(most), func(a, b string) int { return cmp.Or(cmp.Compare(most[b], most[a]), cmp.Compare(a, b)) })
}

// at finds the state of one equivalence ratio.
func (r Result) at(phi float64) (s State, solved bool) {
	if i := slices.IndexFunc(r.States, func(s State) bool { return s.Phi == phi }); i >= 0 {
		return r.States[i], true
	}
	return s, false
}

// writeCSV writes a row for each ratio that was asked for, which is empty where there is no state.
func (r Result) writeCSV(to io.Writer, asked []float64) error {
	species := r.species()
	rows := [][]string{{"phi", "pcj_bar", "tcj_k", "dcj_m_s", "density_ratio"}}
	for _, name := range species {
		rows[0] = append(rows[0], block.Cell("x_"+name))
	}
	if len(asked) == 0 { // a mixture by mole fractions has no ratio
		asked = []float64{0}
	}
	for _, phi := range asked {
		values := []float64{phi}
		if s, solved := r.at(phi); solved {
			values = append(values, s.Pressure, s.Temperature, s.Speed, s.DensityRatio)
			for _, name := range species {
				values = append(values, s.Products[name])
			}
		}
		row := make([]string, len(rows[0]))
		for i, value := range values {
			row[i] = strconv.FormatFloat(value, 'g', -1, 64)
		}
		if phi == 0 {
			row[0] = ""
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(to).WriteAll(rows)
}

func (s State) cells() []string {
	return []string{fmt.Sprintf("%.1f", s.Speed), fmt.Sprintf("%.5g", s.Pressure), fmt.Sprintf("%.1f", s.Temperature)}
}

func (r Result) showState(b *job.Bench) {
	s := r.States[0]
	b.Scalars = map[string]any{"pcj_bar": s.Pressure, "tcj_k": s.Temperature, "dcj_m_s": s.Speed}
	var products [][]string
	for _, name := range r.species() {
		if s.Products[name] >= 1e-3 {
			products = append(products, []string{name, fmt.Sprintf("%.4f", s.Products[name])})
		}
	}
	b.Blocks = append(b.Blocks, block.OfTable(b.Summary, []string{"speed (m/s)", "Pcj (bar)", "Tcj (K)"}, [][]string{s.cells()}),
		block.OfTable("Products", []string{"species", "mole fraction"}, products))
}

func (r Result) showSweep(b *job.Bench, asked []float64) error {
	var rows [][]string
	speed := block.Series{Name: "wave speed"}
	for _, phi := range slices.Sorted(slices.Values(asked)) {
		cells := []string{"none", "", ""}
		if s, solved := r.at(phi); solved {
			cells, speed.X, speed.Y = s.cells(), append(speed.X, phi), append(speed.Y, s.Speed)
		}
		rows = append(rows, append([]string{fmt.Sprintf("%.4g", phi)}, cells...))
	}
	chart := block.Chart{XLabel: "equivalence ratio", YLabel: "wave speed (m/s)", Series: []block.Series{speed}}
	b.Blocks = append(b.Blocks, block.OfTable(b.Summary, []string{"phi", "speed (m/s)", "Pcj (bar)", "Tcj (K)"}, rows), block.OfChart("", chart))
	_, err := b.Save("cj.png", func(to io.Writer) error { return picture.PNG(to, b.Summary, chart) })
	return err
}
