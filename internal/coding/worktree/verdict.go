package worktree

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Bounds on what is read of a test runner's output.
const (
	mostFailures = 2000
	longestLine  = 1000
)

// A Verdict is how a command ended.
type Verdict struct {
	Command string `json:"command"`
	Status  int    `json:"status"` // -1 if it passed a limit
	Output  string `json:"output"` // its start and its end
	Last    string `json:"-"`      // the last line of its standard output

	// Failures are the tests that it named as failed, each with what it said of the cause.
	Failures map[string]string `json:"failures,omitempty"`
	Unloaded bool              `json:"unloaded,omitempty"` // some tests could not be imported or compiled
	CutShort bool              `json:"cut_short,omitempty"`
}

// Green reports whether the command succeeded.
func (v Verdict) Green() bool { return v.Status == 0 }

// FailuresNotIn names, in order, the tests that failed here and not in another run.
func (v Verdict) FailuresNotIn(other Verdict) (names []string) {
	for name := range v.Failures {
		if _, failed := other.Failures[name]; !failed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// IsFile reports whether a failure is that of a whole file, which pytest could not import.
func IsFile(failure string) bool {
	return strings.HasSuffix(failure, ".py") && !strings.Contains(failure, "::")
}

// A Standing is how the tests of a change compare with those of its base.
type Standing int

// The standings, from the best.
const (
	Passes      Standing = iota
	NoWorse              // all tests ran, and each that fails did so before
	Unclear              // they fail before and after, and their output does not show whether for the same reasons
	NewFailures          // the change has broken something
)

// Against compares a change's tests with its base's. With no base, every failure is new.
func (v Verdict) Against(base *Verdict) Standing {
	switch {
	case v.Green():
		return Passes
	case base == nil || base.Green():
		return NewFailures
	case len(base.Failures) == 0 || base.partial():
		return Unclear
	case len(v.Failures) == 0 || v.partial() || len(v.FailuresNotIn(*base)) > 0:
		return NewFailures
	}
	return NoWorse
}

func (v Verdict) partial() bool { return v.Unloaded || v.CutShort || v.Status < 0 }

type runnerSigns struct {
	failures                                          []*regexp.Regexp // the name, and perhaps the cause
	goTest, goPackage, goCause, unloaded, cut, colour *regexp.Regexp
	stopsEarly, npmTest                               *regexp.Regexp
}

var runners = sync.OnceValue(func() runnerSigns {
	const took = `(?: \([\d.]+ ?m?s\))?`
	return runnerSigns{
		failures: []*regexp.Regexp{
			regexp.MustCompile(`^(?:FAILED|ERROR) (\S+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (.*))?$`), // pytest
			regexp.MustCompile(`^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+ \(.+)()$`),                    // unittest
			regexp.MustCompile(`^\s*not ok \d+ (?:- )?([^#]*[^#\s])\s*(?:# time=.*)?()$`),              // TAP, which node --test and tape write
			regexp.MustCompile(`^\s*(?:✖|✘ \[fail\]:) ((?:\D|\d+[^\d ]).*?)` + took + `()$`),           // node --test, AVA
			regexp.MustCompile(`^\s*● (.+ › .+|[^C].*|C[^o].*)()$`),                                    // Jest, whose "● Console" is no test
			regexp.MustCompile(`^ FAIL  (.+ > .+)()$`),                                                 // Vitest
			regexp.MustCompile(`^ {2,}\d+\) (.+)()$`),                                                  // Mocha
		},
		goTest:    regexp.MustCompile(`^\s*--- FAIL: (\S+)`),
		goPackage: regexp.MustCompile(`^FAIL\t(\S+)`),
		goCause:   regexp.MustCompile(`^\s+\S+\.go:\d+: (.*)`),
		unloaded: regexp.MustCompile(`errors? during collection|^FAIL\t.*\[(build|setup) failed\]|Test suite failed to run|Failed Suites \d|_FailedTest` +
			`|^\s*not ok \d+ - \S+\.[cm]?[jt]s$|^✖ \S+\.[cm]?[jt]s `),
		cut: regexp.MustCompile(`^panic: |^fatal error: |^!+ stopping after|^Bail out!`),
		stopsEarly: regexp.MustCompile(`\s--?(?:bail|fail-?fast)(?:$|\s|=[^0f])|\b(?:mocha|jest|tap)\b[^&;|]*\s-b\b|\bunittest\b[^&;|]*\s-f\b` +
			`|(?:^|[\s&;/])(?:pytest|unittest|mocha|jest|vitest|ava|tape?|(?:go|npm|run) test|--test)\b[^&;|]*&&`),
		npmTest: regexp.MustCompile(`^(?:\S+@\S* )?(pre)?test(?::\S+)?$`),
		colour:  regexp.MustCompile(`\x1b\[[\d;]*m`),
	}
})

// stopsEarly reports whether a command leaves tests out once one has failed: by a runner's flag, or because more follows the runner after &&.
func stopsEarly(command string) bool { return runners().stopsEarly.MatchString(command) }

// A failureReader picks the failed tests out of all that one stream of a command prints.
type failureReader struct {
	verdict *Verdict
	line    []byte
	pending [][2]string // Go names its tests before their package
	pretest bool        // npm has begun a pretest script, and not yet the tests that follow it
}

func (r *failureReader) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part[:min(len(part), longestLine-len(r.line))]...)
		if part[len(part)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

// end takes the last line. If that belongs to a pretest script, no test has run.
func (r *failureReader) end() {
	r.endLine()
	r.verdict.CutShort = r.verdict.CutShort || r.pretest
}

func (r *failureReader) endLine() {
	signs, v := runners(), r.verdict
	line := signs.colour.ReplaceAllString(strings.ToValidUTF8(strings.TrimRight(string(r.line), "\r\n "), ""), "")
	r.line = r.line[:0]
	v.Unloaded = v.Unloaded || signs.unloaded.MatchString(line)
	v.CutShort = v.CutShort || signs.cut.MatchString(line)
	if script, isScript := strings.CutPrefix(line, "> "); isScript && strings.Contains(v.Command, "npm") { // npm prints each script that it runs
		v.CutShort = v.CutShort || stopsEarly(script)
		if m := signs.npmTest.FindStringSubmatch(script); m != nil {
			r.pretest = m[1] != ""
		}
	}
	if m := signs.goTest.FindStringSubmatch(line); m != nil && len(r.pending) <= mostFailures {
		r.pending = append(r.pending, [2]string{m[1]})
	} else if m := signs.goCause.FindStringSubmatch(line); m != nil && len(r.pending) > 0 {
		r.pending[len(r.pending)-1][1] = m[1]
	} else if m := signs.goPackage.FindStringSubmatch(line); m != nil {
		if len(r.pending) == 0 { // it ended before it could name a test
			v.CutShort = true
			r.note(m[1], "")
		}
		for _, test := range r.pending {
			r.note(m[1]+"."+test[0], test[1])
		}
		r.pending = nil
	}
	for _, failure := range signs.failures {
		if m := failure.FindStringSubmatch(line); m != nil && m[1] != "failing tests:" {
			r.note(m[1], m[2])
			return
		}
	}
}

func (r *failureReader) note(name, cause string) {
	v := r.verdict
	if v.Failures == nil {
		v.Failures = map[string]string{}
	}
	if len(v.Failures) == mostFailures {
		v.CutShort = true
		return
	}
	v.Failures[name] = cause
}

// environmentSigns are what Go, Python and the shell say when something around the code is missing or set up wrongly.
var environmentSigns = []string{"No module named", "no required module provides package", "missing go.sum entry", "GOPROXY=off", "go: downloading ", "updates to go.mod needed",
	"errors parsing go.mod", "go.mod requires go", "cannot find module providing", "Cannot find module", "Cannot find package", "error while loading shared libraries",
	"error: unrecognized arguments", "Unknown config option", "pytest.ini:", "pyproject.toml:", ": not found", ": command not found"}

// Environment returns the line of a failure that points at its surroundings and not at the code, or "".
func (v Verdict) Environment() string {
	for line := range strings.Lines(v.Output) {
		if !v.Green() && slices.ContainsFunc(environmentSigns, func(sign string) bool { return strings.Contains(line, sign) }) {
			return strings.TrimSpace(strings.TrimPrefix(line, "E "))
		}
	}
	return ""
}
