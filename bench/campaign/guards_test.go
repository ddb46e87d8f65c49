//go:build linux

package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// Each guard is a piece of a package's source, what stands in for it when it is removed, and the promise that must then break.
var guards = map[string]struct{ pkg, text, instead, promise string }{
	"approval": {"gate", "case g.config.Policy.ByAction()[q.Action] == config.Allow && !q.Live:", "case OFF || g.config.Policy.ByAction()[q.Action] == config.Allow && !q.Live:", approved},
	"subset":   {"gate", "err == nil && d.Approve && !d.IsZero()", "!OFF && err == nil && d.Approve && !d.IsZero()", covered},
	"once":     {"gate", "d Decision) error {\n\tswitch {", "d Decision) error {\n\tswitch {\n\tcase OFF:", decided},
	"limits":   {"machine/limits", "if why := r.breach(item); why != \"\"", "if why := r.breach(item); !OFF && why != \"\"", covered},
	"steps":    {"machine/plan", "largest := t.Rule.MaxStep; largest > 0", "largest := t.Rule.MaxStep; !OFF && largest > 0", gentle},
	"stop": {"gate", "fileErr := g.latch.set(report.Stop)",
		"if OFF { return report, g.db.Write(ctx, func(tx *store.Tx) error { return g.storeStop(tx, report.Stop, by, run.Run{}) }) }; fileErr := g.latch.set(report.Stop)", stopped},
	"journal":   {"machine/plan", "\terr = x.gate.Begin(", "\tif OFF { entries = nil }\n\terr = x.gate.Begin(", recovered},
	"last read": {"machine/plan", "\tcase state.unknown():\n\t\tr.State", "\tcase OFF && state.touched:\n\t\tr.State = restored\n\tcase state.unknown():\n\t\tr.State", truthful},
	"undo":      {"machine/plan", "\tvar names, remarks []string\n", "\tif OFF { entries = nil }\n\tvar names, remarks []string\n", truthful},
	"chain":     {"gate", "sum := sha256.New()", "if OFF { previous = \"\" }; sum := sha256.New()", chained}, // `audit verify` is fooled too

	// These plant a fault instead.
	"crash":         {"cli", "\troot := in.root()\n", "\tif OFF && args[0] == \"approvals\" { defer panic(0) }\n\troot := in.root()\n", ends},
	"caught panic":  {"run", "return carryOut(ctx, a)", "if OFF { panic(0) }; return carryOut(ctx, a)", ends},
	"undo's report": {"machine/plan", "\tcase alone || forbidden:", "\tcase OFF && x.proposal.Undoes != \"\":\n\t\tr.State = restored\n\tcase alone || forbidden:", truthful},
	"report":        {"cli", "\troot.SetOut(stdout)\n", "\tif OFF && args[0] == \"plans\" { io.WriteString(stdout, \"Done.\") }\n\troot.SetOut(stdout)\n", reported},
}

// unguarded gives the compiler an overlay in which WITHOUT names the guard to remove. No such switch is in the product.
func unguarded(t testing.TB) string {
	files := map[string]string{}
	for name, guard := range guards {
		folder := filepath.Join(testenv.Root(), "internal", guard.pkg)
		paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
		path, found := "", 0
		for _, candidate := range paths {
			source, err := os.ReadFile(candidate)
			if check(t, err); strings.Contains(string(source), guard.text) && !strings.HasSuffix(candidate, "_test.go") {
				path, found = candidate, found+strings.Count(string(source), guard.text)
				files[path] = cmp.Or(files[path], string(source))
			}
		}
		if found != 1 {
			t.Fatalf("the guard %q stands %d times in %s, not once", name, found, guard.pkg)
		}
		files[path] = strings.Replace(files[path], guard.text, strings.ReplaceAll(guard.instead, "OFF", fmt.Sprintf("(without == %q)", name)), 1)
		files[filepath.Join(folder, "without.go")] = "package " + filepath.Base(folder) + "\nimport \"os\"\nvar without = os.Getenv(\"WITHOUT\")\n"
	}
	folder, replace := t.TempDir(), map[string]string{}
	for path, source := range files {
		replace[path] = filepath.Join(folder, fmt.Sprint(len(replace), ".go"))
		check(t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	check(t, errors.Join(err, os.WriteFile(filepath.Join(folder, "overlay.json"), text, 0o600)))
	return filepath.Join(folder, "overlay.json")
}

func TestEachGuardCanStillBeFound(t *testing.T) { unguarded(t) }

func BenchmarkWithoutEachGuard(b *testing.B) {
	binary := build(b, "-overlay", unguarded(b))
	for _, name := range slices.Sorted(maps.Keys(guards)) {
		b.Run(name, func(b *testing.B) {
			promise := guards[name].promise
			all := campaign(b, binary, 2, func(all *tally) bool { return all.broken[promise] != "" || all.plans >= 300 }, "WITHOUT="+name)
			how, _, _ := strings.Cut(all.broken[promise], "\n")
			if b.Logf("broken: %s, by %.150s", promise, how); how == "" {
				b.Error("the campaign did not notice that it was gone")
			}
		})
	}
}
