package changeset

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/git"
	"tandem/internal/git/gittest"
	"tandem/internal/testenv"
)

// draftWith commits some files. Those that end in .sh are executable.
func draftWith(t *testing.T, files map[string]string) (*git.Repo, *Draft) {
	dir := testenv.WriteFiles(t, t.TempDir(), files)
	for name := range files {
		mode := os.FileMode(0o644)
		if strings.HasSuffix(name, ".sh") {
			mode = 0o755
		}
		if err := os.Chmod(filepath.Join(dir, name), mode); err != nil {
			t.Fatal(err)
		}
	}
	gittest.Init(t, dir)
	repo, tree := gittest.Open(t, dir)
	return repo, &Draft{Tree: tree, Rules: Rules{Allow: []string{"**"}, MaxFiles: 20, MaxFileKB: 9, MaxKB: 90}}
}

func TestAnEditChangesNoOtherByte(t *testing.T) {
	cases := map[string][4]string{
		"crlf":       {"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"},
		"mixed":      {"a\n\r\nb\n\nc\r\n\r\n\n", "a\n", "a\n\n", "a\n\n\r\nb\n\nc\r\n\r\n\n"},
		"unended":    {"a\nb", "b", "c", "a\nc"},
		"as if not":  {"a\nb", "b\n", "b\nc\n", "a\nb\nc"},
		"marked":     {"\uFEFFa\r\nb\r\n", "a", "z", "\uFEFFz\r\nb\r\n"},
		"run.sh":     {"echo a\n", "a", "b", "echo b\n"},
		"line start": {"a\r\nb\r\n", "\nb", "\nc\nb", "a\r\nc\r\nb\r\n"},
	}
	files := map[string]string{}
	for name, c := range cases {
		files[name] = c[0]
	}
	_, d := draftWith(t, files)
	for name, c := range cases {
		if _, err := d.Edit(t.Context(), name, c[1], c[2]); err != nil {
			t.Fatal(name, err)
		}
	}
	stored := &Draft{Tree: d.Tree, Rules: d.Rules}
	if err := stored.Add(t.Context(), d.Set()); err != nil || len(stored.Files()) != len(cases) {
		t.Fatal(err, stored.Files())
	}
	for _, f := range stored.Files() {
		if f.Content != cases[f.Path][3] || f.Mode != d.Tree.Find(f.Path).Mode {
			t.Errorf("%s became %q, mode %o", f.Path, f.Content, f.Mode)
		}
	}
}

func TestAnEditKeepsWhatSurroundsItWhateverTheEndings(t *testing.T) {
	lines := rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "a\r\n", "é\n", "\r\n", "\n", "b\rc\n"}))
	rapid.Check(t, func(t *rapid.T) {
		before := strings.Join(lines.Draw(t, "before"), "")
		after := strings.Join(lines.Draw(t, "after"), "") + rapid.SampledFrom([]string{"", "end"}).Draw(t, "end")
		got, line, err := replaceOnce("f", before+"OLD"+after, "OLD", "NEW")
		if got != before+"NEW"+after || line != strings.Count(before, "\n")+1 || err != nil {
			t.Fatalf("%q at line %d, %v", got, line, err)
		}
	})
}

func FuzzEdit(f *testing.F) {
	f.Add("a\r\nb", "b\n", "c")
	f.Add("", "\n", "x")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		if old == "" {
			return
		}
		if _, _, err := replaceOnce("f", text, old, replacement); err != nil && !errors.Is(err, Mismatch) {
			t.Fatal(err)
		}
	})
}

func TestAnEditThatMatchesNowhereOrTwiceShowsWhatIsNear(t *testing.T) {
	filler := strings.Repeat("pass\n", 20)
	_, d := draftWith(t, map[string]string{"a.py": filler + "def area(r):\n\treturn 3 * r * r\n" + filler + "x = 1\n" + filler + "x = 1\n", ".env": "KEY=hidden\n"})
	for old, want := range map[string][]string{
		"def area(r):\n    return 3 * r * r": {"nowhere", "21\tdef area(r):\n22\t\treturn 3 * r * r\n"},
		"return 3 * r ** 2":                  {"nowhere", "22\t\treturn 3 * r * r\n"},
		"x = 1":                              {"2 times", "43\tx = 1\n", "64\tx = 1"},
		"pass":                               {"more than 5 times"},
		"":                                   {"cannot be empty"},
	} {
		_, err := d.Edit(t.Context(), "a.py", old, "new")
		for _, part := range want {
			if !errors.Is(err, Mismatch) || !strings.Contains(err.Error(), part) {
				t.Errorf("%q lacks %q: %v", old, part, err)
			}
		}
	}
	_, err := d.Edit(t.Context(), ".env", "KEY=x", "")
	if !errors.Is(err, Refused) || strings.Contains(err.Error(), "hidden") || !errors.Is(d.Move(t.Context(), ".env", "plain"), Refused) || len(d.Files()) > 0 {
		t.Errorf("%v, %v", err, d.Files())
	}
}

