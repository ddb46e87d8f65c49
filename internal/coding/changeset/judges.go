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
	case j.Measure == "" || slices.Contains(manifests, base):
		return false, nil
	case !isSource(f.Path) && !f.Existed: // a benchmark may read all of a folder
		beside := j.Base.Under(path.Dir(f.Path))
		return len(beside) > 0 && !slices.ContainsFunc(beside, func(e git.Entry) bool { return isSource(e.Path) }), nil
	case !isSource(f.Path): // any data may be what the benchmark reads
		return j.Base.Find(f.Path).Mode != git.Executable, nil
	case path.Ext(f.Path) == ".go": // Go imports packages, and its benchmarks are tests
		return false, nil
	}
	return j.servesMeasure(ctx, f)
}

// servesMeasure reports whether a module is a benchmark's helper: one of several that the benchmark
// imports, and which no test or other code does. A new module counts if it would stand in for one that the benchmark imports.
func (j Judges) servesMeasure(ctx context.Context, f File) (bool, error) {
	sources := slices.DeleteFunc(slices.Clone(j.Base.Entries), func(e git.Entry) bool {
		return e.Path == f.Path || e.Mode == git.Submodule || e.Size > largestShown || !isSource(e.Path)
	})
	scripts, module := MeasureScripts(j.Measure), moduleOf(f.Path)
	measures := func(name string) bool { return slices.Contains(scripts, name) || judgeNames().MatchString(name) }
	byMeasure, byOthers := map[string]bool{}, false
	err := j.Base.Each(ctx, sources, func(e git.Entry, from io.Reader) error {
		content, err := io.ReadAll(from)
		for _, line := range importLines().FindAll(content, -1) {
			for word := range strings.FieldsFuncSeq(string(line), func(c rune) bool { return strings.ContainsRune(" \t\r,;.()/'\"{}=", c) }) {
				if measures(e.Path) {
					byMeasure[word] = true
				} else if word == module {
					byOthers = true
				}
			}
		}
		return err
	})
	if !f.Existed {
		return byMeasure[module], err
	}
	isOther := func(e git.Entry) bool {
		return byMeasure[moduleOf(e.Path)] && moduleOf(e.Path) != module && !measures(e.Path)
	}
	return byMeasure[module] && !byOthers && slices.ContainsFunc(sources, isOther), err
}

var importLines = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*(import|from|source|include|using)\b.*|.*\brequire\(.*|^\} from .*|^\s*\w+,\r?$`)
})

// moduleOf is the name by which a source file is imported.
func moduleOf(name string) string {
	module := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if module == "__init__" || module == "index" {
		return path.Base(path.Dir(name))
	}
	return module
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
