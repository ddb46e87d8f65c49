// Package cj finds the Chapman-Jouguet state of a mixture of ideal gases, with Cantera.
package cj

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"tandem/internal/compute/job"
)

const (
	mostPoints = 200
	mostText   = 2000
)

// Kind describes the job.
func Kind() job.Kind {
	return job.Kind{Name: "cj", About: "The Chapman-Jouguet detonation state of a gas mixture, by Cantera",
		Scalars: []string{"pcj_bar", "tcj_k", "dcj_m_s"}, New: func() job.Job { return &request{Temperature: 298.15, Pressure: 1.01325} }}
}

type request struct {
	Fuel        string  `json:"fuel" doc:"a species such as H2, or a blend such as CH4:9,C2H6:1"`
	Oxidizer    string  `json:"oxidizer" alias:"oxidiser" doc:"air, a species such as O2, or a blend"`
	Phi         ratios  `json:"phi" doc:"the equivalence ratio (default 1), or a sweep as FROM:TO:POINTS"`
	Mixture     string  `json:"mixture" doc:"in place of those three, mole fractions such as H2:2,O2:1,Ar:7"`
	Diluent     string  `json:"diluent" doc:"a gas to add, such as Ar"`
	Dilution    float64 `json:"dilution" doc:"the diluent's mole fraction of the whole"`
	Temperature float64 `json:"temperature" doc:"at the start, in K (default 298.15)"`
	Pressure    float64 `json:"pressure" doc:"at the start, in bar (default 1.01325)"`

	question question
	python   string
}

// A question is what solve.py reads.
type question struct {
	Blends      map[string]map[string]float64 `json:"blends"` // by option, then by species as it was typed
	Phi         []float64                     `json:"phi"`
	Dilution    float64                       `json:"dilution"`
	Temperature float64                       `json:"temperature"`
	Pressure    float64                       `json:"pressure"`
}

// ratios is a number, a list of numbers, or text that holds either or FROM:TO:POINTS.
type ratios []float64

func (r *ratios) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = strings.ReplaceAll(strings.Trim(string(data), "[]"), ",", " ")
	}
	sweep := strings.Contains(text, ":")
	if strings.Contains(text, ",") && (sweep || !strings.Contains(text, ".") && !strings.Contains(text, ", ")) {
		return fmt.Errorf("in phi, the comma of %.40q could be a decimal mark or part of a list; write 1.5, or 1.0,5.0", text)
	}
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,;:", r) }) {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil || !(value > 0 && value <= 1000) {
			return fmt.Errorf("phi holds %.20q, which is not a number above 0 and up to 1000", word)
		}
		*r = append(*r, value)
	}
	if given := *r; sweep {
		if len(given) != 3 || given[2] != float64(int(given[2])) || given[2] < 2 {
			return errors.New("a sweep of phi is FROM:TO:POINTS with 2 or more points, such as 0.5:2:16")
		}
		*r = nil
		for i := range int(given[2]) {
			value, _ := strconv.ParseFloat(fmt.Sprintf("%.12g", given[0]+(given[1]-given[0])*float64(i)/(given[2]-1)), 64) // 0.7, not 0.7000000000000001
			*r = append(*r, value)
		}
	}
	if len(*r) > mostPoints {
		return fmt.Errorf("phi may have at most %d points", mostPoints)
	}
	return nil
}

// A name may hold commas, as in C2H2,acetylene, so only an amount ends a part.
var part = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([^:=\s]+)\s*[:=]\s*((?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:[eE][-+]?\d+)?)\s*%?(?:[\s,;]+|$)`)
})

func parseBlend(option, text string) (map[string]float64, error) {
	if len(text) > mostText {
		return nil, job.Bad.New("%s is longer than %d characters", option, mostText)
	}
	if !strings.ContainsAny(text, ":= ") {
		return map[string]float64{text: 1}, nil
	}
	blend, total := map[string]float64{}, 0.0
	for text != "" {
		found := part().FindStringSubmatch(text)
		if found == nil {
			return nil, job.Bad.New("%s cannot be read from %.40q on", option, text).WithHint("Write species and their amounts, such as H2:2,O2:1.")
		}
		amount, _ := strconv.ParseFloat(strings.Replace(found[2], ",", ".", 1), 64) // too large is +Inf
		if _, twice := blend[found[1]]; twice {
			return nil, job.Bad.New("%s names %.40s twice", option, found[1])
		}
		blend[found[1]], total, text = amount, total+amount, text[len(found[0]):]
	}
	if total <= 0 || total > 1e30 {
		return nil, job.Bad.New("the amounts of %s add up to %g", option, total)
	}
	return blend, nil
}

// Check implements job.Job. Species, and the range of their data, are left to Cantera's host.
func (r *request) Check() (summary string, err error) {
	q := question{Blends: map[string]map[string]float64{}, Phi: r.Phi, Dilution: r.Dilution, Temperature: r.Temperature, Pressure: r.Pressure}
	for _, blend := range [][2]string{{"fuel", r.Fuel}, {"oxidizer", r.Oxidizer}, {"mixture", r.Mixture}, {"diluent", r.Diluent}} {
		if option, text := blend[0], strings.TrimSpace(blend[1]); text != "" {
			if q.Blends[option], err = parseBlend(option, text); err != nil {
				return "", err
			}
		}
	}
	has := func(option string) bool { return q.Blends[option] != nil }
	switch {
	case has("mixture") == has("fuel") || has("fuel") != has("oxidizer") || has("mixture") && len(q.Phi) > 0:
		return "", job.Bad.New("give either fuel and oxidizer, with phi if it is not 1, or else mixture")
	case has("diluent") != (r.Dilution != 0) || r.Dilution < 0 || r.Dilution >= 1:
		return "", job.Bad.New("diluent and dilution go together, and dilution is a mole fraction between 0 and 1")
	case r.Temperature < 200 || r.Temperature > 6000:
		return "", job.Bad.New("a temperature of %g K is outside the data's range of 200 to 6000 K", r.Temperature).WithHint("Give it in kelvin.")
	case r.Pressure < 0.001 || r.Pressure > 100:
		return "", job.Bad.New("a pressure of %g bar is outside the range of 0.001 to 100 bar", r.Pressure).WithHint("Give it in bar. Beyond that range, ideal gases are no model.")
	}
	if has("fuel") && len(q.Phi) == 0 {
		q.Phi = []float64{1}
	}
	r.question, summary = q, cmp.Or(r.Mixture, r.Fuel+" in "+r.Oxidizer)
	if n := len(q.Phi); n > 1 {
		summary += fmt.Sprintf(", phi %g to %g", q.Phi[0], q.Phi[n-1])
	} else if n == 1 {
		summary += fmt.Sprintf(", phi %g", q.Phi[0])
	}
	if has("diluent") {
		summary += fmt.Sprintf(", %.4g%% %s", 100*r.Dilution, r.Diluent)
	}
	return fmt.Sprintf("%s, %g K, %g bar", summary, r.Temperature, r.Pressure), nil
}
