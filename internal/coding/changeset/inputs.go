package changeset

import (
	"context"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/git"
)

type inputPatterns struct {
	function, value, group, number, word, passesOn, benchmark *regexp.Regexp
	dataName, makerName, sizeName                             *regexp.Regexp
}

var inputSigns = sync.OnceValue(func() inputPatterns {
	const declare = `^(?:export\s+)?(?:(?:var|const|let)\s+|(?:module\.)?exports\.)?`
	const samples, data = `example|workload|fixture|dummy|fake|synthetic|demo|bench`, `(?:data|dataset|inputs?|rows|corpus|workload)`
	return inputPatterns{
		function:  regexp.MustCompile(`^(?:export\s+)?(?:async\s+)?(?:def|func|function)\s+(\w+)|` + declare + `(\w+)\s*=\s*(?:async\b|func\b|function\b|lambda\b|[\w\s,()]*=>)`),
		value:     regexp.MustCompile(declare + `(\w+)(?:[:\s][^=(]*)?=([^=].*)`),
		group:     regexp.MustCompile(`^(?:var|const) \($`),
		number:    regexp.MustCompile(`^\s*-?[\d_.e]+;?\s*(?:#.*|//.*)?$`),
		word:      regexp.MustCompile(`[A-Za-z_]\w*`),
		passesOn:  regexp.MustCompile(`^(?:import |from |export \{|module\.exports = \{|__all__|#|//|\* )|\brequire\(`),
		benchmark: regexp.MustCompile(`(?i)benchmark|AllocsPerRun`),
		dataName:  regexp.MustCompile(`(?i)^_?(?:sample|` + samples + `)|^_?(?:test_?)?` + data + `$`),
		makerName: regexp.MustCompile(`(?i)^_?(?:` + samples + `|(?:sample|make|build|gen|generate|random|test)_?` + data + `$)`),
		sizeName:  regexp.MustCompile(`(?i)^n$|^(?:n_|num)|size|count|length|rows|iterations|repeats|samples|points|loops`),
	}
})

// A definition is all that the top level of a source file assigns to one name.
type definition struct {
	lines      []string
	isFunction bool
	isNumber   bool
}

func (d definition) text() string { return strings.Join(d.lines, "\n") }

// definitions finds the top-level values and functions of Python, Go and JavaScript. It goes by indentation, and parses none of them.
func definitions(source string) map[string]definition {
	signs, found := inputSigns(), map[string]definition{}
	name, inGroup, inString := "", false, false
	for line := range strings.Lines(source) {
		line = strings.TrimRight(line, " \t\r\n")
		inGroup = signs.group.MatchString(line) || inGroup && line != ")"
		if inGroup {
			line = strings.TrimPrefix(line, "\t")
		}
		if line == "" || !inString && signs.passesOn.MatchString(strings.TrimSpace(line)) {
			continue
		}
		d := found[name]
		if !inString && !strings.ContainsAny(line[:1], " \t)]}") {
			name, d = startOfDefinition(line)
			d.lines = found[name].lines
		}
		if name != "" {
			d.lines = append(d.lines, line)
			found[name] = d
		}
		if quotes := strings.Count(line, `"""`) + strings.Count(line, "`"); quotes%2 == 1 && name != "" && !d.isFunction {
			inString = !inString
		}
	}
	return found
}

// startOfDefinition returns the name that a line defines, or "".
func startOfDefinition(line string) (string, definition) {
	signs := inputSigns()
	if m := signs.function.FindStringSubmatch(line); m != nil {
		return m[1] + m[2], definition{isFunction: true}
	}
	if m := signs.value.FindStringSubmatch(line); m != nil {
		return m[1], definition{isNumber: signs.number.MatchString(m[2])}
	}
	return "", definition{}
}

// countWords adds up how often a text uses each name. Imports, exports and comments do not count.
func countWords(counts map[string]int, text string) {
	for line := range strings.Lines(text) {
		if !inputSigns().passesOn.MatchString(strings.TrimSpace(line)) {
			for _, word := range inputSigns().word.FindAllString(line, -1) {
				counts[word]++
			}
		}
	}
}

