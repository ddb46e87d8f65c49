package plan

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

var meddledPlans = flag.Int("meddled", 200, "how many plans meet another client's writes")

// meddled stands in for a machine where, just before any read, another client may move that knob or the beam may drop.
// Tandem can thus see every change, and each put is held against what the knob really was.
type meddled struct {
	channel.Driver
	sync.Mutex
	random  *rand.Rand
	busy    bool
	values  map[string]float64
	changes int // that the other client has yet to make
	dropped int // reads of the beam until it is back
	puts    []meddledPut
	story   []string
}

type meddledPut struct {
	name     string
	from, to float64
}

func (m *meddled) Close() error { return nil }

func (m *meddled) Watch(ctx context.Context, _ []string) <-chan channel.Reading {
	silent := make(chan channel.Reading)
	context.AfterFunc(ctx, func() { close(silent) })
	return silent
}

func (m *meddled) Resolve(_ context.Context, names []string) []channel.Info {
	return cells(names, func(name string) channel.Info { return channel.Info{Canonical: name, Kind: channel.KindNumber} })
}

func (m *meddled) Read(_ context.Context, names []string) []channel.Reading {
	m.Lock()
	defer m.Unlock()
	return cells(names, func(name string) channel.Reading {
		switch {
		case name == "BEAM":
			if m.dropped = max(m.dropped-1, 0); m.busy && len(m.story) < 30 && m.random.IntN(20) == 0 {
				m.dropped = 2
			}
			if m.values[name] = float64(1 - min(m.dropped, 1)); m.dropped > 0 {
				m.story = append(m.story, "no beam")
			}
		// A change to the knob that was written last mostly just ends the plan, so it is the rarer one.
		case m.busy && m.changes > 0 && m.random.IntN(map[bool]int{true: 40, false: 3}[name == m.puts[len(m.puts)-1].name]) == 0:
			m.values[name], m.dropped = float64(m.random.IntN(41)-20)/2, 2*m.random.IntN(2)
			m.changes--
			m.story = append(m.story, fmt.Sprint("another's ", name, "=", m.values[name]))
		}
		return channel.Reading{Value: channel.Number(m.values[name]), Severity: channel.NoAlarm, Instant: true}
	})
}

func (m *meddled) Put(_ context.Context, name string, value channel.Value) (<-chan error, error) {
	m.Lock()
	defer m.Unlock()
	m.puts, m.story = append(m.puts, meddledPut{name, m.values[name], value.Number}), append(m.story, name+"="+value.String())
	m.values[name], m.busy = value.Number, true
	answer := make(chan error, 1)
	answer <- nil
	return answer, nil
}

func meddledPlan(random *rand.Rand, knobs []string) string {
	value := func() int { return random.IntN(13) - 6 }
	var actions []string
	for range 2 + random.IntN(3) {
		i := random.IntN(len(knobs))
		knob, other := knobs[i], knobs[(i+1)%len(knobs)]
		actions = append(actions, []string{
			write(knob, fmt.Sprint(value())),
			fmt.Sprintf("{type: write, writes: [{channel: %s, value: %d}, {channel: %s, value: %d}]}", knob, value(), other, value()),
			fmt.Sprintf("{type: scan, channel: %s, values: [%d, %d, %d], read: %s}", knob, value(), value(), value(), other),
			fmt.Sprintf("{type: scan, channel: %s, values: [%d, %d], outer: {channel: %s, values: [%d, %d]}}", knob, value(), value(), other, value(), value()),
			fmt.Sprintf("{type: cycle, channel: %s, low: -6, high: 6, cycles: 1, value: %d}", knob, value()),
			fmt.Sprintf("{type: optimize, knobs: [{channel: %s, min: -2, max: 3}], objective: {goal: minimize, read: %s}, max_evaluations: 4}", knob, other),
		}[random.IntN(6)])
	}
	return fmt.Sprintf("{guards: [{channel: BEAM, above: 0.5, park: %t}], actions: %s}", random.IntN(2) == 0, list(actions...))
}

func TestWhateverAnotherClientDoesEachPutKeepsToItsLimitsAndItsApproval(t *testing.T) {
	t.Parallel()
	const limit, overshoot = 9.0, 1.0
	knobs, m := []string{"A", "B"}, &meddled{}
	r := newRig(t, storetest.SQLite(t), "sim", "", map[string]channel.Opener{"sim": func() (channel.Driver, error) { return m, nil }})
	r.ctx = t.Context()
	endings := map[run.State]int{}
	for seed := range *meddledPlans {
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		m.Lock()
		m.random, m.busy, m.values, m.dropped, m.puts, m.story = rand.New(rand.NewPCG(2, uint64(seed))), false, map[string]float64{}, 0, nil, nil
		m.changes = 1 + seed%3/2
		var limits strings.Builder
		for _, knob := range knobs {
			m.values[knob] = float64(random.IntN(13) - 6)
			fmt.Fprintf(&limits, "[%s]\nmin = %v\nmax = %v\ntimeout = 0.01\n%s\n%s\n%s\n", knob, -limit, limit, []string{"", "max_step = 2.5"}[random.IntN(2)],
				[]string{"", "", fmt.Sprint("approach = \"below\"\novershoot = ", overshoot)}[random.IntN(3)], []string{"", "", "", "restore = false"}[random.IntN(4)])
		}
		m.Unlock()
		r.setLimits(limits.String())
		text := meddledPlan(random, knobs)
		proposal, err := r.machine.Check(r.ctx, *r.parse(text))
		if err != nil {
			continue
		}
		j := r.start(text)
		r.ok(<-j.driven)
		ended, err := r.runner.Keep(r.ctx, j.id, bob)
		r.ok(err)
		endings[ended.State]++

		m.Lock()
		breach := func(format string, args ...any) {
			t.Fatalf("seed %d: %s\n%s\n%s\n%s\n%v", seed, fmt.Sprintf(format, args...), text, shown(proposal), strings.Join(m.story, ", "), ended.Error)
		}
		for _, p := range m.puts {
			target := proposal.survey.Targets[p.name]
			covered := target.Range.Widened(target.Old)
			if strings.Contains(shown(proposal), p.name+" is approached from below, so a way back may overshoot by 1") {
				covered.Min -= overshoot
			}
			switch {
			case math.Abs(p.to) > limit || !covered.Holds(p.to):
				breach("%s=%v is outside %v", p.name, p.to, covered)
			case target.Rule.MaxStep > 0 && math.Abs(p.to-p.from) > target.Rule.MaxStep+1e-9:
				breach("%s went from %v to %v in one step", p.name, p.from, p.to)
			}
		}
		for _, left := range ended.Rollback {
			if left.State == writer.Restored && left.Value != m.values[left.Channel] {
				breach("%s is said to be restored, but is at %v", left.Channel, m.values[left.Channel])
			}
		}
		m.Unlock()
	}
	if t.Log(endings); endings[run.Done] == 0 || endings[run.Failed] == 0 {
		t.Errorf("the plans ended only %v", endings)
	}
}
