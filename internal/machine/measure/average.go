package measure

import (
	"math"
	"slices"

	"tandem/internal/machine/channel"
)

// An average is the running mean and spread of samples, by Welford's method. Text keeps its last value.
type average struct {
	samples int
	means   []channel.Reading
	counts  []int       // of the samples in each mean: an array that changes its shape starts again
	squares [][]float64 // of differences from the mean, for a number or for each item of a waveform
}

func (a *average) add(looks []look) {
	if a.samples++; a.samples == 1 {
		a.means, a.counts, a.squares = make([]channel.Reading, len(looks)), make([]int, len(looks)), make([][]float64, len(looks))
	}
	for i, l := range looks {
		r, mean := l.Reading, a.means[i]
		numeric := r.Value.Kind == channel.KindNumber || r.Value.Kind == channel.KindNumbers
		alike := r.Value.Kind == mean.Value.Kind && len(r.Value.Numbers) == len(mean.Value.Numbers) && slices.Equal(r.Shape, mean.Shape)
		if !numeric || !alike {
			a.means[i], a.counts[i], a.squares[i] = r, 1, nil
			continue
		}
		if a.counts[i]++; r.Value.Kind == channel.KindNumber {
			r.Value.Number = a.blend(i, []float64{mean.Value.Number}, []float64{r.Value.Number}, true)[0]
		} else {
			if a.counts[i] == 2 { // the first sample's numbers may be its driver's
				mean.Value.Numbers = slices.Clone(mean.Value.Numbers)
			}
			r.Value.Numbers = a.blend(i, mean.Value.Numbers, r.Value.Numbers, isWaveform(len(r.Value.Numbers), r.Shape))
			r.Item = meanItem(r.Item)
		}
		a.means[i] = r
	}
}

// blend moves a reading's means towards a further sample.
func (a *average) blend(place int, means, sample []float64, withSpread bool) []float64 {
	if withSpread && a.squares[place] == nil {
		a.squares[place] = make([]float64, len(means))
	}
	count := float64(a.counts[place])
	for i, x := range sample {
		off := x - means[i]
		means[i] += off / count
		if withSpread {
			a.squares[place][i] += off * (x - means[i])
		}
	}
	return means
}

// meanItem is the type that holds the mean of several arrays of a type.
func meanItem(item channel.Item) channel.Item {
	if item == channel.Float32 || item != "" && item.Size() <= 2 {
		return channel.Float32
	}
	return channel.Float64
}

func (a *average) spreads() []channel.Value {
	if a.samples < 2 {
		return nil
	}
	spreads := make([]channel.Value, len(a.means))
	for i, squares := range a.squares {
		deviations := make([]float64, len(squares))
		for j, sum := range squares {
			deviations[j] = math.Sqrt(sum / float64(a.counts[i]-1))
		}
		switch {
		case len(squares) == 0:
		case a.means[i].Value.Kind == channel.KindNumber:
			spreads[i] = channel.Number(deviations[0])
		default:
			spreads[i] = channel.Numbers(deviations)
		}
	}
	return spreads
}
