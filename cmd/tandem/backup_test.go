//go:build unix

package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/backup"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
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

func TestABackupTakenWhileServingRestores(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		scan := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--approve")
		task := m.submit("p", "waiting", "")
		m.waiting("task")
		archive := filepath.Join(t.TempDir(), "b.tar.gz")
		m.with("PATH="+filepath.Dir(testenv.Program(t, "pg_dump"))+":"+os.Getenv("PATH")).run(0, "backup", archive)
		m.run(2, "backup", archive)

		restored := newWorkspace(t, unpack(t, archive))
		if dump := filepath.Join(restored.dir, "store.pgdump"); store.IsPostgres(strings.TrimPrefix(m.env[len(m.env)-1], "TANDEM_STORE_URL=")) {
			address := storetest.Postgres(t)
			if out, err := exec.Command(testenv.Program(t, "pg_restore"), "--dbname", address, dump).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			restored = restored.with("TANDEM_STORE_URL=" + address)
		}
		restored.run(0, "audit", "verify")
		equal(t, "the waiting task", restored.pending().Run, task)
		equal(t, "the table", restored.read(scan.Artifacts[0]), m.read(scan.Artifacts[0]))
	})
}

func unpack(t *testing.T, path string) map[string]string {
	text, _ := os.ReadFile(path)
	plain, err := gzip.NewReader(strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err != nil {
			return files
		}
		content, _ := io.ReadAll(archive)
		files[header.Name] = string(content)
	}
}

func TestABackupHoldsNoEarlierBackupWhateverItsName(t *testing.T) {
	w := demo(t, "")
	w.write("old/format-1.tgz", fileText(t, releases(t)[0], "sqlite.tar.gz"))
	if out, err := exec.Command("tar", "-C", w.dir, "-czf", filepath.Join(w.dir, "mine.tar.gz"), "scan.yaml").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w.run(0, "backup", "mon.tar.gz")
	w.run(0, "backup", "old/tuesday")
	files := unpack(t, ask[backup.Result](w, 0, "backup", "wed.tar.gz").File)
	equal(t, "the user's own archive", files["mine.tar.gz"], w.read("mine.tar.gz"))
	for _, name := range []string{"old/format-1.tgz", "mon.tar.gz", "old/tuesday"} {
		if _, held := files[name]; held {
			t.Errorf("the archive holds %s", name)
		}
	}
}
