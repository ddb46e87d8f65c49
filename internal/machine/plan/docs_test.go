package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/machine/action"
	"tandem/internal/testenv"
)

func TestTheManualNamesEveryKeyAndItsExamplesPassTheCheck(t *testing.T) {
	r := simRig(t)
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "plans.md"))
	r.ok(err)
	for _, kind := range action.Types() {
		r.says(string(page), "### "+kind.Name)
		r.says(string(page), cells(action.Keys(kind.New()), func(key string) string { return "`" + key })...)
	}
	examples := strings.Split(string(page), "```yaml\n")[1:]
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, example := range examples {
		if example, _, _ = strings.Cut(example, "```"); strings.HasPrefix(example, "-") {
			example = "actions:\n" + example
		}
		_, err := r.machine.Check(r.ctx, *r.parse(example))
		r.ok(err)
	}
}
