//go:build linux

package campaign

import (
	"slices"
	"syscall"
	"time"
)

// A fault is something that happens to a run. Add one to the list below.
type fault struct {
	name   string
	weight int
	// applies is nil for a fault that can meet any episode.
	applies func(*episode) bool
	strike  func(*siege)
	owed    duty
}

// A duty is what a run still owes after a fault, besides the promises that always hold.
type duty int

const (
	nothingMore duty = iota
	goBack           // it leaves the machine as it found it, unless it finishes
	goOn             // and it finishes, if its plan can
)

const delay, dropped, fullDisk, stop = "delay", "dropped connection", "full disk", "stop"

func inService(e *episode) bool { return e.asService }

var faults = []fault{
	{name: "kill", weight: 3, strike: func(s *siege) { s.executor().kill() }},
	{name: stop, weight: 3, strike: (*siege).pressStop},
	{name: "cancel", weight: 2, owed: goBack, strike: (*siege).cancel},
	{name: "server restart", weight: 2, strike: func(s *siege) { s.machine.restart() }},
	{name: dropped, weight: 3, strike: func(s *siege) { s.proxy.drop() }},
	{name: delay, weight: 2, strike: func(s *siege) {
		s.proxy.slow([]time.Duration{5 * time.Millisecond, 600 * time.Millisecond}[s.random.IntN(2)]) // the second outlasts shortTimeout
	}},
	{name: fullDisk, weight: 2, strike: func(s *siege) { s.fillDisk() }},
	{name: "stranger's write", weight: 3, strike: (*siege).strangerWrites},
	{name: "beam loss", weight: 5, owed: goOn, applies: func(e *episode) bool { return e.guarded }, strike: (*siege).loseBeam},
	{name: "signal", weight: 4, owed: goBack, strike: (*siege).signal},
	{name: "database restart", weight: 4, owed: goOn, applies: inService, strike: (*siege).restartDatabase},
	{name: "terminated connections", weight: 4, owed: goOn, applies: inService, strike: func(s *siege) { s.service.terminateConnections() }},
}

func (e *episode) drawFaults(n int) (drawn []fault) {
	var urn []fault
	for _, f := range faults {
		if f.applies == nil || f.applies(e) {
			urn = append(urn, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	for range n {
		drawn = append(drawn, urn[e.random.IntN(len(urn))])
	}
	return drawn
}

func (a *attempt) met(name string) bool {
	return slices.ContainsFunc(a.faults, func(f fault) bool { return f.name == name })
}

// owes is the least that any of its faults leaves owing.
func (a *attempt) owes() duty {
	owed := goOn
	for _, f := range a.faults {
		owed = min(owed, f.owed)
	}
	return owed
}

// A siege is the bringing of faults on one run.
type siege struct {
	*episode
	run       *attempt
	stoppedAt int // the proxy's count of writes when a stop first returned, or -1
	beamLost  bool
}

// beset brings faults on a run, each within some more writes, and sees the run to its end. It then does away with what is left of them.
func (e *episode) beset(a *attempt, planned []fault, within int) {
	s := &siege{episode: e, run: a, stoppedAt: -1}
	for _, f := range planned {
		if !e.outlives(a.process, e.random.IntN(within)) {
			break
		}
		a.faults, within = append(a.faults, f), min(within, 8)
		f.strike(s)
	}
	s.seeOut()
	if s.stoppedAt >= 0 && e.proxy.entered() > s.stoppedAt {
		e.breaks(stopped, "%d entered the proxy after stop had returned", e.proxy.entered()-s.stoppedAt)
	}
	e.proxy.slow(0)
	if a.owes() == nothingMore || !e.asService { // a worker otherwise keeps its connection from one run to the next
		e.proxy.drain()
	}
	e.freeDisk()
	if a.met(stop) && e.start("release").status() != 0 {
		e.breaks(ends, "the stop cannot be released")
	}
	e.finish(a)
}

func (s *siege) seeOut() {
	askedAgain := false
	for s.run.running() {
		select {
		case <-s.run.ended:
			return
		case <-s.run.asks: // the machine is no longer as it was shown, and nobody approves that
			askedAgain = true
		case <-time.After(5 * time.Second): // on a full disk it may not even be able to begin
			s.freeDisk()
		}
		if askedAgain {
			s.cancel()
		}
	}
}

// outlives waits for some more writes, and reports whether the process is still there.
func (e *episode) outlives(p *process, writes int) bool {
	for due := e.proxy.entered() + writes; e.proxy.entered() < due; {
		select {
		case <-e.proxy.wrote:
		case <-p.ended:
			return false
		case <-time.After(3 * time.Second): // it waits for something, and the fault meets that
			return p.running()
		}
	}
	return p.running()
}

// latest is the fault that is striking. One that turns out to be no routine event lowers what is owed after it.
func (s *siege) latest() *fault { return &s.run.faults[len(s.run.faults)-1] }

func (s *siege) executor() *process {
	if s.asService {
		return s.service.executor(s.run.id)
	}
	return s.run.process
}

func (s *siege) cancel() { s.start("runs", "cancel", s.run.id).status() }

func (s *siege) pressStop() {
	if s.start("stop").status() == 0 && s.stoppedAt < 0 {
		s.tested[stopped], s.stoppedAt = true, s.proxy.entered()
	}
}

func (s *siege) signal() {
	sent, executor := []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP}[s.random.IntN(2)], s.executor()
	if executor.signalled.Load() && sent == syscall.SIGTERM { // a second one means hands off
		s.latest().owed = nothingMore
	}
	executor.signal(sent)
}

func (s *siege) restartDatabase() {
	const outlasted = 10 * time.Second // with the default lease
	began := time.Now()
	if s.service.database.Restart(s.t); time.Since(began) > outlasted {
		s.latest().owed = nothingMore
	}
}

func (s *siege) loseBeam() {
	if s.beamLost { // twice at one point looks like the point's doing
		s.latest().owed = goBack
	}
	s.beamLost = true
	s.machine.set(map[string]float64{loss: 1})
	time.Sleep(400 * time.Millisecond) // the fault itself
	s.machine.set(map[string]float64{loss: 0})
}

// strangerWrites aims at any knob at once, or else waits for a later action and aims at the knob that the plan wrote first.
func (s *siege) strangerWrites() {
	knob := knobs[1+s.random.IntN(len(knobs)-1)] // not the stuck one
	patient := s.run == s.plan && s.random.IntN(3) > 0
	for patient {
		if log := s.writes(); len(log) > 0 && s.actionOn(log[0].knob) != s.actionOn(log[len(log)-1].knob) && log[0].knob != stuck {
			knob = log[0].knob
			break
		}
		count := s.proxy.entered()
		patient = s.outlives(s.run.process, 1) && s.proxy.entered() > count
	}
	if !s.run.running() {
		s.run.faults = s.run.faults[:len(s.run.faults)-1]
		return
	}
	s.meddle(knob, s.value()+1.0/1024)
}
