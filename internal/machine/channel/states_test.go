package channel

import (
	"strings"
	"testing"
)

func TestANumberNamesAStateOnlyWhereItCanMeanNoOther(t *testing.T) {
	for labels, states := range map[string]map[float64]string{ // "" is a refusal
		"Off|On":         {0: "Off", 1: "On", 2: "", 0.5: ""},
		"0|1|2":          {1: "1"},
		"1|10|100":       {0: "", 1: "", 2: "", 10: "10", 50: ""},
		"0.5|1|2.0|Auto": {0: "", 0.5: "0.5", 1: "1", 2: "2.0", 3: ""},
		"1 V|10 V|100 V": {0: "", 1: "", 2: "", 10: ""},
		"x1|x10":         {0: "", 1: ""},
		"Off|10 Hz|1 Hz": {0: "Off", 1: "", 2: "1 Hz"},
		"0 deg|90 deg":   {0: "0 deg", 1: ""},
	} {
		info := Info{Kind: KindEnum, Labels: strings.Split(labels, "|")}
		for number, want := range states {
			if got, err := info.Fit("X", Number(number)); got.Text != want || (err != nil) != (want == "") {
				t.Errorf("%v of %s: got %q and %v, want %q", number, labels, got.Text, err, want)
			}
		}
	}
}
