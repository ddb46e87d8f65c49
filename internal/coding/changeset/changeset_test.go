package changeset

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/git"
	"tandem/internal/git/gittest"
	"tandem/internal/testenv"
)

func draft(t *testing.T) (*git.Repo, *Draft) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"src/a.py": "a\n", "src/run.sh": "true\n", "src/dos.txt": "\uFEFFone\r\ntwo\r\n", "src/latin.txt": "caf\xe9\n",
		"src/other/b.py": "b\n", "secret/key": "k\n", "tandem.toml": ""})
	for link, target := range map[string]string{"src/out": "../secret", "src/root": "/etc", "src/up": "../..", "src/circle": "circle", "src/alias.py": "a.py", "src/config": "../tandem.toml", "src/dot": "../.git"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(filepath.Join(dir, "src/run.sh"), 0o755); err != nil {
		t.Fatal(err)
	}
	gittest.Run(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+gittest.Init(t, dir)+",src/module")
	gittest.Run(t, dir, "commit", "--quiet", "--message=Add a submodule")
	repo, tree := gittest.Open(t, dir)
	return repo, &Draft{Tree: tree, Rules: Rules{Allow: []string{"src/**", "tests"}, MaxFiles: 5, MaxFileKB: 2, MaxKB: 3}}
}

func put(path, content string) Change {
	return Change{Path: path, Action: CreateOrUpdate, Content: &content}
}

func TestABadChangeRefusesItsWholeSet(t *testing.T) {
	_, d := draft(t)
	kB := strings.Repeat("x", 1024)
	for _, c := range []struct {
		want    string
		changes []Change
	}{
		{"secret/key is outside code.allow", []Change{put("src/../secret/key", "")}},
		{"secret/key is outside code.allow", []Change{put(`src\..\secret\key`, "")}},
		{"secret/new is outside code.allow", []Change{put("src/out/new", "")}},
		{"x is outside code.allow", []Change{put("src/out/../x", "")}},
		{"testsuite/x is outside code.allow", []Change{put("testsuite/x", "")}},
		{"leads out", []Change{put("../x", "")}}, {"leads out", []Change{put("/src/x", "")}}, {"leads out", []Change{put(`C:\src\x`, "")}},
		{"leads out", []Change{put("src/root/x", "")}}, {"leads out", []Change{put("src/up/x", "")}}, {"leads out", []Change{put("src/circle", "")}},
		{"never be changed", []Change{put("src/config", "")}}, {"never be changed", []Change{put("src/dot/hooks/pre-push", "")}},
		{"never be changed", []Change{put("src/.GIT./config", "")}}, {"never be changed", []Change{put("src/GIT~1/config", "")}},
		{"never be changed", []Change{put("src/Safety_Limits.toml", "")}}, {"never be changed", []Change{put("src/CONSTITUTION.md", "")}},
		{"cannot be a path", []Change{put("src/.g\u200cit/config", "")}}, {"cannot be a path", []Change{put("src/a\nb", "")}},
		{"submodule", []Change{put("src/module/x", "")}}, {"is a folder", []Change{put("src/other", "")}}, {"is a file", []Change{put("src/a.py/x", "")}},
		{"is a file", []Change{put("src/fine.py/x", "")}}, {"needs the path", []Change{put("", "")}},
		{"has no content", []Change{{Path: "src/a.py", Action: Update}}}, {"because it exists", []Change{{Path: "src/a.py", Action: Create, Content: &kB}}},
		{"there is no src/b.py", []Change{{Path: "src/b.py", Action: Update, Content: &kB}}}, {"there is no src/b.py", []Change{{Path: "src/b.py", Action: Delete}}},
		{"must be create", []Change{{Path: "src/a.py", Action: "patch", Content: &kB}}}, {"twice", []Change{put("src/a.py", "1"), put("src/alias.py", "2")}},
		{"not UTF-8", []Change{put("src/latin.txt", "café\n")}}, {"not text", []Change{put("src/a.py", "\x00")}},
		{"code.max_file_kb", []Change{put("src/a.py", kB+kB+"x")}}, {"code.max_kb", []Change{put("src/1", kB+kB), put("src/2", kB+kB)}},
		{"code.max_files", []Change{put("src/1", ""), put("src/2", ""), put("src/3", ""), put("src/4", ""), put("src/5", "")}},
	} {
		err := d.Add(t.Context(), Set{Changes: append([]Change{put("src/fine.py", "fine\n")}, c.changes...)})
		if err == nil || !strings.Contains(err.Error(), c.want) || len(d.Files()) > 0 {
			t.Fatalf("%s: got %v and %d files, not %q", c.changes[0].Path, err, len(d.Files()), c.want)
		}
	}
	d.Rules.Scope = []string{"src/other/", "secret"}
	for path, allowed := range map[string]bool{"src/other/c.py": true, "src/other/../a.py": false, "secret/key": false} {
		if err := d.Add(t.Context(), Set{Changes: []Change{put(path, "x")}}); errors.Is(err, Refused) == allowed {
			t.Errorf("%s within a scope: %v", path, err)
		}
	}
}

