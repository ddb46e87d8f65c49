package doctor

import "testing"

func TestUnitsMayDifferInCaseButMilliIsNotMega(t *testing.T) {
	for pair, same := range map[[2]string]bool{{"mm", "MM"}: true, {"amps", "Amps"}: true, {"m", "M"}: true, {"mV", "MV"}: false, {"MW", "mW"}: false, {"A", "mA"}: false} {
		if sameUnits(pair[0], pair[1]) != same {
			t.Errorf("%q: wanted %t", pair, same)
		}
	}
}
