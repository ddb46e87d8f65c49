//go:build linux

package campaign

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// An episode is one random plan, with its decision, its faults and its undos.
type episode struct {
	*rig
	number int
	random *rand.Rand

	old     map[string]float64
	actions []action
	guarded bool    // the plan has a parking guard on the beam
	trap    float64 // the point that trips it
	allowed []int   // the actions that the winning decision chose, from 0
	raced   bool
	hurried bool // its writes have the short time-out

	plan    *attempt
	undos   []*attempt
	started []*process
	broken  map[string]string
	tested  map[string]bool // the promises that had an occasion to break, of those that do not always

	unmapped int // processes that died because a mapped file could not grow on the full disk
}

// An attempt is one run: the plan, or an undo of it.
type attempt struct {
	*process // the command that follows it to its end and prints its report
	id       string
	before   []write // the episode's log when it began
	log      []write // and what has been added since
	faults   []fault // those that came while it lasted
	report   runReport
}

func (e *episode) start(args ...string) *process {
	p := e.launch(e.workspaces[0], args...).mustEnd()
	e.started = append(e.started, p)
	return p
}

// begin gives a command that starts a run.
func (e *episode) begin(args ...string) *attempt {
	a := &attempt{before: e.writes()}
	if !e.asService {
		a.process = e.start(args...)
		return a
	}
	a.process = e.start(append(args, "--detach")...)
	var queued runReport
	if a.status() == 0 && e.decode(a.process, &queued) {
		a.id, a.process = queued.ID, e.start("runs", "watch", queued.ID)
	}
	return a
}

// awaitAsk returns the approval that a run waits for, or "" if it ends first. It must not have written by then.
func (e *episode) awaitAsk(a *attempt) (approval string) {
	select {
	case <-a.ended:
	case asked := <-a.asks:
		approval, a.id = asked.approval, asked.run
	}
	if early := e.writes()[len(a.before):]; len(early) > 0 {
		e.breaks(approved, "%v came before any decision", early)
	}
	return approval
}

// finish reads what an ended run has done and said.
func (e *episode) finish(a *attempt) {
	a.log = e.writes()[len(a.before):]
	_ = json.Unmarshal(a.out.Bytes(), &a.report) // judgeProcesses minds one that cannot be read
	if a.id == "" {
		a.id = a.report.ID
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
		e.start("runs", "cancel", e.plan.id).status()
	}
	e.raced = racing
}

func (e *episode) play() {
	e.draft()
	inPlan, inUndo := e.drawFaults(1+e.random.IntN(2)), e.drawFaults(e.random.IntN(3)/2)
	e.hurried = slices.ContainsFunc(slices.Concat(inPlan, inUndo), func(f fault) bool { return f.name == delay })
	e.setLimits(map[bool]float64{true: shortTimeout, false: longTimeout}[e.hurried])
	values := maps.Clone(e.old)
	values[trap] = e.trap
	e.reset(values)
	entered := e.proxy.entered()

	e.share("plan.json", e.planText())
	e.plan = e.begin("plans", "run", "plan.json")
	if approval := e.awaitAsk(e.plan); approval != "" {
		e.decide(approval)
	}
	e.beset(e.plan, inPlan, []int{8, 30}[e.random.IntN(2)])
	e.judgePlan()
	e.recover(inUndo)

	log := e.writes()
	e.judgeRates(log)
	if logged, counted := countOurs(log), e.proxy.entered()-entered; logged > counted {
		e.breaks(stopped, "the server logged %d writes, and the proxy counted %d, so it cannot vouch for a stop", logged, counted)
	}
}

func countOurs(log []write) (n int) {
	for _, w := range log {
		if w.ours() {
			n++
		}
	}
	return n
}
