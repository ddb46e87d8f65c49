package block

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestANullInAChartIsAGapAndNotZero(t *testing.T) {
	const text = `{"name":"current","x":[1,2,3,4],"y":[300,null,299,298]}`
	var s Series
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(s); string(again) != text {
		t.Errorf("it is stored as %s: %v", again, err)
	}
	if drawn, joined := s.Drawn(10); !slices.Equal(drawn.Y, []float64{300, 299, 298}) || !slices.Equal(joined, []bool{false, false, true}) {
		t.Errorf("it is drawn as %v, joined %v", drawn.Y, joined)
	}
}
