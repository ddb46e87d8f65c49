package ring

import (
	"slices"
	"testing"
)

func TestTheCatalogNamesWhatTheRingServes(t *testing.T) {
	r := Start(t)
	bpms := r.Channels(HorizontalBPMs)
	inOrder := slices.IsSortedFunc(bpms, func(a, b Channel) int { return int(1000 * (a.Position - b.Position)) })
	if len(bpms) != 173 || !inOrder || bpms[0] != (Channel{"SR01C-DI-EBPM-01:SA:X", 4.38, "BPM"}) {
		t.Errorf("the BPMs are %v", bpms)
	}
	for name, family := range map[string]string{"SR01A-PC-HSTR-01:SETI": "HSTR", "SR01A-PC-Q1D-01:I": "Q1D", "SR01A-PC-S1D-01:SETI": "S1D"} {
		if found := r.Channels(name); len(found) != 1 || found[0].Family != family {
			t.Errorf("%s is %v", name, found)
		}
	}
	if all := r.Channels("*"); len(r.Read("*")) != len(all) {
		t.Errorf("not all of the %d channels answer", len(all))
	}
}
