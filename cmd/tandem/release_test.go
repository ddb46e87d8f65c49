//go:build linux && release

package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

// scripts/release runs this, once it has filled dist/.
func TestInstalledElsewhereItRunsTheDemoAndAPlanAsAnOrdinaryUser(t *testing.T) {
	built := func(pattern string) string {
		found, _ := filepath.Glob(filepath.Join(testenv.Root(), "dist", "*linux_"+runtime.GOARCH+pattern))
		if len(found) != 1 {
			t.Fatalf("dist/ holds %v", found)
		}
		return found[0]
	}
	for name, way := range map[string]struct {
		script, source, program string
		static                  bool
	}{
		"tarball":    {`tar -xzf "$1" --strip-components 1`, built(".tar.gz"), "tandem", true},
		"package":    {`dpkg-deb --extract "$1" . && test -f usr/lib/systemd/system/tandem.service`, built(".deb"), "usr/bin/tandem", true},
		"go install": {`git clone -q "file://$1" clone && (cd clone && GOBIN="$PWD/../bin" go install ./cmd/tandem) && rm -rf clone`, testenv.Root(), "bin/tandem", false},
	} {
		t.Run(name, func(t *testing.T) {
			machine := ioc.Start(t, `record(ao, "X") { field(VAL, "1") field(PINI, "YES") }`)
			w := newWorkspace(t, map[string]string{"tandem.toml": "control.system = \"epics\"\nsandbox.python = \"/usr/bin/python3\"\n", "safety_limits.toml": "[X]\nmin = 0\nmax = 5\n",
				"plan.yaml": "actions: [{type: write, channel: X, value: 3}]", "a.py": "print(6 * 7)"}, machine.Env()...)
			install := exec.Command("sh", "-ec", way.script, "sh", way.source)
			install.Dir = t.TempDir()
			if out, err := install.CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			if os.Getuid() == 0 {
				w.becomes(65534)
			}
			w = w.with("XDG_CACHE_HOME="+w.dir, "HOME="+filepath.Join(w.dir, "home"))
			w.program = filepath.Join(install.Dir, way.program)
			binary, err := elf.Open(w.program)
			if err != nil || way.static && slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Fatal("it is not a static binary: ", err)
			}
			contains(t, w.pipe("read SR-DI-DCCT-01:SIGNAL\n", "demo").exits(0), "mA")
			w.run(0, "plans", "run", "plan.yaml", "--approve")
			equal(t, "the IOC's value", machine.Get("X"), "3")
			equal(t, "confined code's output", w.run(0, "exec", "a.py"), "42\n")
		})
	}
}
