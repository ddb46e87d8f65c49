//go:build linux

package campaign

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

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

	undoFaults []string // those that came while its first undo's process lived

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
			a = action{Type: "scan", Channel: knob, Start: a.Value, Stop: new(*a.Value + 1), Steps: 17, Dwell: 0.01, Read: []string{e.scheme + knob + ":RB"}}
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

func (e *episode) play() {
	e.draft()
	e.set(e.old)
	entered := e.proxy.entered()
	text, _ := json.Marshal(map[string]any{"actions": e.actions})
	testenv.WriteFiles(e.t, e.dir, map[string]string{"plan.json": strings.ReplaceAll(string(text), `"channel":"`, `"channel":"`+e.scheme)})
	e.plan = e.start("plans", "run", "plan.json")
	strikes := 0
	select {
	case <-e.plan.ended:
	case ask := <-e.plan.asks:
		if e.id = ask[1]; len(e.writes()) > 0 {
			e.breaks(approved, "%v came before any decision", e.writes())
		}
		e.decide(ask[0])
		strikes = 1 + e.random.IntN(2)
	}
	e.faults = append(e.faults, e.beset(e.plan, e.id, strikes, 8)...)
	log := e.writes()
	e.judgeWrites(log)
	e.judgeReport(log)
	e.recover(log)
	all := e.writes()
	e.judgeSteps(all)
	if logged := len(slices.DeleteFunc(all, func(w write) bool { return w.restart })); logged > e.proxy.entered()-entered {
		e.breaks(stopped, "the IOC logged %d writes, and the proxy counted %d, so it cannot vouch for a stop", logged, e.proxy.entered()-entered)
	}
}
