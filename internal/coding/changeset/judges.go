package changeset

import (
	"context"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/git"
)

var judgeNames = sync.OnceValue(func() *regexp.Regexp {
	const words = `bench|benches|benchmarks?|fixtures?|testing|test_?(utils?|helpers?|data|support)|golden|__snapshots__|__mocks__`
	return regexp.MustCompile(`(?i)(^|[/._-])(` + words + `)([/._-]|$)|(^|/)tests?\.\w+$`)
})

var (
	sourceEndings = strings.Fields(".py .pyi .pyx .go .s .js .mjs .cjs .jsx .ts .mts .tsx .vue .c .h .cc .cpp .hpp .cu .rs .java .kt .cs .jl .r .m .f .f90 .rb .pl .lua .sh .sql")
	// manifests say what is built, and so belong to the code.
	manifests = []string{"go.mod", "go.sum", "Cargo.toml", "Cargo.lock", "CMakeLists.txt"}
)

func isSource(name string) bool {
	return slices.Contains(sourceEndings, strings.ToLower(path.Ext(name)))
}

// Judges tells the files that judge a change from the code that is judged.
type Judges struct {
	Base     *git.Tree
	Commands []string // that set up and test
	Measure  string
	Named    []string // paths that a person has named as what is to change
}

// MeasureScripts are the scripts that a measuring command runs or names.
func MeasureScripts(command string) []string {
	names := Scripts(command)
	for _, word := range strings.Fields(command) {
		if word = path.Clean(strings.Trim(word, `"';`)); isSource(word) {
			names = append(names, word)
		}
	}
	return names
}

// Split sorts changes into those to the code, and those to tests, benchmarks, their data, their helpers and their settings.
func (j Judges) Split(ctx context.Context, files []File) (code, judging []File, err error) {
	for _, f := range files {
		judges, err := j.includes(ctx, f)
		if err != nil {
			return nil, nil, err
		}
		if judges {
			judging = append(judging, f)
		} else {
			code = append(code, f)
		}
	}
	return code, judging, nil
}

func (j Judges) includes(ctx context.Context, f File) (bool, error) {
	s, base := testSigns(), path.Base(f.Path)
	scripts := append(Scripts(strings.Join(j.Commands, "\n")), MeasureScripts(j.Measure)...)
	switch {
	case s.testFile.MatchString(f.Path) || s.runner.MatchString(f.Path):
		return true, nil
	case slices.Contains(j.Named, f.Path):
		return false, nil
	case judgeNames().MatchString(f.Path) || s.settings.MatchString(base) || slices.Contains(scripts, f.Path):
		return true, nil
	case j.Measure == "" || !f.Existed || slices.Contains(manifests, base):
		return false, nil
	case !isSource(f.Path): // any data may be what the benchmark reads
		return j.Base.Find(f.Path).Mode != git.Executable, nil
	}
	return j.onlyMeasureImports(ctx, f.Path)
}

// onlyMeasureImports reports whether a module is a benchmark's helper: a benchmark imports it, and no test or other code does.
func (j Judges) onlyMeasureImports(ctx context.Context, name string) (bool, error) {
	module := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if path.Ext(name) == ".go" || module == "__init__" || module == "index" {
		module = path.Base(path.Dir(name))
	}
	if module == "." {
		return false, nil
	}
	word := regexp.QuoteMeta(module)
	imports := regexp.MustCompile(`(?m)\b(import|from|require|source|include)\b.*\b` + word + `\b|^\s*(\w+ )?"[^"]*/` + word + `"\r?$|^\s*` + word + `,\r?$|^package ` + word + `(_test)?\b`)
	sources := slices.DeleteFunc(slices.Clone(j.Base.Entries), func(e git.Entry) bool {
		sibling := path.Ext(name) == ".go" && path.Dir(e.Path) == path.Dir(name) && !strings.HasSuffix(e.Path, "_test.go")
		return e.Path == name || sibling || e.Mode == git.Submodule || e.Size > largestShown || !isSource(e.Path)
	})
	scripts, byMeasure, byOthers := MeasureScripts(j.Measure), false, false
	err := j.Base.Each(ctx, sources, func(e git.Entry, from io.Reader) error {
		content, err := io.ReadAll(from)
		if imports.Match(content) {
			measures := slices.Contains(scripts, e.Path) || judgeNames().MatchString(e.Path) && !strings.HasSuffix(e.Path, "_test.go")
			byMeasure, byOthers = byMeasure || measures, byOthers || !measures
		}
		return err
	})
	return byMeasure && !byOthers, err
}

// Altered returns the paths among some files that lose or change a line, other than a comment or an import.
func Altered(files []File) (paths []string) {
	counts := func(line string) bool { return line != "" && !testSigns().imports.MatchString(line) }
	for _, f := range files {
		if f.Existed && (f.Opaque || f.Mode == 0 || lost(counts, f.Old, f.Content) > 0) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}
