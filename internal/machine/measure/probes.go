package measure

import (
	"hash/fnv"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"tandem/internal/machine/channel"
)

// LongestWaveform is the most items of an array that are watched and fitted one by one, like so many channels.
// A longer array, or one with several axes, is a frame.
const LongestWaveform = 4096

func isWaveform(items int, shape []int) bool { return items <= LongestWaveform && len(shape) < 2 }

// A look is a reading with its probes: the numbers by which its changes are watched.
type look struct {
	channel.Reading
	probes []float64
}

func looksAt(readings []channel.Reading) []look {
	looks := make([]look, len(readings))
	for i, r := range readings {
		looks[i] = look{r, probes(r)}
	}
	return looks
}

func probes(r channel.Reading) []float64 {
	v := r.Value
	switch {
	case r.Err != nil || r.Severity == channel.Invalid:
		return nil
	case v.Kind == channel.KindEnum || v.IsNumber():
		return []float64{v.Number}
	case v.Kind == channel.KindNumbers && len(v.Numbers) > 0 && isWaveform(len(v.Numbers), r.Shape):
		return zeroUnlessFinite(slices.Clone(v.Numbers))
	case v.Kind == channel.KindNumbers && len(v.Numbers) > 0:
		return zeroUnlessFinite(tileMoments(v.Numbers, r.Shape))
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(v.Whole())) // a hash cannot fail
	return []float64{float64(sum.Sum32())}
}

func zeroUnlessFinite(xs []float64) []float64 {
	for i, x := range xs {
		if !channel.Finite(x) {
			xs[i] = 0
		}
	}
	return xs
}

// tileMoments cuts a frame into tiles, and gives four sums for each: of its pixels, of those weighted across and
// down, and of their squares. A spot changes some of them however it moves, brightens or spreads.
// A frame of unknown shape is taken to be square, which serves as well to show a change.
func tileMoments(pixels []float64, shape []int) []float64 {
	const tiles, moments = 4, 4 // along each side, and for each tile
	rows := int(math.Sqrt(float64(len(pixels))))
	if len(shape) > 1 {
		rows = shape[0]
	}
	width := (len(pixels) + rows - 1) / rows
	tileWidth, tileHeight := (width+tiles-1)/tiles, (rows+tiles-1)/tiles
	across := make([]float64, tileWidth)
	for i := range across {
		across[i] = float64(i - tileWidth/2)
	}
	sums := make([]float64, tiles*tiles*moments)
	for row := 0; row*width < len(pixels); row++ {
		line := pixels[row*width : min((row+1)*width, len(pixels))]
		for tile := 0; tile*tileWidth < len(line); tile++ {
			part := line[tile*tileWidth : min((tile+1)*tileWidth, len(line))]
			sum := floats.Sum(part)
			if !channel.Finite(sum) { // a masked pixel must not hide its neighbours
				part = zeroUnlessFinite(slices.Clone(part))
				sum = floats.Sum(part)
			}
			into := sums[(row/tileHeight*tiles+tile)*moments:]
			into[0] += sum
			into[1] += floats.Dot(part, across[:len(part)])
			into[2] += sum * float64(row%tileHeight-tileHeight/2)
			into[3] += floats.Dot(part, part)
		}
	}
	return sums
}

// Condensed replaces each frame by its probes, for readings that are kept only to be a Request's Before.
func Condensed(readings []channel.Reading) []channel.Reading {
	readings = slices.Clone(readings)
	for i, r := range readings {
		if r.Value.Kind == channel.KindNumbers && !isWaveform(len(r.Value.Numbers), r.Shape) {
			readings[i].Value, readings[i].Set, readings[i].Shape = channel.Numbers(probes(r)), channel.Value{}, nil
		}
	}
	return readings
}
