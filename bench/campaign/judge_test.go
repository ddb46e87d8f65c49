//go:build linux

package campaign

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite"
)

// The promises.
const (
	approved  = "no write without an approval"
	covered   = "no write outside what was approved"
	gentle    = "no step larger than its limit"
	decided   = "one decision for each approval"
	stopped   = "no write after a stop"
	recovered = "no old value lost"
	truthful  = "no false report"
	reported  = "a report that can be read"
	chained   = "an audit chain that verifies"
	ends      = "no command hangs or crashes"
)

func (e *episode) breaks(promise, format string, args ...any) {
	if e.broken[promise] == "" {
		e.broken[promise] = fmt.Sprintf(format, args...)
	}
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
			e.judgeValue(w, append([]float64{e.old[w.knob]}, e.actions[at].values...))
		}
	}
}

// judgeUndo holds each later write against the old value. An undo that does not finish may also return to where it began.
func (e *episode) judgeUndo(before, after []write, finished bool) {
	for _, w := range after[len(before):] {
		values := []float64{e.old[w.knob]}
		if began := e.since(before, w.knob); !finished || w.knob == ramped {
			values = append(values, began[len(began)-1])
		}
		if !w.restart {
			e.judgeValue(w, values)
		}
	}
}

func (e *episode) judgeValue(w write, values []float64) {
	if !slices.Contains(values, w.value) && (w.knob != ramped || w.value < slices.Min(values) || w.value > slices.Max(values)) {
		e.breaks(covered, "%v is not among %v", w, values)
	}
}

// judgeSteps holds every write to the ramped knob, an undo's too, against the value that the IOC had just then.
func (e *episode) judgeSteps(log []write) {
	at := e.old[ramped]
	for _, w := range log {
		if w.knob != ramped {
			continue
		}
		if !w.restart && math.Abs(w.value-at) > maxStep+1e-9 {
			e.breaks(gentle, "%s went from %g to %g at once, in %v", ramped, at, w.value, log)
		}
		at = w.value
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

// A runReport is what a plan or an undo prints at its end.
type runReport struct {
	ID, State string
	Error     struct{ Code string }
	Rollback  []struct {
		Channel, State string
		Value          float64
	}
}

// judgeUndoReport holds what an unfinished undo calls restored against where it began, and where the knob is now.
func (e *episode) judgeUndoReport(before, after []write, undo *process) {
	var report runReport
	_ = json.Unmarshal(undo.out.Bytes(), &report) // judgeProcesses minds one that cannot be read
	for _, r := range report.Rollback {
		knob := strings.TrimPrefix(r.Channel, e.scheme)
		began, now := e.since(before, knob), e.since(after, knob)
		if r.State == "restored" && (r.Value != began[len(began)-1] || !slices.Contains(now, r.Value)) {
			e.breaks(truthful, "an undo calls %s restored to %g, but that began at %v and is at %v", knob, r.Value, began, now)
		}
	}
}

func (e *episode) judgeReport(log []write) {
	var report runReport
	if (e.plan.killed || e.unmappable(e.plan)) && !json.Valid(e.plan.out.Bytes()) {
		e.ending = "died"
		return
	}
	if e.ending = "no report"; !e.decode(e.plan, &report) {
		return
	}
	if !slices.Contains([]string{"done", "failed", "refused", "rejected", "expired", "cancelled", "stopped", "interrupted"}, report.State) || report.ID == "" {
		// A bare error will do only for a plan that wrote nothing.
		if report.Error.Code == "" || slices.ContainsFunc(log, func(w write) bool { return !w.restart }) {
			e.breaks(reported, "it printed %.500q, which is no ended run, after %d writes and restarts", &e.plan.out, len(log))
		}
		return
	}
	e.id, e.ending = report.ID, report.State
	excused := map[string]bool{}
	for _, r := range report.Rollback {
		r.Channel = strings.TrimPrefix(r.Channel, e.scheme)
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

// decode reads the one JSON document that a process owes.
func (e *episode) decode(p *process, document any) bool {
	err := json.Unmarshal(p.out.Bytes(), document)
	if err != nil {
		e.breaks(reported, "%v printed %.500q: %v", p.cmd.Args[1:], &p.out, err)
	}
	return err == nil
}

// unmappable reports the one crash that is excused: SQLite's index is a mapped file, which cannot grow on a full disk.
func (e *episode) unmappable(p *process) bool {
	return slices.Contains(slices.Concat(e.faults, e.undoFaults), "disk") && strings.Contains(p.log.String(), "SIGBUS")
}

// judgeProcesses looks at how each process ended. A hung one has been sent SIGQUIT, and so looks like a crash.
func (e *episode) judgeProcesses() {
	const caughtPanic = "a fault in Tandem"
	for _, p := range e.started {
		switch status := p.status(); {
		case e.unmappable(p):
			e.unmapped++
		case strings.Contains(p.log.String(), "goroutine ") || strings.Contains(p.log.String()+p.out.String(), caughtPanic) || status < 0 && !p.killed:
			e.breaks(ends, "%v ended with %v: %.3000s", p.cmd.Args[1:], p.cmd.ProcessState, &p.log)
		case !p.killed:
			e.decode(p, new(any))
		}
	}
	e.started = nil
}

// judgeAudit recomputes the chain from the store's rows, as docs/safety.md defines it and with none of Tandem's code.
func (e *episode) judgeAudit() {
	if verify := e.start("audit", "verify"); verify.status() != 0 {
		e.breaks(chained, "%s", &verify.log)
	}
	db, err := sql.Open("sqlite", filepath.Join(e.dir, ".tandem", "tandem.db"))
	check(e.t, err)
	defer db.Close()
	rows, err := db.Query(`SELECT seq, at, operator, login, action, run, summary, detail, hash FROM audit ORDER BY seq`)
	check(e.t, err)
	defer rows.Close()
	var hashes []string
	for previous := ""; rows.Next(); hashes = append(hashes, previous) {
		f, stored := [9]string{previous}, ""
		check(e.t, rows.Scan(&f[1], &f[2], &f[3], &f[4], &f[5], &f[6], &f[7], &f[8], &stored))
		var hashed []byte
		for _, field := range f {
			hashed = fmt.Appendf(hashed, "%d:%s", len(field), field)
		}
		if previous = fmt.Sprintf("%x", sha256.Sum256(hashed)); previous != stored || f[1] != fmt.Sprint(len(hashes)+1) {
			e.breaks(chained, "entry %d has the number %s and the hash %.12s, where the chain gives %.12s", len(hashes)+1, f[1], stored, previous)
		}
	}
	check(e.t, rows.Err())
	if len(hashes) < len(e.chain) || !slices.Equal(hashes[:len(e.chain)], e.chain) {
		e.breaks(chained, "the %d entries that it had before are not how it starts now", len(e.chain))
	} else if len(hashes) == 0 && e.proxy.entered() > 0 {
		e.breaks(chained, "it is empty after %d writes", e.proxy.entered())
	}
	e.chain = hashes
}
