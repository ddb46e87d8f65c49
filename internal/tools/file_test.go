package tools

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/agent"
	"tandem/internal/machine/restore"
	"tandem/internal/testenv"
)

func TestNoToolFollowsALinkThatConfinedCodeHasLeft(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"tandem.toml": "secret words\n", "work/a/kept": ""})
	var machine restore.Machine
	for name, tool := range map[string]agent.Tool{"x.snp": RestoreSnapshot(machine, dir), "x.xyz": RunJobs(dir)[0]} {
		if err := os.Symlink("../../tandem.toml", filepath.Join(dir, "work", "a", name)); err != nil {
			t.Fatal(err)
		}
		for _, folder := range []string{"work/a/", "./runs/../work/a/"} {
			arguments, _ := json.Marshal(map[string]string{"file": folder + name})
			_, err := tool.Run(t.Context(), agent.Call{Arguments: string(arguments)})
			if !errors.Is(err, agent.BadArguments) || !strings.Contains(err.Error(), "is in a work folder") {
				t.Errorf("%s of %s gave %v", tool.Name, arguments, err)
			}
		}
	}
}
