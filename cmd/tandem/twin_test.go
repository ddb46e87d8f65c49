//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tandem/internal/machine/plan"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

// twinDB keeps every value that its corrector is given, in order.
const twinDB = `
record(ai, "VA:MARKER") { field(VAL, "1") field(PINI, "YES") }
record(ao, "COR:SETI") { field(VAL, "0.25") field(PINI, "YES") field(FLNK, "BPM:X") }
record(calc, "BPM:X") { field(INPA, "COR:SETI") field(CALC, "A*2") field(FLNK, "HISTORY") }
record(compress, "HISTORY") { field(INP, "COR:SETI") field(ALG, "Circular Buffer") field(NSAM, "40") }
`

func TestTwoRehearsalsOnOneTwinTakeTurns(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		live, twin := ioc.Start(t, ringDB), ioc.Start(t, twinDB)
		files := map[string]string{
			"tandem.toml": fmt.Sprintf("[control]\nsystem = \"epics\"\ntimeout = 20\n"+
				"[twin]\nsystem = \"epics\"\nmarker = \"VA:MARKER\"\nsettle = \"500ms\"\n"+
				"env = { EPICS_CA_ADDR_LIST = \"127.0.0.1:%s\" }\n", twin.Getenv("EPICS_CA_SERVER_PORT")),
			"safety_limits.toml": "[\"COR:SETI\"]\nmin = -5\nmax = 5\n",
			"up.yaml":            `actions: [{type: scan, channel: "COR:SETI", values: [1, 2, 3], read: "BPM:X"}]`,
			"down.yaml":          `actions: [{type: scan, channel: "COR:SETI", values: [-1, -2, -3], read: "BPM:X"}]`,
		}
		env := append(live.Env(), "TANDEM_STORE_URL="+address)
		here := newWorkspace(t, files, env...)
		there := here
		if store.IsPostgres(address) {
			there = newWorkspace(t, files, env...)
		}
		up, down := here.start("plans", "check", "up.yaml", "--json"), there.start("plans", "check", "down.yaml", "--json")
		for _, p := range []*process{up, down} {
			equal(t, "why the rehearsal failed", decode[plan.Proposal](t, p.exits(0)).Prediction.Failure, "")
		}
		values := slices.DeleteFunc(strings.Fields(twin.Get("HISTORY"))[1:], func(value string) bool { return value == "0" })
		history := strings.Join(values, " ")
		contains(t, history, "0.25 1 2 3 0.25", "0.25 -1 -2 -3 0.25")
		equal(t, "the live corrector", live.Get("COR:SETI"), "0.25")
	})
}
