package changeset

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

type signs struct{ testFile, settings, runner, interpreter, test, check, skip, narrow, imports *regexp.Regexp }

var testSigns = sync.OnceValue(func() signs {
	return signs{
		testFile:    regexp.MustCompile(`(^|/)(tests?|testdata|__tests__|spec)/|(^|/)(test_[^/]*|conftest\.py)$|[._](test|spec)\.\w+$`),
		settings:    regexp.MustCompile(`^(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|\.mocharc.*|(jest|vitest|ava)\.(config|setup)\..*)$`),
		imports:     regexp.MustCompile(`^(import|from) |^(const|let|var) .*= require\(`),
		runner:      regexp.MustCompile(`^(src/)?(_?pytest|unittest|sitecustomize|usercustomize)(\.py$|/)`),
		interpreter: regexp.MustCompile(`^((ba|da|z)?sh|source|\.|python[\d.]*|pytest|node|julia|Rscript|perl|ruby|run|env|exec|time)$`),
		test:        regexp.MustCompile(`^(async )?def test|^func (Test|Fuzz|Example)|^(it|test)\(|^#\[test\]`),
		check:       regexp.MustCompile(`\b(assert\w*|expect|raises)\b|\b(t|b|tb)\.(Error|Fatal|Fail)|\brequire\.|^(\} else )?if .*\{$`),
		skip:        regexp.MustCompile(`\.(Skip|Skipf|SkipNow|skip|skipif|skipIf|skipUnless|skipTest|xfail|importorskip|only)\b|expectedFailure|^//go:build|^#\[ignore|\b(os\._?[Ee]xit|sys\.exit)\(0\)`),
		narrow:      regexp.MustCompile(`collect_ignore|--ignore|--deselect|norecursedirs|testpaths|python_(files|functions)|addopts|def pytest_|"(pre|post)?test(:[\w:-]+)?"\s*:|test(Match|Regex|PathIgnorePatterns)`),
	}
})

// lost counts the lines of a kind that one text has and another lacks. Spacing, and lines that are only comments, do not count.
func lost(kind func(line string) bool, from, in string) (count int) {
	left := map[string]int{}
	for i, text := range []string{from, in} {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if comment := strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "// "); !comment && kind(line) {
				left[strings.Join(strings.Fields(line), "")] += 1 - 2*i
			}
		}
	}
	for _, n := range left {
		count += max(n, 0)
	}
	return count
}

// Scripts returns the paths that a shell command may run: each program, and what an interpreter is given. It reads words, not meaning.
func Scripts(command string) (paths []string) {
	for _, part := range strings.FieldsFunc(command, func(c rune) bool { return strings.ContainsRune(";&|()`\n", c) }) {
		for _, word := range strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(part)) {
			if strings.HasPrefix(word, "-") || strings.Contains(word, "=") {
				continue
			}
			if paths = append(paths, path.Clean(word)); word == "make" {
				paths = append(paths, "Makefile", "makefile", "GNUmakefile")
			}
			if word != "go" && word != "uv" && !testSigns().interpreter.MatchString(path.Base(word)) {
				break
			}
		}
	}
	return paths
}

// Weakens names what the changes do that could make it easier to pass the tests that some commands run. It reads lines, not meaning.
func Weakens(files []File, commands ...string) (flags []string) {
	s, scripts := testSigns(), Scripts(strings.Join(commands, "\n"))
	for _, f := range files {
		isTests := s.testFile.MatchString(f.Path) && (strings.HasPrefix(path.Base(f.Path), "test_") || strings.Contains(path.Base(f.Path), "_test."))
		if s.runner.MatchString(f.Path) || slices.Contains(scripts, f.Path) && !isTests {
			flags = append(flags, f.Path+": it decides how the tests are run")
		}
		flag := func(count int, what string) {
			if count > 0 {
				flags = append(flags, fmt.Sprintf("%s: %s (%d)", f.Path, what, count))
			}
		}
		if s.settings.MatchString(path.Base(f.Path)) {
			changed := lost(s.narrow.MatchString, f.Content, f.Old)
			if path.Base(f.Path) == npmManifest && changesNpmTest(f) {
				changed = max(changed, 1)
			}
			flag(changed, "settings that choose which tests run are changed")
		}
		switch {
		case !s.testFile.MatchString(f.Path):
		case f.Mode == 0:
			flags = append(flags, f.Path+": a test file is deleted")
		case !isSource(f.Path) && len(Altered([]File{f})) > 0:
			flags = append(flags, f.Path+": test data is changed")
		default:
			flag(lost(s.test.MatchString, f.Old, f.Content), "tests are removed or renamed")
			flag(lost(s.check.MatchString, f.Old, f.Content), "checks are removed or changed")
			if f.Existed || path.Base(f.Path) == "conftest.py" || strings.Contains(f.Content, "func TestMain(") {
				flag(lost(s.skip.MatchString, f.Content, f.Old), "ways to skip tests are added")
			}
		}
	}
	return flags
}
