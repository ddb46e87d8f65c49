package compute

import (
	"encoding/json"
	"strings"
	"testing"
)

const water = `"xyz": "O 0 0 0.1173\nH 0 0.7572 -0.4692\nH 0 -0.7572 -0.4692"`

func summarise(kind, payload string) (string, error) {
	request := JobRequest{Kind: kind}
	if err := json.Unmarshal([]byte("{"+payload+"}"), &request.Payload); err != nil {
		return "", err
	}
	spec, err := request.Spec()
	return spec.Summary, err
}

func TestAPayloadIsTakenAsPeopleTypeIt(t *testing.T) {
	for _, c := range [][3]string{
		{"XTB", water + `, "Method": "GFN1-xTB", "solvent": "H2O", "chrg": 1, "uhf": 1.0, "opt": null`, "xtb: H2O, gfn1, charge +1, 1 unpaired, in water"},
		{"xtb", `"xyz": "1\ncharge=1\nF 0 0 0", "charge": -1`, "xtb: F, gfn2, charge -1"},
		{"cj", `"fuel": "H2", "oxidiser": "air", "phi": "0.5:2:4"`, "cj: H2 in air, phi 0.5 to 2, 298.15 K, 1.01325 bar"},
		{"cj", `"fuel": "H2", "oxidizer": "air", "phi": [1, 2], "diluent": "Ar", "dilution": 0.5`, "cj: H2 in air, phi 1 to 2, 50% Ar, 298.15 K, 1.01325 bar"},
		{"cj", `"mixture": "C2H2,acetylene: 0,3; O2=0,7", "pressure": 2`, "cj: C2H2,acetylene: 0,3; O2=0,7, 298.15 K, 2 bar"},
	} {
		if got, err := summarise(c[0], c[1]); err != nil || got != c[2] {
			t.Errorf("%s gave %q and %v", c[1], got, err)
		}
	}
}

func TestAWrongPayloadIsRefusedBeforeAnythingRuns(t *testing.T) {
	const hydrogen = `"fuel": "H2", "oxidizer": "air"`
	for _, c := range [][3]string{
		{"dft", ``, "these are: xtb, cj"},
		{"xtb", ``, "xyz is empty"},
		{"xtb", water + `, "chrage": 1`, `did you mean "charge"`},
		{"xtb", water + `, "charge": 0.5`, "charge must be of type integer"},
		{"xtb", water + `, "charge": 0, "chrg": 2`, "charge is given twice"},
		{"xtb", water + `, "charge": 1`, "7 valence electrons, so it cannot have 0 unpaired"},
		{"xtb", water + `, "uhf": -2`, "cannot have -2 unpaired"},
		{"xtb", water + `, "uhf": 6`, "need 7 orbitals"},
		{"xtb", water + `, "charge": 8`, "no valence electrons"},
		{"xtb", water + `, "charge": -6`, "more electrons than its basis can hold"},
		{"xtb", water + `, "solvent": "--opt"`, "no solvent"},
		{"xtb", water + `, "method": "b3lyp"`, "neither gfn2 nor gfn1"},
		{"xtb", water + `, "cycles": 3`, "goes with opt"},
		{"xtb", `"xyz": "U 0 0 0"`, "no parameters for U"},
		{"cj", `"fuel": "H2"`, "give either"},
		{"cj", `"mixture": "H2:2,O2:1", "phi": 1`, "give either"},
		{"cj", `"mixture": "H2:2,O2:-1"`, `from "O2:-1" on`},
		{"cj", `"mixture": "H2:2,H2:1"`, "H2 twice"},
		{"cj", `"mixture": "H2:0"`, "add up to 0"},
		{"cj", hydrogen + `, "phi": 0`, "above 0"},
		{"cj", hydrogen + `, "phi": "NaN"`, "above 0"},
		{"cj", hydrogen + `, "phi": "1,5"`, "decimal mark"},
		{"cj", hydrogen + `, "phi": "0.5:2:0.1"`, "FROM:TO:POINTS"},
		{"cj", hydrogen + `, "phi": "0.5:2:999"`, "at most 200"},
		{"cj", hydrogen + `, "temperature": 25`, "outside the data's range"},
		{"cj", hydrogen + `, "pressure": 101325`, "0.001 to 100 bar"},
		{"cj", hydrogen + `, "diluent": "Ar"`, "go together"},
	} {
		if _, err := summarise(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gave %v, not %q", c[1], err, c[2])
		}
	}
}
