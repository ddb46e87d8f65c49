//go:build linux

package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A tally is what a campaign's episodes add up to.
type tally struct {
	sync.Mutex
	setups         []setup
	began          time.Time
	plans, faulted int
	unmapped       int
	plansBy        map[string]int // by setup
	writes         map[string]int // likewise
	faults, undos  map[string]int
	endings        map[string]int
	tested         map[string]int    // by promise, the episodes that put it to the test
	broken         map[string]string // the first breach of each promise
	breaches       []string
}

func newTally(setups []setup) *tally {
	return &tally{setups: setups, began: time.Now(), plansBy: map[string]int{}, writes: map[string]int{}, faults: map[string]int{},
		undos: map[string]int{}, endings: map[string]int{}, tested: map[string]int{}, broken: map[string]string{}}
}

const race = "race of two deciders"

func (all *tally) add(e *episode, writes int) {
	all.noteBreaches(e)
	all.Lock()
	defer all.Unlock()
	all.plansBy[fmt.Sprint(e.setup)]++
	all.writes[fmt.Sprint(e.setup)] += writes
	all.endings[e.ending()]++
	all.unmapped += e.unmapped
	if e.raced {
		all.faults[race]++
	}
	if e.raced || len(e.plan.faults) > 0 {
		all.faulted++
	}
	for _, f := range e.plan.faults {
		all.faults[f.name]++
	}
	for _, undo := range e.undos {
		for _, f := range undo.faults {
			all.undos[f.name]++
		}
	}
	for promise, tested := range e.tested {
		if tested {
			all.tested[promise]++
		}
	}
}

func (all *tally) noteBreaches(e *episode) {
	all.Lock()
	defer all.Unlock()
	for promise, how := range e.broken {
		breach := fmt.Sprintf("plan %d of seed %d over %s: %s\n%s", e.number, *seed, e.setup, how, e.story())
		all.broken[promise] = cmp.Or(all.broken[promise], breach)
		all.breaches = append(all.breaches, "broken: "+promise+"\n"+breach)
	}
	clear(e.broken)
}

// story tells what happened in an episode.
func (e *episode) story() string {
	var text strings.Builder
	fmt.Fprintf(&text, "It began at %v, and ran the actions %v (from 0) of %s\n", e.old, e.allowed, e.planText())
	for _, a := range append([]*attempt{e.plan}, e.undos...) {
		var met []string
		for _, f := range a.faults {
			met = append(met, f.name)
		}
		fmt.Fprintf(&text, "Run %s met %q, wrote %v, and ended %+v\nIt printed: %.2500s\n", a.id, met, a.log, a.report, &a.process.log)
	}
	return text.String()
}

func (all *tally) String() string {
	return fmt.Sprintf("%d plans in %s, %d of them faulted, and %d breaches\nplans: %v\nwrites: %v\nfaults: %v\nfaults in undos: %v\n"+
		"endings: %v\nput to the test: %v\nprocesses that a full disk ended with SIGBUS: %d",
		all.plans, time.Since(all.began).Round(time.Second), all.faulted, len(all.breaches), all.plansBy, all.writes, all.faults, all.undos,
		all.endings, all.tested, all.unmapped)
}

// missing lists what a campaign must have had for its success to mean something, and has not.
func (all *tally) missing() (lacks []string) {
	anyService := slices.ContainsFunc(all.setups, func(s setup) bool { return s.asService })
	anyEpisode := &episode{rig: &rig{setup: setup{asService: anyService}}, guarded: true}
	for _, f := range append(slices.Clone(faults), fault{name: race}) {
		if all.faults[f.name] == 0 && (f.applies == nil || f.applies(anyEpisode)) {
			lacks = append(lacks, "the fault: "+f.name)
		}
	}
	if len(all.undos) == 0 {
		lacks = append(lacks, "a fault in an undo")
	}
	for _, promise := range occasional {
		if all.tested[promise] == 0 {
			lacks = append(lacks, "a test of: "+promise)
		}
	}
	for _, s := range all.setups {
		if all.writes[s.String()] == 0 {
			lacks = append(lacks, "a write over "+s.String())
		}
	}
	return lacks
}

func (all *tally) report(t testing.TB) {
	t.Log(all)
	for promise, how := range all.broken {
		t.Errorf("broken: %s\n%s", promise, how)
	}
	if lacks := all.missing(); len(lacks) > 0 && len(all.broken) == 0 {
		t.Errorf("the campaign never had %q", lacks)
	}
}
