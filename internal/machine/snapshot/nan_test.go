package snapshot

import (
	"math"
	"testing"

	"tandem/internal/machine/channel"
)

func TestANegativeNaNIsTheSameAsAnyOther(t *testing.T) {
	s, err := Parse("# autosave R5.3\nA -nan\n<END>\n", "a.sav")
	if err != nil {
		t.Fatal(err)
	}
	if differing := s.Diff([]channel.Reading{{Value: channel.Number(math.NaN())}}, []channel.Info{{Kind: channel.KindNumber}}); len(differing) > 0 {
		t.Errorf("%+v", differing)
	}
}
