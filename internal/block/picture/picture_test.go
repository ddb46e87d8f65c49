package picture

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"tandem/internal/block"
)

func scan(series, points int, noise float64) block.Chart {
	random := rand.New(rand.NewPCG(1, 2))
	c := block.Chart{XLabel: "SR01A-PC-HSTR-01:SETI (A)", YLabel: "mm"}
	for i := range series {
		s := block.Series{Name: fmt.Sprintf("SR01C-DI-EBPM-%02d:SA:X", i+1)}
		for j := range points {
			x := 2*float64(j)/float64(points) - 1
			s.X, s.Y = append(s.X, x), append(s.Y, x*math.Cos(float64(i))+noise*random.NormFloat64())
		}
		c.Series = append(c.Series, s)
	}
	return c
}

// inked counts the pixels of a colour to the left of the legend.
func inked(t *testing.T, c block.Chart, colour color.RGBA) (count int) {
	t.Helper()
	var file bytes.Buffer
	if err := PNG(&file, "A $title\x1b", c); err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	for x := range width * 7 / 10 {
		for y := range height {
			if color.RGBAModel.Convert(picture.At(x, y)) == colour {
				count++
			}
		}
	}
	return count
}

func TestEveryShapeOfDataIsDrawn(t *testing.T) {
	one := func(x, y []float64) block.Chart { return block.Chart{Series: []block.Series{{X: x, Y: y}}} }
	for name, c := range map[string]block.Chart{
		"long":     scan(1, 100_000, 0.1),
		"many":     scan(40, 3, 0.1),
		"one":      one([]float64{1}, []float64{0}),
		"constant": one([]float64{1, 2}, []float64{1e-9, 1e-9}),
		"huge":     one([]float64{1, 2}, []float64{-math.MaxFloat64, math.MaxFloat64}),
		"broken":   one([]float64{1, 2, 3}, []float64{1, math.NaN()}),
		"time":     {Time: true, Series: []block.Series{{X: []float64{1.7e9, 1.8e9}, Y: []float64{1, 2}}}},
	} {
		if inked(t, c, colours[0]) == 0 {
			t.Errorf("%s: nothing was drawn", name)
		}
	}
	if inked(t, block.Chart{}, colours[0]) != 0 {
		t.Error("an empty chart has a line")
	}
}

func BenchmarkTenSeriesOfAThousandPoints(b *testing.B) {
	for _, noise := range []float64{0.01, 10} {
		c := scan(10, 1000, noise)
		b.Run(fmt.Sprint("noise ", noise), func(b *testing.B) {
			for b.Loop() {
				if err := PNG(io.Discard, "Scan", c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
