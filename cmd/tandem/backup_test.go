//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/backup"
)

func TestABackupFollowsLinksAndRestoresAStoreWhereTheConfigLooks(t *testing.T) {
	w, elsewhere := demo(t, "[store]\nurl = \"state/lab.db\"\n"), t.TempDir()
	w.write("scripts/fit.py", "print(1)")
	for _, name := range []string{"safety_limits.toml", "scripts"} {
		here, there := filepath.Join(w.dir, name), filepath.Join(elsewhere, name)
		if err := errors.Join(os.Rename(here, there), os.Symlink(there, here)); err != nil {
			t.Fatal(err)
		}
	}
	link := filepath.Join(elsewhere, "workspace")
	if err := errors.Join(os.Symlink(w.dir, link), os.Symlink(w.dir, filepath.Join(elsewhere, "scripts", "round"))); err != nil {
		t.Fatal(err)
	}
	w.run(0, "tokens", "create", "grace", "--role", "admin")
	first := ask[backup.Result](w, 0, "backup")
	files := unpack(t, ask[backup.Result](w, 0, "--dir", link, "backup", filepath.Join(t.TempDir(), "b.tar.gz")).File)
	equal(t, "the limits", files["safety_limits.toml"], w.read("safety_limits.toml"))
	equal(t, "the script", files["scripts/fit.py"], "print(1)")
	for name := range files {
		if name == filepath.Base(first.File) || strings.Contains(name, "round") {
			t.Errorf("the archive holds %s", name)
		}
	}
	contains(t, newWorkspace(t, files).run(0, "tokens", "list"), "grace")
}
