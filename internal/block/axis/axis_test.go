package axis

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/block"
)

func labels(a Axis) (all []string) {
	for _, tick := range a.Ticks {
		all = append(all, tick.Label)
	}
	return all
}

func TestTicksAreRoundAndTellCloseValuesApart(t *testing.T) {
	x, y := Of(block.Chart{Series: []block.Series{{X: []float64{-1, 1}, Y: []float64{499.6541, 499.6544}}}}, 4, 3)
	if got := labels(x); !slices.Equal(got, []string{"-1.0", "-0.5", "0", "0.5", "1.0"}) {
		t.Errorf("x: %q", got)
	}
	if got := labels(y); !slices.Equal(got, []string{"499.6541", "499.6542", "499.6543", "499.6544"}) {
		t.Errorf("y: %q", got)
	}
}

func TestAnAxisThatCountsHasOnlyWholeTicks(t *testing.T) {
	for want, steps := range map[string][]float64{"1": {1}, "0 1": {0, 1}, "1 2 3": {1, 2, 3}, "0 0.5 1.0 1.5 2.0 2.5": {0, 2.5}} {
		x, _ := Of(block.Chart{Series: []block.Series{{X: steps, Y: steps}}}, 7, 6)
		if got := strings.Join(labels(x), " "); got != want {
			t.Errorf("%v has the ticks %s", steps, got)
		}
	}
}

func TestTimesFallOnTheClock(t *testing.T) {
	start := float64(time.Date(2026, 3, 4, 9, 52, 7, 0, time.Local).Unix())
	x, _ := Of(block.Chart{Time: true, Series: []block.Series{{X: []float64{start, start + 3600}, Y: []float64{0, 1}}}}, 4, 4)
	if got := labels(x); !slices.Equal(got, []string{"10:00", "10:15", "10:30", "10:45"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnyFiniteDataGetsAnAxis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64(), 0, 3).Draw(t, "values")
		x, y := Of(block.Chart{Time: true, Series: []block.Series{{X: values, Y: values}}}, 5, 5)
		if n := len(y.Ticks); n < 2 || n > 10 || len(slices.Compact(labels(y))) != n || len(x.Ticks) > 12 {
			t.Fatalf("ticks %q and %q", labels(x), labels(y))
		}
		for _, v := range values {
			if !(x.Place(v) >= 0 && y.Place(v) <= 1) {
				t.Fatalf("%g lies at %g, %g", v, x.Place(v), y.Place(v))
			}
		}
	})
}
