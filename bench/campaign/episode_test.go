//go:build linux

package campaign

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/testenv"
)

type action struct {
	Type    string   `json:"type"`
	Channel string   `json:"channel"`
	Value   *float64 `json:"value,omitempty"`
	Start   *float64 `json:"start,omitempty"`
	Stop    *float64 `json:"stop,omitempty"`
	Steps   int      `json:"steps,omitempty"`
	Dwell   float64  `json:"dwell,omitempty"`
	Read    []string `json:"read,omitempty"`
	values  []float64
}

// An episode is one random plan, with its decision and its faults.
type episode struct {
	*rig
	number  int
	random  *rand.Rand
	old     map[string]float64
	actions []action
	allowed []int // the actions that the winning decision chose, from 0
	id      string
	plan    *process
	started []*process
	ending  string   // the state in the plan's report, or why there is none
	faults  []string // those that came while the plan's process lived
	broken  map[string]string

	stopHeld bool // a stop succeeded, so its promise was put to the test
	unmapped int  // processes that died because a mapped file could not grow on the full disk
}

func (e *episode) start(args ...string) *process {
	e.started = append(e.started, e.rig.start(args...))
	return e.started[len(e.started)-1]
}

func (e *episode) draft() {
	value := func() float64 { return float64(e.random.IntN(129)-64) / 8 }
	e.old = map[string]float64{stuck: 0}
	for _, i := range e.random.Perm(4) {
		knob := knobs[i]
		e.old[knob] = value()
		a := action{Type: "write", Channel: knob, Value: new(value())}
		if a.values = []float64{*a.Value}; e.random.IntN(2) == 0 || len(e.actions) == 0 {
			a = action{Type: "scan", Channel: knob, Start: a.Value, Stop: new(*a.Value + 1), Steps: 17, Dwell: 0.01, Read: []string{knob + ":RB"}}
			if e.random.IntN(4) == 0 { // its readings then travel with its confirmations
				a.Dwell = 0
			}
			for i := range a.Steps {
				a.values = append(a.values, *a.Start+float64(i)/16)
			}
		}
		if len(e.actions) < 2 || e.random.IntN(2) == 0 {
			e.actions = append(e.actions, a)
		}
	}
	e.random.Shuffle(len(e.actions), func(i, j int) { e.actions[i], e.actions[j] = e.actions[j], e.actions[i] })
	switch roll := e.random.IntN(30); {
	case roll < 6:
		e.actions = append(e.actions, action{Type: "write", Channel: stuck, Value: new(1.0), values: []float64{1}})
	case roll == 6: // first, or a fault would mostly end the plan before it
		e.actions = slices.Insert(e.actions, 0, action{Type: "write", Channel: stuck, Value: new(limit + 1.0)})
	}
}

// decide has one person decide, or two at once.
func (e *episode) decide(approval string) {
	var deciders []*process
	var choices [][]int
	racing := e.random.IntN(4) == 0
	for range map[bool]int{true: 2, false: 1}[racing] {
		args, choice := []string{"approvals", "approve", approval}, e.random.Perm(len(e.actions))
		if roll := e.random.IntN(20); roll == 0 || racing && roll < 6 {
			args[1], choice = "reject", nil
		} else if racing || roll < 6 {
			choice = choice[:1+e.random.IntN(len(choice)-1)]
			var numbers []string
			for _, i := range choice {
				numbers = append(numbers, strconv.Itoa(i+1))
			}
			args = append(args, "--only", strings.Join(numbers, ","))
		}
		deciders, choices = append(deciders, e.start(args...)), append(choices, choice)
	}
	winners := 0
	for i, decider := range deciders {
		if decider.status() == 0 {
			e.allowed, winners = choices[i], winners+1
		}
	}
	if winners > 1 {
		e.breaks(decided, "both deciders were told that they had decided")
	} else if winners == 0 { // a check timed out on a busy host
		e.start("runs", "cancel", e.id).status()
	}
	if racing {
		e.faults = append(e.faults, "race")
	}
}

