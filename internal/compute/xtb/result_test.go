package xtb

import (
	"errors"
	"math"
	"strings"
	"testing"
)

// old has the keys of xtb 6.5. The end-to-end tests run 6.7.
const old = `{"total energy": -0.98, "HOMO-LUMO gap/eV": 17.9, "dipole": [0, 0, 1], "partial charges": [0, 0],
	"orbital energies/eV": [-12.8, 5.1], "fractional occupation": [2, 0], "method": "GFN2-xTB", "xtb version": "6.5.1"}`

func judged(text string) (Result, error) {
	r := &request{XYZ: "H 0 0 0\nH 0 0 0.74"}
	_, refused := r.Check()
	result, err := parseOutput(strings.NewReader(text))
	if err = errors.Join(refused, err); err == nil {
		err = r.judge(&result, r.molecule, nil)
	}
	return result, err
}

func TestTheKeysOfAnOlderXTBAreRead(t *testing.T) {
	if r, err := judged(old); err != nil || *r.Gap != 17.9 || r.Orbitals[1] != 5.1 || math.Abs(r.Dipole[2]-2.5417) > 1e-4 {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestAnAnswerThatDoesNotFitTheQuestionIsRefused(t *testing.T) {
	for _, change := range [][2]string{{"-0.98", "NaN"}, {"-0.98", "*****"}, {"total energy", "energy"}, {"[0, 0],", "[0],"}, {"[0, 0],", "[0.5, 0.5],"}, {"[2, 0]", "[2, 1]"}} {
		if _, err := judged(strings.Replace(old, change[0], change[1], 1)); !errors.Is(err, Failed) {
			t.Errorf("%v gave %v", change, err)
		}
	}
}
