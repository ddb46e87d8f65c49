package action

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/userfile"
)

// A sensor stands in for a reading of a machine, on a test's own clock.
type sensor struct {
	of     func(knobs map[string]float64) float64
	lag    time.Duration
	rise   time.Duration                 // the time constant of its response
	shape  func(seconds float64) float64 // the share of its response after a time, in place of a rise
	period time.Duration                 // with none, it updates a lag after each put
	noise  float64
	drift  float64 // a second
	seed   uint64
	slowAt int // the put, from 1, whose response comes slower than the others
	slower time.Duration
}

// due is when the response to each put comes. One that is slow holds up those behind it.
func (s sensor) due(history []setting) (times []time.Time) {
	var heldUp time.Time
	for put, h := range history {
		if put == s.slowAt && put > 0 {
			heldUp = h.at.Add(s.slower)
		}
		at := h.at.Add(s.lag)
		if at.Before(heldUp.Add(s.lag)) && put > s.slowAt || put == s.slowAt && put > 0 {
			at = heldUp.Add(time.Duration(min(put-s.slowAt, 1)) * s.lag)
		}
		times = append(times, at)
	}
	return times
}

type setting struct {
	at    time.Time // from when the sensors can show it
	knobs map[string]float64
}

// A bench is a machine whose knobs answer at once, and whose sensors do not.
type bench struct {
	channel.Driver
	sensors map[string]sensor
	arrays  map[string]arraySensor
	server  *busyServer // may be nil
	history []setting
	puts    []string
	maxStep float64
}

func newBench(sensors map[string]sensor, knobs ...string) *bench {
	start := setting{time.Now().Add(-time.Hour), map[string]float64{}}
	for _, knob := range knobs {
		start.knobs[knob] = 0
	}
	return &bench{sensors: sensors, history: []setting{start}}
}

func (b *bench) now() map[string]float64 { return b.history[len(b.history)-1].knobs }

func (b *bench) Put(_ context.Context, name string, value channel.Value) (<-chan error, error) {
	time.Sleep(200 * time.Microsecond)
	next := setting{time.Now(), map[string]float64{}}
	if b.server != nil {
		next.at = b.server.put()
	}
	for knob, x := range b.now() {
		next.knobs[knob] = x
	}
	next.knobs[name] = value.Number
	b.history, b.puts = append(b.history, next), append(b.puts, name+"="+value.String())
	answer := make(chan error, 1)
	answer <- nil
	return answer, nil
}

func (b *bench) Read(_ context.Context, names []string) []channel.Reading {
	time.Sleep(300 * time.Microsecond)
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		value, stamp := b.now()[name], b.history[len(b.history)-1].at
		if s, isSensor := b.sensors[name]; isSensor {
			value, stamp = b.sense(s)
		}
		readings[i] = channel.Reading{Channel: name, Value: channel.Number(value), Severity: channel.NoAlarm, Time: stamp, Server: "bench"}
		if a, isArray := b.arrays[name]; isArray {
			readings[i] = b.senseArray(name, a)
		}
	}
	return readings
}

func (b *bench) sense(s sensor) (value float64, stamp time.Time) {
	origin := b.history[0].at
	stamp = origin
	if s.period > 0 {
		phase := origin.Add(time.Duration(s.seed%1000) * s.period / 1000)
		stamp = phase.Add(time.Since(phase).Truncate(s.period))
	}
	dues := s.due(b.history)
	for _, due := range dues {
		if s.period == 0 && !due.After(time.Now()) {
			stamp = due
		}
	}
	value = s.of(b.history[0].knobs)
	for i, h := range b.history[1:] {
		if since := stamp.Sub(dues[i+1]); since >= 0 {
			share := 1.0
			if s.rise > 0 {
				share = 1 - math.Exp(-since.Seconds()/s.rise.Seconds())
			} else if s.shape != nil {
				share = s.shape(since.Seconds())
			}
			value += share * (s.of(h.knobs) - s.of(b.history[i].knobs))
		}
	}
	random := rand.New(rand.NewPCG(s.seed, uint64(stamp.UnixNano())))
	return value + s.noise*random.NormFloat64() + s.drift*(stamp.Sub(origin)-time.Hour).Seconds(), stamp
}

// quietHost never interrupts.
type quietHost struct{}

func (quietHost) Ready(ctx context.Context) error                           { return context.Cause(ctx) }
func (quietHost) RideOut(_ context.Context, err error, _ bool) error        { return err }
func (quietHost) Idle() func()                                              { return func() {} }
func (quietHost) Arrived(context.Context, []writer.Setting, []string) error { return nil }
func (quietHost) Progress() error                                           { return nil }
func (quietHost) Follow(*measure.Table, int) error                          { return nil }
func (quietHost) Retake() error                                             { return nil }

// tablesOnly saves no pictures, which would take most of a test's time.
type tablesOnly string

func (dir tablesOnly) Create(name string) (*os.File, string, error) {
	file, err := os.Create(filepath.Join(string(dir), name))
	return file, filepath.Join(string(dir), name), err
}

func (dir tablesOnly) Stream(name string) (*os.File, string, error) {
	file, err := os.OpenFile(filepath.Join(string(dir), name), os.O_RDWR|os.O_CREATE, 0o666)
	return file, filepath.Join(string(dir), name), err
}

func (tablesOnly) Save(name string, _ func(io.Writer) error) (string, error) { return name, nil }

func parse(t *testing.T, text string) Action {
	t.Helper()
	tree, err := userfile.Data(text)
	if err != nil {
		t.Fatal(err)
	}
	a, err := Decode(tree)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// stage lays actions out on the bench, and opens a writer on their envelope.
func (b *bench) stage(t *testing.T, actions ...Action) *Stage {
	t.Helper()
	survey := Survey{Targets: map[string]*envelope.Target{}}
	var approved envelope.Envelope
	for knob, x := range b.now() {
		survey.Targets[knob] = &envelope.Target{ID: knob, Channel: knob, Now: channel.Number(x), Old: channel.Number(x), Range: &channel.Range{Min: -10, Max: 10},
			Info: channel.Info{Kind: channel.KindNumber}, Rule: limits.Rule{Writable: true, Restore: true, Min: new(-10.0), Max: new(10.0), MaxStep: b.maxStep}}
		approved.Targets = append(approved.Targets, *survey.Targets[knob])
	}
	var sensors []string
	for name := range b.sensors {
		sensors = append(sensors, name)
	}
	for name := range b.arrays {
		sensors = append(sensors, name)
	}
	survey.Readings = channel.ByName(b.Read(t.Context(), sensors))
	layout := NewLayout(survey, false)
	for i, a := range actions {
		if err := layout.Add(i+1, a); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range layout.Steps {
		approved.Steps = append(approved.Steps, step.Step)
	}
	w := writer.Open(t.Context(), writer.Config{Driver: b, Timeout: time.Second, Halted: t.Context(), MayPut: func() error { return nil }}, approved)
	return &Stage{Survey: survey, Writer: w, Meter: measure.NewMeter(w, survey.Readings, nil), Driver: b, Host: quietHost{}, Files: tablesOnly(t.TempDir()),
		Steps: layout.Steps, Result: &report.Result{}, Scalars: map[string]any{}}
}

func (b *bench) run(t *testing.T, texts ...string) (*Stage, error) {
	t.Helper()
	var actions []Action
	for _, text := range texts {
		actions = append(actions, parse(t, text))
	}
	s := b.stage(t, actions...)
	for _, a := range actions {
		if err := s.Run(t.Context(), a); err != nil {
			return s, err
		}
	}
	return s, nil
}
