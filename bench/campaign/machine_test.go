//go:build linux

package campaign

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tandem/internal/testenv/ioc"
	"tandem/internal/testenv/tangoserver"
)

// The machine's channels. Each knob also has a readback, NAME_RB.
const (
	trapped = "A"     // the beam is off while this knob is at the value of trap
	stuck   = "STUCK" // its readback stays at 0, so a write to it fails and is rolled back
	beam    = "BEAM"  // 1, or 0 while it is off
	trap    = "TRAP"
	loss    = "LOSS" // the beam is off while this is 1
	noTrap  = 99
	limit   = 10 // of every knob, either way
)

var (
	singles = []string{trapped, "B", "C", "RAMPED"}
	members = []string{"G1", "G2", "G3"} // of the group
	knobs   = append(append([]string{stuck}, singles...), members...)

	maxStep = map[string]float64{"RAMPED": 1, "G1": 0.25, "G2": 1}
	maxRate = map[string]float64{"RAMPED": 200, "G1": 10}
)

// A write is what the server itself logged while it carried that out. A restart counts as one to each knob.
type write struct {
	knob  string
	value float64
	time  float64 // in seconds, on the server's clock
	by    string  // "" for Tandem
}

const (
	byRestart  = "restart"
	byStranger = "stranger"
)

func (w write) ours() bool { return w.by == "" }

func (w write) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s=%g %s", w.knob, w.value, w.by))
}

// A machine is a real server with the knobs.
type machine interface {
	// set changes channels by a way that does not lead through the proxy.
	set(values map[string]float64)
	// restart puts every knob at 0.
	restart()
	// news returns all that the server has done since the last call.
	news() []write
}

func parseWrite(line string) (w write, isWrite bool) {
	_, line, _ = strings.Cut(line, "@ ")
	_, err := fmt.Sscan(line, &w.knob, &w.value, &w.time)
	return w, err == nil && w.knob != trap && w.knob != loss
}

func restartWrites() (log []write) {
	for _, knob := range knobs {
		log = append(log, write{knob: knob, by: byRestart})
	}
	return log
}

// An epicsMachine is an IOC whose records print each write.
type epicsMachine struct {
	*ioc.IOC
	t      testing.TB
	marked chan struct{}

	mu  sync.Mutex
	log []write
}

func startEPICS(t testing.TB, options ...ioc.Option) *epicsMachine {
	db := fmt.Sprintf(`
		record(printf, "MARK") { field(DTYP, "stdio") field(OUT, "@stderr") field(FMT, "@ MARK") }
		record(ai, "NOW") { field(DTYP, "Soft Timestamp") }
		record(ao, "TRAP") { field(VAL, "%d") field(FLNK, "BEAM") }
		record(ao, "LOSS") { field(VAL, "0") field(FLNK, "BEAM") }
		record(calc, "BEAM") { field(INPA, "A") field(INPB, "TRAP") field(INPC, "LOSS") field(CALC, "A#B&&!C") }`, noTrap)
	for _, knob := range knobs {
		follows := map[bool]string{true: "0", false: "A"}[knob == stuck]
		db += fmt.Sprintf(`
			record(ao, "%[1]s") { field(VAL, "0") field(PINI, "YES") field(FLNK, "%[1]s:LOG") }
			record(printf, "%[1]s:LOG") {
				field(DTYP, "stdio") field(OUT, "@stderr") field(SIZV, "100") field(FMT, "@ %[1]s %%.17g %%.6f")
				field(INP0, "%[1]s") field(INP1, "NOW PP") field(FLNK, "%[1]s_RB")
			}
			record(calc, "%[1]s_RB") { field(INPA, "%[1]s") field(CALC, "%[2]s") field(FLNK, "BEAM") }`, knob, follows)
	}
	m := &epicsMachine{t: t, marked: make(chan struct{}, 1)}
	m.IOC = ioc.Start(t, db, append(options, ioc.Hear(m.hear))...)
	return m
}

func (m *epicsMachine) hear(line string) {
	if strings.Contains(line, "@ MARK") {
		m.marked <- struct{}{}
	} else if w, isWrite := parseWrite(line); isWrite {
		m.note(w)
	}
}

func (m *epicsMachine) note(writes ...write) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log = append(m.log, writes...)
}

// catchUp returns once all that the IOC has done so far has been heard.
func (m *epicsMachine) catchUp() {
	m.Command("dbpf MARK.PROC 1")
	select {
	case <-m.marked:
	case <-time.After(patience):
		m.t.Fatal("the IOC does not answer")
	}
}

func (m *epicsMachine) set(values map[string]float64) {
	for name, value := range values {
		m.Command(fmt.Sprintf("dbpf %s %g", name, value))
	}
	m.catchUp()
}

func (m *epicsMachine) restart() {
	m.Stop()
	m.note(restartWrites()...)
	m.Restart()
}

func (m *epicsMachine) news() (log []write) {
	m.catchUp()
	m.mu.Lock()
	defer m.mu.Unlock()
	log, m.log = m.log, nil
	return log
}

//go:embed testdata/knobs.py
var tangoScript string

const tangoDevice = "test/knobs/1"

// awaitDevice outlasts the second for which PyTango, having met its old connection, refuses to make a new one.
const awaitDevice = `
import time, tango
for _ in range(600):
    try:
        device.ping()
        break
    except tango.DevFailed:
        time.sleep(0.1)
`

// A tangoMachine is a PyTango device that logs each write to a file.
type tangoMachine struct {
	*tangoserver.Server
	t    testing.TB
	file *os.File
	log  []write
}

func startTANGO(t testing.TB) *tangoMachine {
	file, err := os.Create(filepath.Join(t.TempDir(), "writes"))
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	script := strings.NewReplacer("@NAMES@", strings.Join(knobs, " "), "@LOG@", file.Name()).Replace(tangoScript)
	return &tangoMachine{Server: tangoserver.StartPython(t, nil, script, "Knobs", tangoDevice), t: t, file: file}
}

func (m *tangoMachine) set(values map[string]float64) {
	m.Python("device.write_attributes([(name, float(value)) for name, value in args[0].items()])", values)
}

func (m *tangoMachine) restart() {
	m.Stop()
	m.log = append(m.news(), restartWrites()...)
	m.Restart()
	m.Python("exec(args[0], {'device': device})", awaitDevice)
}

func (m *tangoMachine) news() (log []write) {
	text, err := io.ReadAll(m.file)
	check(m.t, err)
	log, m.log = m.log, nil
	for line := range strings.Lines(string(text)) {
		if w, isWrite := parseWrite(line); isWrite {
			log = append(log, w)
		}
	}
	return log
}
