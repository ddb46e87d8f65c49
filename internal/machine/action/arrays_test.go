package action

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tandem/internal/machine/channel"
)

// An arraySensor is a waveform with a sensor for each item, or a frame that is drawn from what its one sensor reads.
type arraySensor struct {
	items []sensor
	draw  func(x float64) (pixels []float64, shape []int)
}

func (b *bench) senseArray(name string, a arraySensor) channel.Reading {
	r := channel.Reading{Channel: name, Value: channel.Numbers(nil), Severity: channel.NoAlarm, Server: "bench"}
	for _, item := range a.items {
		value, stamp := b.sense(item)
		if r.Value.Numbers = append(r.Value.Numbers, value); stamp.After(r.Time) {
			r.Time = stamp
		}
	}
	if a.draw != nil {
		r.Value.Numbers, r.Shape = a.draw(r.Value.Numbers[0])
	}
	return r
}

// saved reads a file of 64-bit floats.
func saved(t *testing.T, s *Stage, name string) []float64 {
	data, err := os.ReadFile(filepath.Join(string(s.Files.(tablesOnly)), name))
	if err != nil {
		t.Fatal(err)
	}
	return channel.Float64.Decode(data[strings.IndexByte(string(data[10:]), '\n')+11:], false)
}

func TestAWaveformSettlesLikeSoManyBPMs(t *testing.T) {
	for seed := range *laggingMachines / 5 {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(8, uint64(seed)))
			model, orbit := randomSensor(r, nil), arraySensor{}
			slope := func(item int) float64 { return float64(2 - 4*(item%2)) } // neighbours cancel
			for i := range 32 {
				model.of, model.seed = linear(map[string]float64{"A": slope(i), "B": -slope(i)}), model.seed+1000
				orbit.items = append(orbit.items, model)
			}
			b := newBench(nil, "A", "B")
			b.arrays, b.maxStep = map[string]arraySensor{"ORBIT": orbit}, oneOf(r, 0, 0.25)
			s, err := b.run(t, "{type: scan, for_each: [A, B], values: [-0.5, 0.5], read: ORBIT}")
			if err != nil {
				t.Fatalf("seed %d: %v %+v", seed, err, model)
			}
			for i := range orbit.items {
				if got := s.Result.Tables[0].Slopes["B"][fmt.Sprintf("ORBIT[%d]", i)]; !(math.Abs(got+slope(i)) < 0.1) {
					t.Fatalf("seed %d: item %d has the slope %v: %+v", seed, i, got, model)
				}
			}
		})
	}
}

func TestAFrameIsWaitedForThoughItsSpotOnlyMovesSideways(t *testing.T) {
	const side = 80
	for _, shape := range [][]int{{side, side}, nil} {
		synctest.Test(t, func(t *testing.T) {
			draw := func(x float64) ([]float64, []int) {
				pixels := make([]float64, side*side)
				pixels[30*side+int(x)] = 100
				return pixels, shape
			}
			b := newBench(nil, "A")
			b.arrays = map[string]arraySensor{"CAM": {[]sensor{{of: linear(map[string]float64{"A": 1}), lag: time.Second, period: seconds(0.5)}}, draw}}
			s, err := b.run(t, "{type: scan, channel: A, values: [1, 2, 3], read: CAM}")
			if err != nil {
				t.Fatal(err)
			}
			for point, pixels := 0, saved(t, s, "scan-1-CAM.npy"); point < 3; point++ {
				if pixels[point*side*side+30*side+point+2] != 100 {
					t.Errorf("frame %d is of another point", point)
				}
			}
		})
	}
}

func TestAScanThatIsTakenAgainKeepsOnlyItsSecondArrays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		edge := sensor{of: func(k map[string]float64) float64 { return math.Floor(k["A"] + 0.45) }, lag: time.Second, period: seconds(0.1)}
		b := newBench(nil, "A")
		b.arrays = map[string]arraySensor{"W": {items: []sensor{edge}}}
		s, err := b.run(t, "{type: scan, channel: A, start: 0, stop: 1, steps: 11, read: W}")
		if err != nil || len(s.Result.Notes) != 1 {
			t.Fatalf("it was not taken twice: %v %v", err, s.Result.Notes)
		}
		if got := fmt.Sprint(saved(t, s, "scan-1-W.npy")); got != "[0 0 0 0 0 0 1 1 1 1 1]" {
			t.Errorf("the file holds %s", got)
		}
	})
}

// A busyServer works through its puts one at a time, as the virtual accelerator does. A put is answered once the server is free.
type busyServer struct {
	takes       func() time.Duration
	answersLate bool
	free        time.Time
}

func (s *busyServer) put() (shown time.Time) {
	if s.answersLate {
		time.Sleep(time.Until(s.free))
	}
	if s.free.Before(time.Now()) {
		s.free = time.Now()
	}
	s.free = s.free.Add(s.takes())
	return s.free
}

func TestAServerThatSuddenlyTakesSeveralTimesAsLongGivesNoWrongSlope(t *testing.T) {
	declared := 0
	for seed := range *laggingMachines {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(9, uint64(seed)))
			knobs := []string{"A", "B", "C", "D"}
			sum := func(k map[string]float64) float64 { return 1 + k["A"] + 2*k["B"] + 3*k["C"] + 4*k["D"] }
			b := newBench(map[string]sensor{"X": {of: sum}}, knobs...)
			b.maxStep = oneOf(r, 0, 0.25)
			b.server = &busyServer{answersLate: seed%2 == 0, takes: func() time.Duration {
				return seconds(0.6 * (1 + r.Float64()/4) * oneOf(r, 1.0, 1, 1, 1, 1, 1, 1, 2, 2, 4))
			}}
			s, err := b.run(t, "{type: scan, for_each: [A, B, C, D], values: [-0.2, 0.2], read: X}")
			if errors.Is(err, Untrusted) {
				declared++
				return
			} else if err != nil {
				t.Fatal(err)
			}
			for i, knob := range knobs {
				if got := s.Result.Tables[0].Slopes[knob]["X"]; math.Abs(got/float64(i+1)-1) > 0.05 {
					t.Errorf("seed %d: the slope against %s is %.3f: %v", seed, knob, got, s.Result.Warnings)
				}
			}
		})
	}
	if t.Logf("%d were declared untrustworthy", declared); declared > *laggingMachines/20 {
		t.Error("that is too many")
	}
}