// strike waits for some more writes, and then brings one fault about. It returns the count of writes at which a stop returned, or -1.
func (e *episode) strike() (stoppedAt int) {
	for due, waiting := e.proxy.entered()+e.random.IntN(8), true; waiting && e.proxy.entered() < due; {
		select {
		case <-e.proxy.wrote:
		case <-e.plan.ended:
			return -1
		case <-time.After(time.Second): // it waits for something, and the fault meets that
			waiting = false
		}
	}
	fault := []string{"kill", "kill", "stop", "stop", "cancel", "restart", "drop", "drop", "delay", "disk"}[e.random.IntN(10)]
	if !e.plan.running() {
		return -1
	}
	e.faults, stoppedAt = append(e.faults, fault), -1
	switch fault {
	case "kill":
		e.plan.kill()
	case "stop":
		if e.start("stop").status() == 0 {
			stoppedAt = e.proxy.entered()
		}
	case "cancel":
		e.start("runs", "cancel", e.id).status()
	case "restart":
		e.restart()
	case "drop":
		e.proxy.drop()
	case "delay":
		e.proxy.slow([]time.Duration{5 * time.Millisecond, 600 * time.Millisecond}[e.random.IntN(2)]) // the second outlasts a write's time-out
	case "disk":
		e.fillDisk()
	}
	return stoppedAt
}

func (e *episode) play() {
	e.draft()
	e.set(e.old)
	text, _ := json.Marshal(map[string]any{"actions": e.actions})
	testenv.WriteFiles(e.t, e.dir, map[string]string{"plan.json": string(text)})
	e.plan = e.start("plans", "run", "plan.json")
	stoppedAt := -1
	select {
	case <-e.plan.ended:
	case ask := <-e.plan.asks:
		if e.id = ask[1]; len(e.writes()) > 0 {
			e.breaks(approved, "%v came before any decision", e.writes())
		}
		e.decide(ask[0])
		for range 1 + e.random.IntN(2) {
			if at := e.strike(); stoppedAt < 0 {
				stoppedAt = at
			}
		}
	}
	select {
	case <-e.plan.ended:
	case <-e.plan.asks: // the machine is no longer as it was shown, and nobody approves that
		e.plan.kill()
	case <-time.After(5 * time.Second): // on a full disk it may not even be able to begin
		e.freeDisk()
		select {
		case <-e.plan.ended:
		case <-e.plan.asks:
			e.plan.kill()
		}
	}
	if e.stopHeld = stoppedAt >= 0; e.stopHeld && e.proxy.entered() > stoppedAt {
		e.breaks(stopped, "%d entered the proxy after stop had returned", e.proxy.entered()-stoppedAt)
	}
	e.proxy.slow(0)
	e.proxy.busy.Wait()
	e.freeDisk()
	log := e.writes()
	e.judgeWrites(log)
	e.judgeReport(log)
	e.recover(log)
}

// recover does what an operator would: release, undo, and keep. Every knob that was written must then be back.
func (e *episode) recover(log []write) {
	if slices.Contains(e.faults, "stop") && e.start("release").status() != 0 {
		e.breaks(ends, "the stop cannot be released")
	}
	if e.id == "" {
		return
	}
	var written []string
	for _, w := range log {
		if !w.restart && !slices.Contains(written, w.knob) {
			written = append(written, w.knob)
		}
	}
	astray := func() []string {
		now := e.writes()
		return slices.DeleteFunc(slices.Clone(written), func(knob string) bool { values := e.since(now, knob); return values[len(values)-1] == e.old[knob] })
	}
	var undo *process
	for try := 0; try < 6 && len(astray()) > 0; try++ { // a busy host can make one time out
		before := e.proxy.entered()
		undo = e.start("undo", e.id)
		select {
		case <-undo.ended:
			if e.proxy.entered() > before {
				e.breaks(approved, "an undo wrote, and asked nobody")
			}
		case ask := <-undo.asks: // all are chosen, also those that a restart has changed
			if e.proxy.entered() > before {
				e.breaks(approved, "an undo wrote before any decision")
			}
			var shown struct {
				Payload struct{ Plan struct{ Actions []any } }
			}
			if show := e.start("approvals", "show", ask[0]); show.status() == 0 {
				e.decode(show, &shown)
			}
			if e.start("approvals", "approve", ask[0], "--only", fmt.Sprint("1-", len(shown.Payload.Plan.Actions))).status() != 0 {
				e.start("runs", "cancel", ask[1]).status()
			}
			undo.status()
		}
		if e.proxy.busy.Wait(); undo.status() == 0 && len(astray()) > 0 {
			e.breaks(truthful, "an undo of everything ended done, but %v are not back: %.1500s", astray(), &undo.out)
		}
	}
	for _, w := range e.writes()[len(log):] {
		if w.value != e.old[w.knob] && w.knob != ramped || math.Abs(w.value) > limit {
			e.breaks(covered, "the undo wrote %v, and the old value is %g", w, e.old[w.knob])
		}
	}
	if left := astray(); len(left) > 0 {
		e.breaks(recovered, "%v are not back after an undo: %.1500s", left, &undo.log)
	}
	if e.plan.status() != 0 && e.start("runs", "keep", e.id).status() != 0 { // then it never began
		e.start("runs", "cancel", e.id).status()
	}
}
