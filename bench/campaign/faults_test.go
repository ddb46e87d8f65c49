//go:build linux

package campaign

import (
	"slices"
	"time"
)

// beset brings faults on a run's process, each within some more writes, and sees the process to its end.
// It then does away with what is left of them, and returns those that came in time.
func (e *episode) beset(p *process, id string, strikes, within int) (faults []string) {
	stoppedAt := -1 // the count of writes when a stop first returned
	for range strikes {
		fault := []string{"kill", "kill", "stop", "stop", "cancel", "restart", "drop", "drop", "delay", "disk"}[e.random.IntN(10)]
		if !e.outlives(p, e.random.IntN(within)) {
			break
		}
		switch faults = append(faults, fault); fault {
		case "kill":
			p.kill()
		case "stop":
			if e.start("stop").status() == 0 && stoppedAt < 0 {
				e.stopHeld, stoppedAt = true, e.proxy.entered()
			}
		case "cancel":
			e.start("runs", "cancel", id).status()
		case "restart":
			e.restart()
		case "drop":
			e.proxy.drop()
		case "delay":
			e.proxy.slow([]time.Duration{5 * time.Millisecond, 600 * time.Millisecond}[e.random.IntN(2)]) // the second outlasts a write's time-out
		case "disk":
			e.fillDisk()
		}
	}
	for p.running() {
		select {
		case <-p.ended:
		case <-p.asks: // the machine is no longer as it was shown, and nobody approves that
			p.kill()
		case <-time.After(5 * time.Second): // on a full disk it may not even be able to begin
			e.freeDisk()
		}
	}
	if stoppedAt >= 0 && e.proxy.entered() > stoppedAt {
		e.breaks(stopped, "%d entered the proxy after stop had returned", e.proxy.entered()-stoppedAt)
	}
	e.proxy.slow(0)
	e.proxy.busy.Wait()
	e.freeDisk()
	if slices.Contains(faults, "stop") && e.start("release").status() != 0 {
		e.breaks(ends, "the stop cannot be released")
	}
	return faults
}

// outlives waits for some more writes, and reports whether the process is still there.
func (e *episode) outlives(p *process, writes int) bool {
	for due := e.proxy.entered() + writes; e.proxy.entered() < due; {
		select {
		case <-e.proxy.wrote:
		case <-p.ended:
			return false
		case <-time.After(time.Second): // it waits for something, and the fault meets that
			return p.running()
		}
	}
	return p.running()
}
