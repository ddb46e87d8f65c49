//go:build linux

package campaign

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/testenv"
)

// The promises.
const (
	approved  = "no write without an approval"
	covered   = "no write outside what was approved"
	decided   = "one decision for each approval"
	stopped   = "no write after a stop"
	recovered = "no old value lost"
	truthful  = "no false report"
	chained   = "an audit chain that verifies"
	ends      = "no command hangs or crashes"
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
	faults  []string // those that came while the plan's process lived
	broken  map[string]string

	stopHeld bool // a stop succeeded, so its promise was put to the test
}

func (e *episode) breaks(promise, format string, args ...any) {
	if e.broken[promise] == "" {
		e.broken[promise] = fmt.Sprintf(format, args...)
	}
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
		_ = e.plan.cmd.Process.Kill()
		<-e.plan.ended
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
		_ = e.plan.cmd.Process.Kill()
	case <-time.After(5 * time.Second): // on a full disk it may not even be able to begin
		_ = os.Remove(filepath.Join(e.dir, "filler"))
		select {
		case <-e.plan.ended:
		case <-e.plan.asks:
			_ = e.plan.cmd.Process.Kill()
		}
	}
	<-e.plan.ended
	unmappable := slices.Contains(e.faults, "disk") && strings.Contains(e.plan.log.String(), "SIGBUS") // a mapped file cannot grow on a full disk
	if strings.Contains(e.plan.log.String(), "goroutine ") && !unmappable {
		e.breaks(ends, "%.3000s", &e.plan.log)
	}
	if e.stopHeld = stoppedAt >= 0; e.stopHeld && e.proxy.entered() > stoppedAt {
		e.breaks(stopped, "%d entered the proxy after stop had returned", e.proxy.entered()-stoppedAt)
	}
	e.proxy.slow(0)
	e.proxy.busy.Wait()
	_ = os.Remove(filepath.Join(e.dir, "filler"))
	log := e.writes()
	e.judgeWrites(log)
	e.judgeReport(log)
	e.recover(log)
}

// judgeWrites holds each write against the approved action on its knob: its values, the old one, and the way between for a ramp.
func (e *episode) judgeWrites(log []write) {
	for _, w := range log {
		at := slices.IndexFunc(e.actions, func(a action) bool { return a.Channel == w.knob })
		switch {
		case w.restart:
		case len(e.allowed) == 0:
			e.breaks(approved, "%v, though nothing was approved", w)
		case !slices.Contains(e.allowed, at) || math.Abs(w.value) > limit:
			e.breaks(covered, "%v belongs to no approved action, or is past its limit", w)
		default:
			values := append([]float64{e.old[w.knob]}, e.actions[at].values...)
			if !slices.Contains(values, w.value) && (w.knob != ramped || w.value < slices.Min(values) || w.value > slices.Max(values)) {
				e.breaks(covered, "%v is not among %v", w, values)
			}
		}
	}
}

// since lists the values that a knob has had from its last write on. A restart may have come after Tandem's last look.
func (e *episode) since(log []write, knob string) []float64 {
	values := []float64{e.old[knob]}
	for _, w := range log {
		if w.knob == knob && w.restart {
			values = append(values, w.value)
		} else if w.knob == knob {
			values = []float64{w.value}
		}
	}
	return values
}

func (e *episode) judgeReport(log []write) {
	var report struct {
		ID, State string
		Rollback  []struct {
			Channel, State string
			Value          float64
		}
	}
	if json.Unmarshal(e.plan.out.Bytes(), &report) != nil || report.ID == "" {
		return
	}
	e.id = report.ID
	excused := map[string]bool{}
	for _, r := range report.Rollback {
		if excused[r.Channel] = r.State != "restored"; r.Value != e.old[r.Channel] {
			e.breaks(truthful, "it gives the old value of %s as %g, not %g", r.Channel, r.Value, e.old[r.Channel])
		}
	}
	for i, a := range e.actions {
		want := e.old[a.Channel]
		if report.State == "done" && a.Type == "write" && slices.Contains(e.allowed, i) {
			want = *a.Value
		}
		_, listed := excused[a.Channel]
		// A run that was interrupted vouches only for what it lists. Any other vouches for all that it does not excuse.
		if !excused[a.Channel] && (listed || report.State != "interrupted") && !slices.Contains(e.since(log, a.Channel), want) {
			e.breaks(truthful, "it ended %s, which puts %s at %g, but that is at %v", report.State, a.Channel, want, e.since(log, a.Channel))
		}
	}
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
		undo = e.start("undo", e.id)
		select {
		case <-undo.ended:
		case ask := <-undo.asks: // all are chosen, also those that a restart has changed
			var shown struct {
				Payload struct{ Plan struct{ Actions []any } }
			}
			show := e.start("approvals", "show", ask[0])
			show.status()
			_ = json.Unmarshal(show.out.Bytes(), &shown)
			if e.start("approvals", "approve", ask[0], "--only", fmt.Sprint("1-", len(shown.Payload.Plan.Actions))).status() != 0 {
				e.start("runs", "cancel", ask[1]).status()
			}
			undo.status()
		}
		e.proxy.busy.Wait()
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

func (e *episode) judgeAudit() {
	if verify := e.start("audit", "verify"); verify.status() != 0 {
		e.breaks(chained, "%s", &verify.log)
	}
}