func TestAMoveKeepsBytesAndModeAndIsShownAsOne(t *testing.T) {
	repo, d := draftWith(t, map[string]string{"a.sh": "one\r\ntwo\r\nthree\r\nfour\r\n", "logo": "\x00\xff", "back": "b\n", "other": "o\n"})
	ctx := t.Context()
	err := errors.Join(d.Move(ctx, "a.sh", "b.sh"), d.Move(ctx, "logo", "art/logo"), d.Move(ctx, "back", "away"), d.Move(ctx, "away", "back"))
	_, edited := d.Edit(ctx, "b.sh", "two", "2")
	stored := &Draft{Tree: d.Tree, Rules: d.Rules}
	if err = errors.Join(err, edited, d.Move(ctx, "b.sh", "bin/c"), stored.Add(ctx, d.Set())); err != nil || d.Move(ctx, "back", "other") == nil {
		t.Fatal(err)
	}
	commit, err := repo.Commit(ctx, d.Tree.Commit, Edits(stored.Files()), "Move")
	tree, failed := repo.Tree(ctx, commit)
	if err = errors.Join(err, failed); err != nil {
		t.Fatal(err)
	}
	if text, _ := tree.Read(ctx, tree.Find("bin/c")); text != "one\r\n2\r\nthree\r\nfour\r\n" || tree.Find("bin/c").Mode != git.Executable || tree.Find("art/logo").Blob != d.Tree.Find("logo").Blob {
		t.Errorf("%q in %v", text, tree.Entries)
	}
	committed, _ := Between(ctx, d.Tree, tree)
	for _, files := range [][]File{stored.Files(), committed} {
		if shown := Blocks(files); len(shown) != 2 || shown[0].Title != "logo → art/logo" || shown[1].Title != "a.sh → bin/c" || Lines(files) != 2 {
			t.Errorf("%+v", shown)
		}
	}
}

func TestAMoveOntoADeletedFileOrToAnotherCaseKeepsBytesAndMode(t *testing.T) {
	_, d := draftWith(t, map[string]string{"new größe.sh": "one\r\ntwo", "start": "old\n", "Read me": "r\n"})
	ctx := t.Context()
	err := errors.Join(d.Add(ctx, Set{Changes: []Change{{Path: "start", Action: Delete}}}),
		d.Move(ctx, "new größe.sh", "start"), d.Move(ctx, "Read me", "READ ME"))
	_, edited := d.Edit(ctx, "start", "two", "2")
	stored := &Draft{Tree: d.Tree, Rules: d.Rules}
	if err = errors.Join(err, edited, stored.Add(ctx, d.Set())); err != nil {
		t.Fatal(err)
	}
	start := stored.files["start"]
	if start.Content != "one\r\n2" || start.Mode != git.Executable || !strings.Contains(strings.Join(start.Diff(), "\n"), "becomes executable") {
		t.Errorf("%+v", start)
	}
	if title := Blocks(stored.Files())[0].Title; title != "Read me → READ ME" {
		t.Error(title)
	}
}

func TestWhatJudgesAChangeIsToldFromItsCode(t *testing.T) {
	judging := map[string]string{"run.py": "import fit\nimport workload\n", "workload.py": "", "inputs/big.csv": "", "tests/test_fit.py": "import fit\n", "tests/util.py": "",
		"conftest.py": "", "pyproject.toml": "", "a/a_test.go": "", "a/testdata/in": "", "internal/testutil/make.go": "", "benchmarks/b.js": "", "check.sh": "", "src/fit_fixtures.py": ""}
	code := map[string]string{"fit.py": "", "a/a.go": "", "go.mod": "", "tuning.yaml": "", "src/contest.py": ""}
	all := map[string]string{}
	var files []File
	for _, group := range []map[string]string{judging, code} {
		for name, text := range group {
			all[name], files = text, append(files, File{Edit: git.Edit{Path: name, Mode: git.Plain}, Existed: true})
		}
	}
	_, d := draftWith(t, all)
	got, _, err := Judges{Base: d.Tree, Commands: []string{"sh check.sh"}, Measure: "python3 run.py", Named: []string{"tuning.yaml", "a/a_test.go"}}.Split(t.Context(), files)
	for _, f := range got {
		if _, isCode := code[f.Path]; !isCode {
			t.Errorf("%s is taken for code", f.Path)
		}
	}
	if err != nil || len(got) != len(code) {
		t.Errorf("the code is %v, %v", got, err)
	}
	_, d = draftWith(t, map[string]string{"run.py": "import time\nimport fit\n", "fit.py": ""})
	got, _, err = Judges{Base: d.Tree, Measure: "python3 run.py"}.Split(t.Context(), []File{{Edit: git.Edit{Path: "fit.py"}, Existed: true}, {Edit: git.Edit{Path: "time.py"}}})
	if err != nil || len(got) != 1 || got[0].Path != "fit.py" {
		t.Errorf("of a benchmark's only module and a stand-in for its clock, the code is %v, %v", got, err)
	}
}
