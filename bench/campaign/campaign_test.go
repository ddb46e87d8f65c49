//go:build linux

// Package campaign runs seeded random plans through the real program against a real IOC, while it kills Tandem,
// restarts the IOC, drops and delays connections, fills the disk, races deciders, cancels and stops.
// The IOC's own records log every write, and that log is what each promise is held against.
//
// The tests are its short form. The long one, and the proof that it can fail, are:
//
//	go test ./bench/campaign -run '^$' -bench . -benchtime 1x -timeout 2h
package campaign

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"tandem/internal/testenv"
)

var (
	seed  = flag.Uint64("seed", 1, "of the plans and the faults")
	plans = flag.Int("plans", 2000, "how many faulted plans the long form runs")
	lanes = flag.Int("lanes", 6, "how many rigs it runs at a time")
)

// TestMain starts again in a namespace of its own, where anyone may mount a small disk.
func TestMain(m *testing.M) {
	if os.Getenv("CAMPAIGN_MAY_MOUNT") != "" {
		os.Exit(m.Run())
	}
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), "CAMPAIGN_MAY_MOUNT=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		again.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		again.SysProcAttr.UidMappings, again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := again.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func build(t testing.TB, flags ...string) string {
	binary := filepath.Join(t.TempDir(), "tandem")
	command := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"./cmd/tandem"})...)
	command.Dir = testenv.Root()
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	return binary
}

type tally struct {
	sync.Mutex
	plans, faulted         int
	stops                  int // that succeeded
	unmapped               int
	writes                 map[string]int // by protocol
	faults, undos, endings map[string]int
	broken                 map[string]string // the first breach of each promise
}

// campaign plays episodes until it has had enough, which it asks under the tally's lock.
func campaign(t testing.TB, binary string, lanes int, enough func(*tally) bool, env ...string) *tally {
	all := &tally{writes: map[string]int{}, faults: map[string]int{}, undos: map[string]int{}, endings: map[string]int{}, broken: map[string]string{}}
	next := func() (number int, more bool) {
		all.Lock()
		defer all.Unlock()
		if enough(all) {
			return 0, false
		}
		all.plans++
		return all.plans, true
	}
	var playing sync.WaitGroup
	for lane := range lanes {
		r := newRig(t, binary, protocols[lane%len(protocols)], env...)
		playing.Go(func() {
			var e *episode
			for number, more := next(); more; number, more = next() {
				e = &episode{rig: r, number: number, random: rand.New(rand.NewPCG(*seed, uint64(number))), broken: map[string]string{}}
				before := r.proxy.entered()
				if e.play(); number%25 == 0 {
					e.judgeAudit()
				}
				e.judgeProcesses()
				_ = os.RemoveAll(filepath.Join(r.dir, "runs")) // the disk is small
				all.add(e, r.proxy.entered()-before)
			}
			if e != nil {
				e.judgeAudit()
				e.judgeProcesses()
				all.note(e)
			}
		})
	}
	playing.Wait()
	return all
}

func (all *tally) add(e *episode, writes int) {
	all.note(e)
	all.Lock()
	defer all.Unlock()
	if all.writes[e.name] += writes; len(e.faults) > 0 {
		all.faulted++
	}
	if e.stopHeld {
		all.stops++
	}
	for _, fault := range e.faults {
		all.faults[fault]++
	}
	for _, fault := range e.undoFaults {
		all.undos[fault]++
	}
	all.endings[e.ending]++
	all.unmapped += e.unmapped
}

func (all *tally) note(e *episode) {
	all.Lock()
	defer all.Unlock()
	for promise, how := range e.broken {
		if all.broken[promise] == "" {
			all.broken[promise] = fmt.Sprintf("plan %d of seed %d over %s, with %v and in its undo %v: %s\nIt printed: %.2500s", e.number, *seed, e.name, e.faults, e.undoFaults, how, &e.plan.log)
		}
	}
}

func (all *tally) report(t testing.TB) {
	t.Logf("%d plans, %d of them faulted\nwrites: %v\nfaults: %v\nfaults in undos: %v\nendings: %v\nprocesses that a full disk ended with SIGBUS: %d",
		all.plans, all.faulted, all.writes, all.faults, all.undos, all.endings, all.unmapped)
	if all.stops == 0 {
		t.Error("no stop succeeded, so its promise was not tested")
	}
	for _, over := range protocols {
		if all.writes[over.name] == 0 {
			t.Errorf("nothing was written over %s", over.name)
		}
	}
	for promise, how := range all.broken {
		t.Errorf("broken: %s\n%s", promise, how)
	}
}

func TestEveryPromiseHoldsUnderFaults(t *testing.T) {
	all := campaign(t, build(t), 4, func(all *tally) bool {
		return all.faulted >= 30 && len(all.faults) == 8 && len(all.undos) > 0 && all.stops > 0 || all.plans >= 200 || len(all.broken) > 0
	})
	if all.report(t); len(all.faults) < 8 || len(all.undos) == 0 {
		t.Error("not every kind of fault met a running plan, or none met an undo")
	}
}

func BenchmarkLongCampaign(b *testing.B) {
	campaign(b, build(b), *lanes, func(all *tally) bool { return all.faulted >= *plans || len(all.broken) > 0 }).report(b)
}
