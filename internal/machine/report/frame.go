package report

import (
	"gonum.org/v1/gonum/floats"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
)

// longestSide is how many cells a Frame has in either direction, at most.
const longestSide = 400

// A Frame is one point's array, at the size of a screen.
type Frame struct {
	Of    int   `json:"of" doc:"How many arrays the file has."`
	Shape []int `json:"shape" doc:"As it was read."`

	Cells [][]*float64  `json:"cells,omitempty" doc:"An image's rows. Colours are averaged, and what is no number is null."`
	Bin   int           `json:"bin,omitempty" doc:"Each cell is the mean of a square of this many pixels a side."`
	Peak  *float64      `json:"peak,omitempty" doc:"The highest pixel, which such a mean may hide."`
	Line  *block.Series `json:"line,omitempty" doc:"A waveform. Of a long one, the lowest and the highest item of each stretch."`
}

// FrameOf makes an image of an array with several axes, and a line of any other.
func FrameOf(a measure.Array) Frame {
	f := Frame{Of: a.Of, Shape: a.Shape}
	numbers, shape := flattened(a.Numbers, a.Shape)
	if len(shape) < 2 {
		line := outline("", numbers)
		f.Line = &line
		return f
	}
	height, width := shape[0], shape[1]
	f.Bin = 1 + (max(height, width)-1)/longestSide
	if peak := floats.Max(a.Numbers); channel.Finite(peak) {
		f.Peak = &peak
	}
	for top := 0; top < height; top += f.Bin {
		var row []*float64
		for left := 0; left < width; left += f.Bin {
			sum, bottom, right := 0.0, min(top+f.Bin, height), min(left+f.Bin, width)
			for y := top; y < bottom; y++ {
				sum += floats.Sum(numbers[y*width+left : y*width+right])
			}
			row = append(row, finite(sum/float64((bottom-top)*(right-left))))
		}
		f.Cells = append(f.Cells, row)
	}
	return f
}

// finite is nil for what JSON cannot hold.
func finite(x float64) *float64 {
	if !channel.Finite(x) {
		return nil
	}
	return &x
}
