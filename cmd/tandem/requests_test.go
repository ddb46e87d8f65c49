//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"tandem/internal/testenv/ioc"
)

func TestARequestFileNamesTheChannelsOfASnapshotAndThoseNotToRestore(t *testing.T) {
	t.Parallel()
	machine := ioc.Start(t, `record(ao, "T:A") { field(VAL, "1") field(PINI, "YES") }
record(ao, "T:B") { field(VAL, "2") field(PINI, "YES") }`)
	w := newWorkspace(t, map[string]string{
		"tandem.toml":        "[control]\nsystem = \"epics\"\ntimeout = 20\n",
		"safety_limits.toml": "[\"T:*\"]\nmin = 0\nmax = 5\n",
		"burt.req":           "% settings\nPREFIX:A\nRO PREFIX:B\n",
		"autosave.req":       "file one.req P=$(P) N=B\n",
		"one.req":            "$(P)$(N)\n",
		"empty.req":          "% nothing\n",
	}, machine.Env()...)
	w.run(0, "snapshots", "save", "a.snap", "burt.req?PREFIX=T")
	saved, err := os.ReadFile(filepath.Join(w.dir, "a.snap"))
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(saved), "\nT:A 1 1", "\nRO T:B 1 2")
	if got := valuesOf(w, "autosave.req?P=T:", "T:A"); got != "2 | 1" {
		t.Errorf("got %s", got)
	}
	w.start("get", "autosave.req").expect("the macro P has no value").exits(2)
	w.start("snapshots", "save", "b.snap", "empty.req").expect("empty.req names no channel").exits(2)
}
