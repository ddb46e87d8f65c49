//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

func TestAFilePastItsStatedLimitIsRefusedUnderAMemoryCap(t *testing.T) {
	manual, _ := os.ReadFile(filepath.Join(testenv.Root(), "docs/commands.md"))
	self, _ := os.Executable()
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
			w.program = testenv.Program(t, "prlimit")
			refusal := w.start(append([]string{"--data=300000000", self}, strings.Fields(c.command)...)...)
			<-refusal.done
			if contains(t, refusal.log.String()+refusal.out.String(), c.file+" is larger than the limit of "+limit); refusal.cmd.ProcessState.Success() {
				t.Error("it ended with status 0")
			}
		})
	}
}
