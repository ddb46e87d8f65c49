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

// A guard is a piece of a package's source, what stands in for it when it is removed, and the promise that must then break.
// In the stand-in, OFF is true while the guard is removed, and TEXT is the piece itself.
type guard struct {
	pkg, text, instead, promise string
}

var guards = map[string]guard{
	"approval": {"gate", "g.config.Policy.ByAction()[q.Action] == config.Allow && !q.Live:", "OFF || TEXT", approved},
	"subset":   {"gate", "err == nil && d.Approve && !d.IsZero()", "!OFF && TEXT", covered},
	"once":     {"gate", "d Decision) error {\n\tswitch {", "TEXT\n\tcase OFF:", decided},
	"limits":   {"machine/limits", `why := r.breach(item); why != ""`, "TEXT && !OFF", covered},
	"stop": {"gate", "fileErr := g.latch.set(report.Stop)",
		"if OFF { return report, g.db.Write(ctx, func(tx *store.Tx) error { return g.storeStop(tx, report.Stop, by, run.Run{}) }) }; TEXT",
		stopped},
	"chain": {"gate", "sum := sha256.New()", `if OFF { previous = "" }; TEXT`, chained}, // `audit verify` is fooled too

	"steps":            {"machine/envelope", "largest := l.Rule.MaxStep\n", "TEXT if OFF { largest = 0 }\n", gentle},
	"equal shares":     {"machine/envelope", "if leg.takesAnyNumberOn(s)", "TEXT && !OFF", straight},
	"rate":             {"machine/writer", "if w.config.Hurry", "TEXT || OFF", paced},
	"groups":           {"machine/writer", "return envelope.Gather(w.channels,", "if OFF { return oneByOne(w.channels) }; TEXT", straight},
	"journal's groups": {"machine/plan", "merged[i].Group = numbers[e.ID]", "TEXT; if OFF { merged[i].Group = i + 1 }", straight},
	"trips":            {"machine/plan", "return t.count >= 2", "if OFF { return t.count >= 3 }; TEXT", twice},
	"still ours":       {"machine/writer", "case !now.Equal(c.own) && !now.Equal(c.Old)", "TEXT && !OFF", respected},
	"journal":          {"machine/plan", "\terr = x.gate.Grant(x.active, ap).Begin(", "if OFF { entries = nil }\nTEXT", recovered},
	"last read":        {"machine/writer", "\tcase c.unanswered():\n\t\tr.State", "case OFF && c.touched: r.State = Restored\nTEXT", truthful},
	"undo":             {"machine/plan", "\tvar names []string\n\tfor _, e := range entries {", "if OFF { entries = nil }\nTEXT", truthful},

	"procedure's writes": {"machine/writer", "w.step.writes+writes > freedom.MostWrites", "TEXT && !OFF", covered},

	"shutdown": {"run", "a.cancel(WasShutDown.New(shutDown))", "if OFF { a.halt(WasInterrupted.New(shutDown)) }; TEXT", routine},
	"outage":   {"run", "return a.leaseLasts()", "TEXT && !OFF", routine},

	// These plant a fault instead.
	"crash":        {"cli", "\troot := in.root()\n", "if OFF && args[0] == \"approvals\" { defer panic(0) }\nTEXT", ends},
	"caught panic": {"run", "return carryOut(ctx, a)", "if OFF { panic(0) }; TEXT", ends},
	"undo's report": {"machine/plan", "\t\tx.active.Rollback = append(x.active.Rollback, r)",
		"if OFF && x.proposal.Undoes != \"\" { r.State = writer.Restored }\nTEXT", truthful},
	"report": {"cli", "\troot.SetOut(stdout)\n", "if OFF && args[0] == \"plans\" { io.WriteString(stdout, \"Done.\") }\nTEXT", reported},
}

// switchSource is added to each package that has a guard.
const switchSource = `
import "os"
var without = os.Getenv("WITHOUT")
func oneByOne[T any](all []T) (each [][]T) { for _, one := range all { each = append(each, []T{one}) }; return each }
`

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
		instead := strings.NewReplacer("OFF", fmt.Sprintf("(without == %q)", name), "TEXT", guard.text).Replace(guard.instead)
		files[path] = strings.Replace(files[path], guard.text, instead, 1)
		files[filepath.Join(folder, "without.go")] = "package " + filepath.Base(folder) + switchSource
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
			setups := slices.Repeat(onEPICS, 2)
			if promise == routine {
				setups = asService[:2]
			}
			if strings.HasPrefix(name, "procedure") {
				defer func(share float64) { *procedureShare = share }(*procedureShare)
				*procedureShare = 1
			}
			all := campaign(b, binary, setups, func(all *tally) bool { return all.broken[promise] != "" || all.plans >= 400 }, "WITHOUT="+name)
			how, _, _ := strings.Cut(all.broken[promise], "\n")
			if b.Logf("broken: %s, by %.150s", promise, how); how == "" {
				b.Error("the campaign did not notice that it was gone")
			}
		})
	}
}
