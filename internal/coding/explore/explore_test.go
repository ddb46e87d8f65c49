package explore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"tandem/internal/coding/changeset"
	"tandem/internal/git/gittest"
	"tandem/internal/testenv"
)

func draftOf(t *testing.T, dir string) *changeset.Draft {
	_, tree := gittest.Open(t, dir)
	return &changeset.Draft{Tree: tree, Rules: changeset.Rules{Allow: []string{"**"}, MaxFiles: 9, MaxFileKB: 9, MaxKB: 9}}
}

func TestAModelSeesTheCommitAndItsOwnChangesOnly(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"src/a.py": "one\r\n\r\nneedle here\r\n", "src/gone.py": "needle\n", "src/b.txt": "needle", ".env": "needle=secret\n",
		"node_modules/x/i.js": "needle\n", "blob": "needle\x00"})
	if err := os.Symlink(filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"x": "needle"}), "x"), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	gittest.Init(t, dir)
	testenv.WriteFiles(t, dir, map[string]string{"untracked": "needle\n"})
	d := draftOf(t, dir)
	if err := d.Add(t.Context(), changeset.Set{Changes: []changeset.Change{{Path: "src/gone.py", Action: "delete"}, {Path: "src/new.py", Action: "create", Content: new("a needle\n")}}}); err != nil {
		t.Fatal(err)
	}
	for where, want := range map[[2]string]string{{"", ""}: "src/new.py:1: a needle|src/a.py:3: needle here|src/b.txt:1: needle", {"src", "*.txt"}: "src/b.txt:1: needle",
		{"node_modules", ""}: "node_modules/x/i.js:1: needle", {".env", ""}: ""} {
		if found, err := Grep(t.Context(), d, "needle", where[0], where[1], 0); err != nil || strings.Join(found.Lines, "|") != want {
			t.Errorf("grep in %v: %q, %v", where, found.Lines, err)
		}
	}
	if found, err := List(t.Context(), d, ".", "*.py"); err != nil || strings.Join(found.Lines, " ") != "src/a.py src/new.py" {
		t.Errorf("list: %v, %v", found, err)
	}
	for _, name := range []string{".env", "link", "untracked", "blob", "../x", ".git/config", "src/gone.py"} {
		if page, err := Read(t.Context(), d, name, 0, 0); err == nil {
			t.Errorf("%s was shown: %q", name, page.Text)
		}
	}
}

func TestAnswersAreBoundedAndALongFileComesWholeInParts(t *testing.T) {
	long := strings.Repeat("a line that is said again\n", 2000)
	files := map[string]string{"long": long, "wide": strings.Repeat("w", 1<<20)}
	for i := range 200 {
		files[fmt.Sprintf("many/%0100d", i)] = ""
	}
	dir := testenv.WriteFiles(t, t.TempDir(), files)
	gittest.Init(t, dir)
	d := draftOf(t, dir)
	var whole string
	for line := 1; line > 0; {
		page, err := Read(t.Context(), d, "long", line, 0)
		if whole, line = whole+page.Text, page.Next; err != nil || len(page.Text) > mostBytes {
			t.Fatalf("%d bytes, %v", len(page.Text), err)
		}
	}
	lines, _ := Grep(t.Context(), d, "again$", "", "", 0)
	wide, _ := Grep(t.Context(), d, "^w", "", "", 0)
	list, _ := List(t.Context(), d, "", "")
	whole = regexp.MustCompile(`(?m)^\d+\t`).ReplaceAllString(whole, "")
	if whole != long || len(lines.Lines) != mostMatches || !strings.Contains(lines.Note, "more matches") || len(wide.Lines[0]) > 2*longestLine || strings.Join(list.Lines, " ") != "long many/ wide" {
		t.Errorf("%d bytes read; %d matches, %q; %d bytes of a line; %v", len(whole), len(lines.Lines), lines.Note, len(wide.Lines[0]), list)
	}
}

// Git stores equal files once, so the tree is cheap to make, but all of it is read.
func TestGrepOverAGigabyteAllocatesUnder100MB(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"hay": strings.Repeat("nothing of interest on this line\n", 1<<15), "z": "needle\n"})
	gittest.Init(t, dir)
	blob := strings.TrimSpace(gittest.Run(t, dir, "rev-parse", "HEAD:hay"))
	args := []string{"update-index", "--add"}
	for i := range 1000 {
		args = append(args, "--cacheinfo", fmt.Sprintf("100644,%s,data/%d", blob, i))
	}
	gittest.Run(t, dir, args...)
	gittest.Run(t, dir, "commit", "--quiet", "--message=More")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	found, err := Grep(t.Context(), draftOf(t, dir), "needle", "", "", 2)
	runtime.ReadMemStats(&after)
	if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err != nil || used >= 100 || strings.Join(found.Lines, "") != "z:1: needle" {
		t.Errorf("%d MB, %v, %v", used, found, err)
	}
}

func TestReadTakesARangeAndGrepGivesContext(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a": "1\r\nhit\r\n3\r\nhit\r\n5\r\n6\r\n7\r\nhit", "b": "hit\n"})
	gittest.Init(t, dir)
	d := draftOf(t, dir)
	if page, err := Read(t.Context(), d, "a", 2, 3); err != nil || page != (Page{Text: "2\thit\n3\t3\n", First: 2, Last: 3, Lines: 8}) {
		t.Errorf("%+v, %v", page, err)
	}
	if _, err := Read(t.Context(), d, "a", 9, 0); err == nil || !strings.Contains(err.Error(), "lines 1 to 8") {
		t.Errorf("past the end: %v", err)
	}
	found, err := Grep(t.Context(), d, "hit$", "", "", 1)
	if got := strings.Join(found.Lines, "|"); err != nil || found.Matches != 4 || got != "a-1- 1|a:2: hit|a-3- 3|a:4: hit|a-5- 5|--|a-7- 7|a:8: hit|--|b:1: hit" {
		t.Errorf("%s, %v", got, err)
	}
}

func TestAMapOfManyFilesIsBoundedAndCountsWhatItLeavesOut(t *testing.T) {
	files := map[string]string{"README.md": "", "src/lab/fit.py": ""}
	for i := range 900 {
		files[fmt.Sprintf("data/scan-%04d.csv", i)] = ""
	}
	dir := testenv.WriteFiles(t, t.TempDir(), files)
	gittest.Init(t, dir)
	got := Map(t.Context(), draftOf(t, dir))
	if len(got) > largestMap || !strings.HasPrefix(got, "./: README.md\n") || !strings.HasSuffix(got, "(700 more)\nsrc/lab/: fit.py\n") {
		t.Error(got)
	}
}
