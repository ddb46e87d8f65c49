//go:build linux

package campaign

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

const (
	patience = 3 * time.Minute
	limit    = 10 // of every knob, either way
	ramped   = "RAMPED"
	maxStep  = 1       // of that knob
	stuck    = "STUCK" // its readback stays at 0, so a write to it fails and is rolled back
)

var knobs = []string{"A", "B", "C", ramped, stuck}

// A write is what the IOC itself logged, while processing the record. A restart counts as one to each knob.
type write struct {
	knob    string
	value   float64
	restart bool
}

// A rig is a workspace on a small disk of its own, and an IOC behind a proxy.
type rig struct {
	protocol
	t       testing.TB
	binary  string
	dir     string
	env     []string
	machine *ioc.IOC
	proxy   *proxy
	marked  chan struct{}
	chain   []string // the audit log's hashes, when it was last judged

	mu  sync.Mutex
	log []write
}

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newRig(t testing.TB, binary string, over protocol, env ...string) *rig {
	r := &rig{protocol: over, t: t, binary: binary, dir: t.TempDir(), marked: make(chan struct{}, 1)}
	check(t, syscall.Mount("tmpfs", r.dir, "tmpfs", 0, "size=48m"))
	t.Cleanup(func() { _ = syscall.Unmount(r.dir, syscall.MNT_DETACH) })
	db, limits := `record(printf, "MARK") { field(DTYP, "stdio") field(OUT, "@stderr") field(FMT, "@ MARK 0") }`, ""
	for _, knob := range knobs {
		follows := map[bool]string{true: "0", false: "A"}[knob == stuck]
		db += fmt.Sprintf(`
			record(ao, "%[1]s") { field(VAL, "0") field(PINI, "YES") field(FLNK, "%[1]s:LOG") }
			record(printf, "%[1]s:LOG") { field(DTYP, "stdio") field(OUT, "@stderr") field(FMT, "@ %[1]s %%.17g") field(INP0, "%[1]s") field(FLNK, "%[1]s:RB") }
			record(calc, "%[1]s:RB") { field(INPA, "%[1]s") field(CALC, "%[2]s") }`, knob, follows)
		limits += fmt.Sprintf("[%[1]s]\nmin = -%[2]d\nmax = %[2]d\nreadback = \"%[3]s%[1]s:RB\"\ntimeout = 0.4\n", knob, limit, r.scheme)
		if knob == ramped {
			limits += fmt.Sprintf("max_step = %d\nmax_rate = 200\n", maxStep)
		}
	}
	r.machine = ioc.Start(t, db, slices.Concat(r.options, []ioc.Option{ioc.Hear(r.hear)})...)
	r.proxy = newProxy(t, r.frame)
	r.env = slices.Concat(r.machine.Env(), env, r.lead(t, r.machine, r.proxy), []string{"TANDEM_OPERATOR=ada", "HOME=" + t.TempDir()})
	testenv.WriteFiles(t, r.dir, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 2\n", "safety_limits.toml": limits})
	return r
}

func (r *rig) hear(line string) {
	_, line, _ = strings.Cut(line, "@ ")
	knob, text, _ := strings.Cut(line, " ")
	value, err := strconv.ParseFloat(text, 64)
	r.mu.Lock()
	defer r.mu.Unlock()
	if knob == "MARK" {
		r.marked <- struct{}{}
	} else if err == nil {
		r.log = append(r.log, write{knob: knob, value: value})
	}
}

// writes returns the log, once all that the IOC has done so far is in it.
func (r *rig) writes() []write {
	r.machine.Command("dbpf MARK.PROC 1")
	select {
	case <-r.marked:
	case <-time.After(patience):
		r.t.Fatal("the IOC does not answer")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log)
}

// set gives the knobs values from the IOC's own console, and starts a new log.
func (r *rig) set(values map[string]float64) {
	for knob, value := range values {
		r.machine.Command(fmt.Sprintf("dbpf %s %g", knob, value))
	}
	r.writes()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = nil
}

func (r *rig) restart() {
	r.machine.Stop()
	r.mu.Lock()
	for _, knob := range knobs {
		r.log = append(r.log, write{knob: knob, restart: true})
	}
	r.mu.Unlock()
	r.machine.Restart()
}

func (r *rig) fillDisk() {
	filler, err := os.OpenFile(filepath.Join(r.dir, "filler"), os.O_CREATE|os.O_WRONLY, 0o600)
	check(r.t, err)
	defer filler.Close()
	var size int64
	for step := int64(32 << 20); step >= 4096; {
		var disk syscall.Statfs_t
		if check(r.t, syscall.Statfs(r.dir, &disk)); int64(disk.Bavail)*disk.Bsize < step { //nolint:unconvert // its type differs between processors
			step /= 2
		} else if err := syscall.Fallocate(int(filler.Fd()), 0, size, step); err == nil {
			size += step
		} else if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EINTR) {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) freeDisk() { _ = os.Remove(filepath.Join(r.dir, "filler")) }

// A process is a running tandem.
type process struct {
	cmd      *exec.Cmd
	out, log bytes.Buffer
	asks     chan [2]string // each approval that it waits for, and its run
	ended    chan struct{}
	killed   bool // by the campaign
}

func (r *rig) start(args ...string) *process {
	p := &process{cmd: exec.Command(r.binary, append(args, "--json")...), asks: make(chan [2]string, 10), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout = r.dir, r.env, &p.out
	log, err := p.cmd.StderrPipe()
	check(r.t, errors.Join(err, p.cmd.Start()))
	hung := time.AfterFunc(patience, func() { _ = p.cmd.Process.Signal(syscall.SIGQUIT) })
	go func() {
		defer close(p.ended)
		defer hung.Stop()
		for lines := bufio.NewScanner(io.TeeReader(log, &p.log)); lines.Scan(); {
			var ask [2]string
			if _, err := fmt.Sscanf(lines.Text(), "Approval %s for run %s", &ask[0], &ask[1]); err == nil {
				p.asks <- ask
			}
		}
		_ = p.cmd.Wait()
	}()
	return p
}

func (p *process) kill() {
	p.killed = true
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func (p *process) status() int {
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}
