package report

import (
	"math"
	"testing"

	"tandem/internal/machine/measure"
)

func TestALargeFrameIsBinnedAndKeepsItsPeak(t *testing.T) {
	const height, width = 3, 801
	pixels := make([]float64, height*width)
	pixels[width+4], pixels[2*width+800], pixels[9] = 90, 6, math.NaN()
	f := FrameOf(measure.Array{Numbers: pixels, Shape: []int{height, width}, Of: 1})
	if f.Bin != 3 || len(f.Cells) != 1 || len(f.Cells[0]) != 267 {
		t.Fatalf("it has %d rows of %d cells, in bins of %d", len(f.Cells), len(f.Cells[0]), f.Bin)
	}
	if row := f.Cells[0]; *row[0] != 0 || *row[1] != 10 || row[3] != nil || *row[266] != 6.0/9 || *f.Peak != 90 {
		t.Errorf("its cells are %v, %v, %v and %v, and its peak is %v", *row[0], *row[1], row[3], *row[266], *f.Peak)
	}
}