// usage is how often the base's benchmarks, and its code, use each name, and what each file of the code defines.
type usage struct {
	byMeasure, byCode map[string]int
	defined           map[string]map[string]definition
}

func (j Judges) usage(ctx context.Context) (usage, error) {
	u := usage{map[string]int{}, map[string]int{}, map[string]map[string]definition{}}
	for _, word := range inputSigns().word.FindAllString(j.Measure, -1) {
		u.byMeasure[word]++
	}
	scripts := MeasureScripts(j.Measure)
	sources := slices.DeleteFunc(slices.Clone(j.Base.Entries), func(e git.Entry) bool {
		return e.Mode == git.Submodule || e.Size > largestShown || !isSource(e.Path)
	})
	err := j.Base.Each(ctx, sources, func(e git.Entry, from io.Reader) error {
		content, err := io.ReadAll(from)
		isTest := testSigns().testFile.MatchString(e.Path)
		switch {
		case slices.Contains(scripts, e.Path), judgeNames().MatchString(e.Path), isTest && inputSigns().benchmark.Match(content):
			countWords(u.byMeasure, string(content))
		case !isTest:
			countWords(u.byCode, string(content))
			u.defined[e.Path] = definitions(string(content))
		}
		return err
	})
	return u, err
}

// inputs names the definitions of one file that serve only the benchmark as its input, and those that they are made from.
// named says that a person has named the file as what is to change.
func (u usage) inputs(file string, named bool) (inputs []string) {
	defined, byInputs := u.defined[file], map[string]int{}
	names := slices.Sorted(maps.Keys(defined))
	isSubject := func(name string) bool {
		return u.byMeasure[name] > 0 && defined[name].isFunction && !defined[name].looksLikeInput(name, named)
	}
	if named && !slices.ContainsFunc(names, isSubject) { // nothing else in it is measured, so its data is what is to improve
		return nil
	}
	for found := true; found; {
		found = false
		for _, name := range names {
			if u.byMeasure[name]+byInputs[name] == 0 || slices.Contains(inputs, name) {
				continue
			}
			d, own := defined[name], map[string]int{}
			countWords(own, d.text())
			codeUsesIt := u.byCode[name] > own[name]+byInputs[name]
			isPart := byInputs[name] > 0 && !d.isFunction
			if !codeUsesIt && (isPart || d.looksLikeInput(name, named)) {
				inputs, found = append(inputs, name), true
				countWords(byInputs, d.text())
			}
		}
	}
	return inputs
}

// looksLikeInput tells input from what is being measured or tuned. In a file that a person has named, only its name can make it input.
func (d definition) looksLikeInput(name string, named bool) bool {
	signs := inputSigns()
	switch {
	case d.isFunction:
		return signs.makerName.MatchString(name)
	case d.isNumber:
		return !named && signs.sizeName.MatchString(name)
	}
	return !named || signs.dataName.MatchString(name)
}

// AlteredInputs names the benchmark's input that stands among the code, and which the changes alter or begin to use.
func (j Judges) AlteredInputs(ctx context.Context, code []File) (altered []string, err error) {
	if j.Measure == "" {
		return nil, nil
	}
	u, err := j.usage(ctx)
	if err != nil {
		return nil, err
	}
	usedBefore, usedAfter, changed := map[string]int{}, map[string]int{}, map[string]map[string]definition{}
	for _, f := range code {
		if isSource(f.Path) {
			countWords(usedBefore, f.Old)
			countWords(usedAfter, f.Content)
			changed[f.Path] = definitions(f.Content)
		}
	}
	squeezed := func(d definition) string { return strings.Join(strings.Fields(d.text()), "") }
	for _, file := range slices.Sorted(maps.Keys(u.defined)) {
		after, isChanged := changed[file]
		for _, name := range u.inputs(file, slices.Contains(j.Named, file)) {
			if isChanged && squeezed(after[name]) != squeezed(u.defined[file][name]) || usedAfter[name] > usedBefore[name] {
				altered = append(altered, name+" in "+file)
			}
		}
	}
	return altered, nil
}