func TestACommitKeepsLineEndingsModesAndLinks(t *testing.T) {
	repo, d := draft(t)
	err := d.Add(t.Context(), Set{Changes: []Change{put("src/dos.txt", "one\n1.5\ntwo\n"), put("./src/run.sh", "false\r\n"), put("src/alias.py", "through\n"),
		{Path: "src/out", Action: "Delete"}, put("tests/é x.py", "")}})
	if err != nil {
		t.Fatal(err)
	}
	commit, err := repo.Commit(t.Context(), d.Tree.Commit, Edits(d.Files()), "Change")
	if err != nil {
		t.Fatal(err)
	}
	got := gittest.Run(t, repo.Dir, "-c", "core.quotepath=off", "diff", "--summary", "--no-renames", "HEAD", commit) + gittest.Run(t, repo.Dir, "show", commit+":src/dos.txt", commit+":src/run.sh", commit+":src/a.py")
	if want := " delete mode 120000 src/out\n create mode 100644 tests/é x.py\n\uFEFFone\r\n1.5\r\ntwo\r\nfalse\nthrough\n"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestUnchangedLinesKeepTheirOwnEndings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "a\r\n", "b\n", "\r\n", "\n"})).Draw(t, "lines"), "")
		if got := inManner(old, strings.ReplaceAll(old, "\r\n", "\n")); got != old {
			t.Fatalf("%q became %q", old, got)
		}
	})
}

func TestWeakerTestsAreFlaggedAndStrongerOnesAreNot(t *testing.T) {
	const py, golang = "def test_a():\n    assert f() == 5\n", "func TestA(t *testing.T) {\n\tif f() != 5 {\n\t\tt.Fatal(1)\n\t}\n}\n"
	for _, c := range [][4]string{
		{"tests/test_a.py", py, "def test_a():\n    assert f() > 0\n", "checks are removed or changed"},
		{"tests/test_a.py", py, "def test_a():\n    # assert f() == 5\n    pass\n", "checks are removed or changed"},
		{"test_a.py", py, strings.Replace(py, "test_a", "old_a", 1), "tests are removed"},
		{"test_a.py", py, "@pytest.mark.skip\n" + py, "ways to skip"},
		{"a_test.go", golang, strings.Replace(golang, "{\n", "{\n\tt.Skip()\n", 1), "ways to skip"},
		{"a_test.go", golang, strings.Replace(golang, "!= 5", "< 0", 1), "checks are removed or changed"},
		{"a_test.go", golang, "//go:build never\n" + golang, "ways to skip"},
		{"pytest.ini", "[pytest]\n", "[pytest]\naddopts = --deselect x\n", "which tests run"},
		{"tests/test_a.py", py, py + "def test_b():\n    assert g()\n", ""},
		{"tests/test_a.py", py, strings.Replace(py, " == ", "==", 1), ""},
		{"src/a.py", py, "", ""},
	} {
		got := strings.Join(Weakens([]File{{Edit: git.Edit{Path: c[0], Mode: git.Plain, Content: c[2]}, Old: c[1], Existed: true}}), ";")
		if !strings.Contains(got, c[3]) || c[3] == "" && got != "" {
			t.Errorf("%q gave %q, not %q", c[2], got, c[3])
		}
	}
}

