//go:build linux

// Package campaign runs seeded random plans through the real program against real servers, while faults strike: kills, stops,
// restarts, lost connections, full disks, other clients' writes. The servers log every write themselves, and each promise
// is held against that log.
//
//	plan_test.go      what a plan can be made of
//	procedure_test.go the Python among that, which may misbehave
//	faults_test.go    what can happen to it
//	judge*_test.go    the promises
//	guards_test.go    for each promise, a piece of Tandem without which it must break
//
// The tests are its short form. The long ones, and the proof that it can fail, are:
//
//	go test ./bench/campaign -run '^$' -bench . -benchtime 1x -timeout 6h
package campaign

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tandem/internal/testenv"
)

var (
	seed  = flag.Uint64("seed", 1, "of the plans and the faults")
	plans = flag.Int("plans", 2000, "how many faulted plans each long form runs")
	lanes = flag.Int("lanes", 4, "how many rigs it runs at a time")
)

// The setups of the two campaigns. Their rigs take them in turn.
var (
	onEPICS   = []setup{{over: channelAccess}, {over: pvAccess}}
	asService = []setup{{over: tango, asService: true}, {over: channelAccess, asService: true}, {over: tango}, {over: tango, asService: true}}
)

// TestMain starts again in a namespace of its own, where anyone may mount a small disk.
func TestMain(m *testing.M) {
	if os.Getenv("CAMPAIGN_MAY_MOUNT") != "" {
		if signal.Ignored(syscall.SIGHUP) { // under nohup, Tandem would inherit that
			signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
		}
		os.Exit(m.Run())
	}
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), "CAMPAIGN_MAY_MOUNT=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 { // it stays that user, since PostgreSQL refuses to run as root
		again.SysProcAttr.Cloneflags, again.SysProcAttr.AmbientCaps = syscall.CLONE_NEWUSER, []uintptr{unix.CAP_SYS_ADMIN}
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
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

// campaign plays episodes on a rig for each setup until it has had enough, which it asks under the tally's lock.
func campaign(t testing.TB, binary string, setups []setup, enough func(*tally) bool, env ...string) *tally {
	all := newTally(setups)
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
	for _, s := range setups {
		r := newRig(t, binary, s, env...)
		playing.Go(func() {
			for number, more := next(); more; {
				e := &episode{rig: r, number: number, random: rand.New(rand.NewPCG(*seed, uint64(number))),
					broken: map[string]string{}, tested: map[string]bool{}}
				before := r.proxy.entered()
				e.play()
				e.judgeProcesses()
				r.tidy()
				all.add(e, r.proxy.entered()-before)
				if number, more = next(); !more || e.number%25 == 0 {
					e.judgeAudit()
					e.judgeProcesses()
					all.noteBreaches(e)
				}
			}
		})
	}
	playing.Wait()
	return all
}

func TestEveryPromiseHoldsUnderFaults(t *testing.T) {
	setups := slices.Concat(onEPICS, asService[:3])
	all := campaign(t, build(t), setups, func(all *tally) bool {
		return all.faulted >= 40 && len(all.missing()) == 0 || all.plans >= 400 || len(all.broken) > 0
	})
	all.report(t)
}

func BenchmarkLongCampaignOnEPICS(b *testing.B) { long(b, onEPICS) }

func BenchmarkLongCampaignOnPostgreSQLAndTANGO(b *testing.B) { long(b, asService) }

func long(b *testing.B, setups []setup) {
	told, failed := 0, 0
	campaign(b, build(b), slices.Repeat(setups, *lanes)[:*lanes], func(all *tally) bool {
		if all.faulted >= told+100 {
			told = all.faulted
			fmt.Printf("%s\n\n", all)
		}
		for ; failed < len(all.breaches); failed++ {
			fmt.Printf("%s\n\n", all.breaches[failed])
		}
		return all.faulted >= *plans || len(all.breaches) >= 10
	}).report(b)
}
