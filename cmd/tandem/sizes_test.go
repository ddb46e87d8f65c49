//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// The memory that docs/plans.md promises for a refusal. A usual YAML plan fits the lower figure even when parsed whole.
const countingMB, parsingMB = 300, 450

func TestAFilePastItsStatedLimitIsRefusedUnderAMemoryCap(t *testing.T) {
	manual, _ := os.ReadFile(filepath.Join(testenv.Root(), "docs/commands.md"))
	for _, c := range []struct {
		stated, file string
		megabytes    int64
		command      string
	}{
		{"`tandem.toml`", "tandem.toml", 1, "status"},
		{"A plan", "big.yaml", 16, "plans check big.yaml"},
		{"`safety_limits.toml`", "safety_limits.toml", 64, "plans check scan.yaml"},
		{"A snapshot", "big.snp", 64, "snapshots diff big.snp"},
		{"A catalog's file", "channels.csv", 512, "find tune"},
		{"A file of molecules", "big.xyz", 256, "jobs run xtb big.xyz"},
		{"A file for `limits import`", "limits.csv", 64, "limits import limits.csv"},
		{"`glossary.toml`", "glossary.toml", 4, "find tune"},
		{"A script", "big.py", 1, "exec big.py"},
		{"`backlog.yaml`", "backlog.yaml", 2, "code list"},
	} {
		t.Run(c.file, func(t *testing.T) {
			w := demo(t, "")
			limit := strconv.FormatInt(c.megabytes, 10) + " MB"
			contains(t, string(manual), "| "+c.stated+" | "+limit)
			w.write(c.file, "")
			if err := os.Truncate(filepath.Join(w.dir, c.file), c.megabytes<<20+1); err != nil {
				t.Fatal(err)
			}
			contains(t, refusedWithin(w, countingMB, c.command), c.file+" is larger than the limit of "+limit)
		})
	}
}

func TestTooManyItemsInASmallerFileAreRefusedUnderAMemoryCap(t *testing.T) {
	w := demo(t, "")
	const marks, items = "at most 300000 separating commas", "more than a million items"
	for _, c := range []struct{ text, refusal string }{
		{"actions: [{type: scan, channel: A, values: [" + strings.Repeat("1,", 6_000_000) + "]}]", marks},
		{"actions:\n- type: scan\n  channel: A\n  values:\n" + strings.Repeat("  - 1\n", 2_000_000), marks},
		{"actions:\n" + strings.Repeat("- type:\twrite\n  channel:\tA\n  value:\t1\n", 140_000), marks},
		{strings.Repeat("a:\n", 5_000_000), marks},
		{strings.Repeat("-\n", 8_000_000), marks},
		{"a: [" + strings.Repeat("[[[[[[[[]]]]]]]],", 200_000) + "]", marks},
		{`{"actions":[` + strings.Repeat(`{"type":"write","channel":"A","value":1},`, 340_000) + "{}]}", items},
		{"[" + strings.Repeat(`{"a":1},`, 2_000_000) + "1]", items},
		{"[" + strings.Repeat("[[[[[[[[]]]]]]]],", 900_000) + "1]", items},
	} {
		w.write("many.yaml", c.text)
		contains(t, refusedWithin(w, countingMB, "plans check many.yaml"), c.refusal)
	}
	const hydrogen = "2\n\nH 0 0 0\nH 0 0 0.74\n"
	w.write("many.xyz", strings.Repeat(hydrogen, 3_000_000))
	contains(t, refusedWithin(w, countingMB, "jobs run xtb many.xyz"), "more than 10000000 lines")
	for _, text := range []string{strings.Repeat(hydrogen, 100_001), strings.Repeat(hydrogen, 2_499_999), strings.Repeat("M  END\n$$$$\n", 4_999_999)} {
		w.write("many.xyz", text)
		contains(t, refusedWithin(w, countingMB, "jobs run xtb many.xyz"), "more than 100000 molecules")
	}
	w.write("channels.csv", "name\n"+strings.Repeat("SR:BPM:X\n", 6_000_000))
	contains(t, refusedWithin(w, countingMB, "find tune"), "more than the limit of 5000000 channels")
}

func TestAFileJustShortOfTheCountIsParsedUnderAMemoryCap(t *testing.T) {
	w := demo(t, "")
	numbered := func(format string, count int) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	const actions, values, key = `1 to 20000 "actions"`, `values: a list takes at most 250000`, `unknown key "k0"`
	for _, c := range []struct {
		megabytes     int
		text, refusal string
	}{
		{countingMB, "actions:\n" + strings.Repeat("- {type: write, channel: A, value: 1}\n", 42_800), actions},
		{countingMB, "actions:\n" + strings.Repeat("- type: write\n  channel: A\n  value: 1\n", 74_900), actions},
		{countingMB, "actions: [{type: scan, channel: A, values: [" + strings.Repeat("1,", 299_000) + "]}]", values},
		{parsingMB, `{"actions":[` + strings.Repeat(`{"type":"write","channel":"A","value":1},`, 142_000) + "{}]}", actions},
		{parsingMB, `{"actions":[{"type":"scan","channel":"A","values":[` + strings.Repeat("1,", 990_000) + "1]}]}", values},
		{parsingMB, numbered("k%d: v\n", 299_000), key},
		{parsingMB, "a: &a " + nested(8) + "\nactions: [" + strings.Repeat("*a,", 299_000) + "]", "more than a million items"},
		{parsingMB, "{" + numbered(`"k%d":1,`, 499_000) + `"z":1}`, key},
		{parsingMB, `{"actions":[` + strings.Repeat(nested(30)+",", 16_300) + "{}]}", `"type" is ""`},
	} {
		w.write("many.yaml", c.text)
		contains(t, refusedWithin(w, c.megabytes, "plans check many.yaml"), c.refusal)
	}
}

// refusedWithin runs a command that must fail under a cap on its memory, and returns what it printed.
//
// The result must not depend on scheduling. So the collector is off, which is its worst case, and
// stacks are small: the test binary links libc, where each thread's whole stack counts against the cap.
func refusedWithin(w *workspace, megabytes int, command string) string {
	self, _ := os.Executable()
	w = w.with("GOGC=off")
	w.program = testenv.Program(w.t, "prlimit")
	limits := []string{fmt.Sprint("--data=", megabytes*1e6), "--stack=1048576", self}
	refusal := w.start(append(limits, strings.Fields(command)...)...)
	if <-refusal.done; refusal.cmd.ProcessState.Success() {
		w.t.Error("it ended with status 0")
	}
	return refusal.log.String() + refusal.out.String()
}
