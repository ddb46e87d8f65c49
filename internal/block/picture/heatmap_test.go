package picture

import (
	"bytes"
	"image/png"
	"io"
	"math"
	"testing"
)

func TestADivergingHeatMapShowsSignsAndGaps(t *testing.T) {
	var file bytes.Buffer
	matrix := HeatMap{Values: []float64{-2, 2, 0, math.NaN()}, Columns: 2, Diverging: true, RowNames: []string{"A", "B"}, Units: "mm/A"}
	if err := matrix.PNG(&file); err != nil {
		t.Fatal(err)
	}
	drawn, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	for place, want := range map[[2]int]string{{250, 150}: "blue", {650, 150}: "red", {250, 400}: "light", {650, 400}: "grey"} {
		r, _, b, _ := drawn.At(place[0], place[1]).RGBA()
		is := map[string]bool{"blue": b > 2*r, "red": r > 2*b, "light": min(r, b) > 0xd000 && r < 0xf000, "grey": r == 0x8080 && b == r}
		if !is[want] {
			t.Errorf("at %v it is %v, and not %s", place, drawn.At(place[0], place[1]), want)
		}
	}
}

func TestAHeatMapTakesAnyNumbersInWholeRows(t *testing.T) {
	for _, values := range [][]float64{{0}, {math.NaN()}, {-math.MaxFloat64, math.MaxFloat64, math.Inf(1)}, make([]float64, 5000)} {
		if err := (HeatMap{Values: values, Columns: 1, Square: true}).PNG(io.Discard); err != nil {
			t.Error(err)
		}
	}
	if (HeatMap{Values: []float64{1, 2, 3}, Columns: 2}).PNG(io.Discard) == nil {
		t.Error("half a row was drawn")
	}
}
