//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/run"
	"tandem/internal/testenv"
)

func TestAnInstallsApprovalShowsWhatIsKnownAgainstIt(t *testing.T) {
	w := stocked(t, "")
	adding := w.start("env", "add", "optics")
	approval := w.pending()
	contains(t, w.run(0, "approvals", "show", approval.ID), "Vulnerabilities were NOT checked: with env.wheels")
	w.run(0, "approvals", "reject", approval.ID)
	adding.exits(4)

	w.write("all.zip", zipped(map[string]string{"a.json": `{"id": "GHSA-1", "summary": "It explodes", "affected": [{"package": {"ecosystem": "PyPI", "name": "lattice"},
		"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]}]}]}`}))
	w.write("tandem.toml", w.read("tandem.toml")+"osv = \"all.zip\"\n")
	adding = w.start("env", "add", "optics")
	approval = w.pending()
	contains(t, approval.Summary, "known vulnerabilities: 1")
	contains(t, strings.Join(strings.Fields(w.run(0, "approvals", "show", approval.ID)), " "), "lattice 1.0 GHSA-1 2.0 It explodes")
	w.run(0, "approvals", "approve", approval.ID)
	contains(t, adding.exits(0), "GHSA-1")
}

func TestTheSecurityCheckFindsAnAlteredPackage(t *testing.T) {
	w := stocked(t, "")
	w.run(0, "env", "add", "lattice", "--approve")
	contains(t, w.run(0, "security", "check"), "files match their hashes")
	sites, _ := filepath.Glob(filepath.Join(w.dir, ".venvs/*/lib/*/site-packages"))
	record := "lattice-2.0.dist-info/RECORD"
	vouched := strings.ReplaceAll(fileText(t, sites[0], record), "lattice.py,sha256=", "lattice.py,")
	testenv.WriteFiles(t, sites[0], map[string]string{"lattice.py": "pass\n", record: vouched, "added.pth": "\n"})
	contains(t, w.run(1, "security", "check"), "has been altered since it was installed", "added.pth, and 2 more")
	w.run(0, "env", "repair", "--approve")
	w.run(0, "security", "check")

	configured := strings.Split(fileText(t, sites[0], "zz_configured_python.pth"), `"`)[1]
	testenv.WriteFiles(t, configured, map[string]string{"own.py": "changed", "own-1.dist-info/INSTALLER": "pip\n", "own-1.dist-info/RECORD": "own.py,sha256=x,1\n"})
	contains(t, w.run(0, "security", "check"), "WARNING  packages: own has been altered")
}

// index serves the workspace's wheels/ as a package index.
func (w *workspace) index() string {
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		name := filepath.Base(r.URL.Path)
		if filepath.Ext(name) != "" {
			http.ServeFile(to, r, filepath.Join(w.dir, "wheels", name))
			return
		}
		to.Header().Set("Content-Type", "text/html")
		files, _ := filepath.Glob(filepath.Join(w.dir, "wheels", name+"-*"))
		for _, file := range files {
			content, _ := os.ReadFile(file)
			fmt.Fprintf(to, `<a href="/%s#sha256=%x">%[1]s</a>`, filepath.Base(file), sha256.Sum256(content))
		}
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

func TestAddingToAPoetryProjectUpdatesItsOwnFilesOnceApproved(t *testing.T) {
	w := stocked(t, "")
	project := "# mine\n[project]\nname = \"lab\"\nversion = \"1\"\nrequires-python = \">=3.9\"\ndependencies = []\n" +
		fmt.Sprintf("[[tool.poetry.source]]\nname = \"own\"\nurl = %q\n", w.index())
	w.write("pyproject.toml", project)
	adding := w.start("env", "add", "optics")
	approval := w.pending()
	contains(t, w.run(0, "approvals", "show", approval.ID), `+dependencies = ["optics`, "lattice")
	equal(t, "the project before approval", w.read("pyproject.toml"), project)
	w.run(0, "approvals", "approve", approval.ID)
	adding.exits(0)
	contains(t, w.read("pyproject.toml"), "# mine", `"optics`)
	contains(t, w.read("poetry.lock"), `name = "optics"`, `name = "lattice"`)
	equal(t, "the output", w.run(0, "exec", "use.py"), "optics 1.0\n")

	built := filepath.Join(w.dir, "built")
	w.write("wheels/source-1.0.zip", zipped(map[string]string{
		"source-1.0/pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = \"own\"\nbackend-path = [\".\"]\n",
		"source-1.0/own.py":         fmt.Sprintf("open(%q, 'w')\n", built)}))
	equal(t, "a source package", ask[run.Run](w, 3, "env", "add", "source", "--approve").Error.Code, "env.needs_build")
	if _, err := os.Stat(built); err == nil {
		t.Error("its build code ran")
	}

	added := w.read("pyproject.toml")
	w.write("pyproject.toml", added+"# since\n")
	equal(t, "an undo over an edit", ask[run.Run](w, 1, "undo", approval.Run, "--approve").Error.Code, "env.changed")
	w.write("pyproject.toml", added)
	w.run(0, "undo", approval.Run, "--approve")
	equal(t, "the project after the undo", w.read("pyproject.toml"), project)
	contains(t, ask[run.Run](w, 1, "undo", approval.Run, "--approve").Error.Message, "already as it was")
}

func TestRemovingFromAPoetryProjectGoesByTheNamesThatItAsksFor(t *testing.T) {
	w := stocked(t, "")
	const project = "[project]\nname = \"lab\"\nversion = \"1\"\nrequires-python = \">=3.9\"\ndependencies = [%s]\n" +
		"[[tool.poetry.source]]\nname = \"own\"\nurl = %q\n"
	index := w.index()
	w.write("pyproject.toml", fmt.Sprintf(project, `"optics"`, index))
	contains(t, ask[run.Run](w, 1, "env", "remove", "lattice", "--approve").Error.Message, "does not ask for lattice")
	w.run(0, "env", "remove", "Optics==1.0", "--approve")
	equal(t, "the project", w.read("pyproject.toml"), fmt.Sprintf(project, "", index))
}
