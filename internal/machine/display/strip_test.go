package display

import (
	"errors"
	"slices"
	"testing"
	"time"

	"tandem/internal/machine/channel"
)

func reading(x float64, severity channel.Severity) channel.Reading {
	return channel.Reading{Channel: "A", Value: channel.Number(x), Severity: severity}
}

func TestAStripHoldsAValueOnlyWhileItIsGood(t *testing.T) {
	s := NewStrip(Live{[]string{"A"}, 10 * time.Second})
	drawn := func(at int64, x, y []float64) {
		t.Helper()
		if line := s.Blocks(time.Unix(at, 0), 1)[0].Chart.Series[0]; !slices.Equal(line.X, x) || !slices.Equal(line.Y, y) {
			t.Errorf("at %d s the line is %v", at, line)
		}
	}
	s.Add(reading(1, channel.NoAlarm), time.Unix(100, 0))
	drawn(200, []float64{190, 200}, []float64{1, 1})
	s.Add(reading(2, channel.Major), time.Unix(201, 0))
	s.Add(reading(99, channel.Invalid), time.Unix(203, 0))
	s.Add(channel.Failure("A", errors.New("A is gone")), time.Unix(204, 0))
	drawn(205, []float64{195, 201, 201, 203}, []float64{1, 1, 2, 2})
	if blocks := s.Blocks(time.Unix(300, 0), 1); len(blocks) != 1 || blocks[0].Lines[0] != "A is gone, from 1 to 2" {
		t.Errorf("long after its loss, the strip shows %+v", blocks)
	}
}

func TestAFastChannelFillsBoundedMemoryAndKeepsItsSpike(t *testing.T) {
	s := NewStrip(Live{[]string{"A"}, time.Hour})
	s.Add(reading(7, channel.NoAlarm), time.UnixMilli(0))
	for i := range int64(50_000) {
		s.Add(reading(float64(i%2), channel.NoAlarm), time.UnixMilli(i+1))
	}
	if y := s.traces[0].Y; len(y) > mostPoints || slices.Max(y) != 7 {
		t.Errorf("it has %d points, up to %v", len(y), slices.Max(y))
	}
}