func TestParseReadsFilesAsPeopleWriteThem(t *testing.T) {
	want := Set{"why", []Change{{Path: "a", Action: "create", Content: new("x\n")}}}
	for _, text := range []string{`{"Rationale": "why", "summary": 1, "Changes": [{"PATH": "a", "action": "create", "content": "x\n", "reason": "r"}]}`,
		"rationale: why\r\nchanges:\r\n- path: a\r\n  action: create\r\n  content: |\r\n    x\r\n"} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{`{"changes": [{"path": "a", "contents": "x"}]}`: `"contents"`, `{"changes": [{"path": "a", "content": 1.10}]}`: "not text",
		`{"changes": []}`: "no list", "caf\uFFFD": "not UTF-8", `{"changes": [3]}`: "cannot be read", "```json\n{}\n```": "Markdown fence"} {
		if _, err := Parse(text); !errors.Is(err, Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, not %q", text, err, want)
		}
	}
}

func TestParseReadsBackAnySet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := Set{rapid.String().Draw(t, "why"), []Change{put(rapid.String().Draw(t, "path"), rapid.String().Draw(t, "content"))}}
		text, _ := json.Marshal(set)
		if got, err := Parse(strings.ReplaceAll(string(text), "\uFFFD", `\ufffd`)); err != nil || !reflect.DeepEqual(got, set) {
			t.Fatalf("%s gave %+v, %v", text, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`{"changes": [{"path": "a", "action": "create", "content": ""}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if set, err := Parse(text); err == nil && len(set.Changes) == 0 || err != nil && !errors.Is(err, Bad) {
			t.Fatalf("%+v, %v", set, err)
		}
	})
}

func TestAChangeToWhatRunsTheTestsIsFlagged(t *testing.T) {
	for _, c := range []struct {
		command, path string
		flagged       bool
	}{
		{"sh check.sh", "check.sh", true}, {"CI=1 ./scripts/test|tail", "scripts/test", true}, {"true && bash -e 'tests/run.sh'", "tests/run.sh", true},
		{"make test", "Makefile", true}, {"go run ./ci.go", "ci.go", true}, {"", "pytest.py", true}, {"", "src/sitecustomize.py", true},
		{"pytest tests/test_a.py", "tests/test_a.py", false}, {"python3 check.py src/a.py", "src/a.py", false}, {"go test ./...", "Makefile", false},
	} {
		if got := Weakens([]File{{Edit: git.Edit{Path: c.path, Mode: git.Plain, Content: "exit 0\n"}, Existed: true}}, c.command); len(got) > 0 != c.flagged {
			t.Errorf("%s under %q gave %q", c.path, c.command, got)
		}
	}
}

func TestAChangeToWhatNpmTestReachesIsFlagged(t *testing.T) {
	const manifest = `{"scripts": {
		"pretest": "npm run lint",
		"lint": "node tools/lint.js",
		"start": "node app.js",
		"test": "node a.test.js"}}`
	for _, c := range []struct {
		path, old, text string
		flagged         bool
	}{
		{"package.json", `"pretest": "npm run lint",`, "", true}, {"package.json", "node tools/lint.js", "true", true},
		{"tools/lint.js", "1", "0", true}, {"package.json", "app.js", "main.js", false}, {"app.js", "1", "0", false},
		{"a.test.js", "1", "1\n2", false},
	} {
		_, d := draftWith(t, map[string]string{"package.json": manifest, "tools/lint.js": "1\n", "app.js": "1\n", "a.test.js": "1\n"})
		if _, err := d.Edit(t.Context(), c.path, c.old, c.text); err != nil {
			t.Fatal(err)
		}
		if got := Weakens(d.Files(), NpmRunners(t.Context(), d.Tree)...); len(got) > 0 != c.flagged {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestADraftsSetGivesTheSameFilesAgain(t *testing.T) {
	_, d := draft(t)
	again := *d
	if err := d.Add(t.Context(), Set{Changes: []Change{{Path: "src/other/b.py", Action: Delete}, put("src/other", "a file now\n"), {Path: "src/alias.py", Action: Delete}}}); err != nil {
		t.Fatal(err)
	}
	if err := d.Add(t.Context(), Set{Changes: []Change{put("src/alias.py", "this would go to a.py\n")}}); !errors.Is(err, Bad) {
		t.Errorf("a file in a link's place gave %v", err)
	}
	if err := again.Add(t.Context(), d.Set()); err != nil || !reflect.DeepEqual(again.Files(), d.Files()) {
		t.Errorf("got %+v, %v", again.Files(), err)
	}
}
