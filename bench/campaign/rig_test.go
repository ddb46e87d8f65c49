//go:build linux

package campaign

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tandem/internal/testenv"
)

const patience = 3 * time.Minute

// A setup is one way to run Tandem.
type setup struct {
	over protocol
	// asService has two workers execute the runs, each in a workspace of its own, with a PostgreSQL store.
	// Otherwise each command executes its own, with a SQLite store.
	asService bool
}

func (s setup) String() string {
	if s.asService {
		return s.over.name + " with PostgreSQL"
	}
	return s.over.name + " with SQLite"
}

// A rig is Tandem's workspaces on a small disk of their own, and a machine behind a proxy.
type rig struct {
	setup
	connection
	t          testing.TB
	binary     string
	disk       string
	workspaces []string // the first is the operator's
	proxy      *proxy
	service    *service // nil unless asService
	chain      []string // the audit log's hashes, when it was last judged

	log       []write
	strangers []write // those of another client's that the log does not have yet
}

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newRig(t testing.TB, binary string, s setup, env ...string) *rig {
	r := &rig{setup: s, t: t, binary: binary, disk: t.TempDir(), proxy: newProxy(t, s.over.frame)}
	check(t, syscall.Mount("tmpfs", r.disk, "tmpfs", 0, "size=48m"))
	t.Cleanup(func() { _ = syscall.Unmount(r.disk, syscall.MNT_DETACH) })
	r.connection = s.over.start(t, r.proxy)
	r.env = slices.Concat(r.env, env, []string{"TANDEM_OPERATOR=ada", "HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"})
	r.workspaces = []string{filepath.Join(r.disk, "operator")}
	if s.asService {
		r.workspaces = append(r.workspaces, filepath.Join(r.disk, "worker1"), filepath.Join(r.disk, "worker2"))
	}
	r.share("tandem.toml", fmt.Sprintf("[sandbox]\npython = %q\n[control]\nsystem = %q\ntimeout = 4\n",
		testenv.Program(t, "python"), r.system))
	r.setLimits(longTimeout)
	if s.asService {
		r.service = startService(r)
	}
	return r
}

// share puts a file in every workspace, in one step, since a worker may be reading it.
func (r *rig) share(name, text string) {
	for _, dir := range r.workspaces {
		testenv.WriteFiles(r.t, dir, map[string]string{"new": text})
		check(r.t, os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, name)))
	}
}

// The time that a write may take, in seconds. The short one is for a delay to outlast, and a busy host can outlast it too.
const shortTimeout, longTimeout = 0.4, 10

func (r *rig) setLimits(timeout float64) {
	var text strings.Builder
	for _, knob := range knobs {
		name := fmt.Sprintf(r.limitsName, knob)
		fmt.Fprintf(&text, "[%q]\nmin = %d\nmax = %d\nreadback = %q\n", name, -limit, limit, name+"_RB")
		fmt.Fprintf(&text, "timeout = %g\n", map[bool]float64{true: shortTimeout, false: timeout}[knob == stuck])
		if step := maxStep[knob]; step > 0 {
			fmt.Fprintf(&text, "max_step = %g\n", step)
		}
		if rate := maxRate[knob]; rate > 0 {
			fmt.Fprintf(&text, "max_rate = %g\n", rate)
		}
	}
	r.share("safety_limits.toml", text.String())
}

// nameOf is a knob's name in a plan, and knobOf the reverse.
func (r *rig) nameOf(knob string) string { return fmt.Sprintf(r.channel, knob) }

func (r *rig) knobOf(name string) string {
	before, after, _ := strings.Cut(r.channel, "%s")
	return strings.TrimSuffix(strings.TrimPrefix(name, before), after)
}

// writes returns the log, once all that the machine has done so far is in it.
func (r *rig) writes() []write {
	for _, w := range r.machine.news() {
		if at := slices.Index(r.strangers, write{knob: w.knob, value: w.value}); at >= 0 && w.ours() {
			w.by, r.strangers = byStranger, slices.Delete(r.strangers, at, at+1)
		}
		r.log = append(r.log, w)
	}
	return slices.Clone(r.log)
}

// reset gives channels their values, and starts a new log.
func (r *rig) reset(values map[string]float64) {
	r.machine.set(values)
	r.machine.news()
	r.log = nil
}

// meddle writes as another client would. The value must be one that no plan writes, since the log tells them apart by that.
func (r *rig) meddle(knob string, value float64) {
	r.strangers = append(r.strangers, write{knob: knob, value: value})
	r.machine.set(map[string]float64{knob: value})
}

// tidy removes the runs' files, since the disk is small.
func (r *rig) tidy() {
	for _, dir := range r.workspaces {
		_ = os.RemoveAll(filepath.Join(dir, "runs"))
	}
}

func (r *rig) fillDisk() {
	filler, err := os.OpenFile(filepath.Join(r.disk, "filler"), os.O_CREATE|os.O_WRONLY, 0o600)
	check(r.t, err)
	defer filler.Close()
	var size int64
	for step := int64(32 << 20); step >= 4096; {
		var disk syscall.Statfs_t
		check(r.t, syscall.Statfs(r.disk, &disk))
		if int64(disk.Bavail)*disk.Bsize < step { //nolint:unconvert // its type differs between processors
			step /= 2
		} else if err := syscall.Fallocate(int(filler.Fd()), 0, size, step); err == nil {
			size += step
		} else if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EINTR) {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) freeDisk() { _ = os.Remove(filepath.Join(r.disk, "filler")) }
