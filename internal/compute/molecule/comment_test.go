package molecule

import (
	"fmt"
	"testing"
)

func TestTheChargeAndSpinOfATitleCountHoweverTheyAreSpelt(t *testing.T) {
	stated := func(x *int) any {
		if x == nil {
			return "-"
		}
		return *x
	}
	for title, want := range map[string]string{
		`{"charge": 1, "multiplicity": 2}`: "1 1", "name=w|charge=1|mult=2": "1 1", "[charge='-2']": "-2 -", "charge=1=mult=2=": "1 1",
		"CSD_code = ABC | q = 2 | S = 0": "2 -", "1 2": "1 1", "0 3": "0 2", "-2 1": "-2 0",
		"1 1": "- -", "12 5": "- -", "q=0.25": "- -", "freq=3 Q 2": "- -",
	} {
		m, err := ParseOne("3\n"+title+"\nO 0 0 0.1173\nH 0 0.7572 -0.4692\nH 0 -0.7572 -0.4692\n", "a.xyz")
		if got := fmt.Sprintf("%v %v", stated(m.Charge), stated(m.Unpaired)); got != want || err != nil {
			t.Errorf("%s: %s, %v", title, got, err)
		}
	}
}
