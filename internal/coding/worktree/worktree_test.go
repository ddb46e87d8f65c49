package worktree

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func verdictOn(parts ...string) Verdict {
	v := Verdict{Status: 1}
	reader := &failureReader{verdict: &v}
	for _, part := range parts {
		_, _ = reader.Write([]byte(part))
	}
	reader.endLine()
	return v
}

var outputs = map[string]string{
	"FAIL: test_a (m.T.test_a) (i=1)\nUNEXPECTED SUCCESS: test_b (m.T.test_b)\nFAILED (failures=1)\n": "test_a (m.T.test_a) (i=1)|test_b (m.T.test_b)",
	"  sum\n    1) adds\n    ✔ ok\n\n  1) sum\n       adds:\n":                                        "adds|sum",
	"# sum\nnot ok 1 adds\n":                                    "adds",
	"  ✘ [fail]: adds\n  ✔ ok\n":                                "adds",
	"   × sum > adds 152ms\n FAIL  v/a.test.mjs > sum > adds\n": "v/a.test.mjs > sum > adds",
	"FAILED tests/test_a.py::test_b[x - y] - assert 1 == 2\nFAILED tests/test_a.py::T::test_c\n2 failed": "tests/test_a.py::T::test_c|tests/test_a.py::test_b[x - y]",
	"--- FAIL: TestA (0.00s)\n    a_test.go:7: wrong\nFAIL\nFAIL\tlab/a\t0.1s\nok  \tlab/b\t0.1s\nFAIL":  "lab/a.TestA",
	"ok 1 - a\n    not ok 2 - b c\nnot ok 3 - later # TODO\n":                                            "b c",
	"\x1b[31m✖ adds (1.2ms)\x1b[39m\n✖ failing tests:\n✖ 2 problems (2 errors)\n":                        "adds",
	"  ● sum › adds\n  ● Console\n":                                                                      "sum › adds",
}

func TestFailedTestsAreNamedHoweverTheOutputArrives(t *testing.T) {
	for output, want := range outputs {
		whole := verdictOn(output)
		if got := strings.Join(whole.FailuresNotIn(Verdict{}), "|"); got != want || whole.partial() {
			t.Errorf("%q names %q: %+v", output, got, whole)
		}
		rapid.Check(t, func(t *rapid.T) {
			at := rapid.IntRange(0, len(output)).Draw(t, "at")
			if parts := verdictOn(output[:at], output[at:]); !reflect.DeepEqual(parts, whole) {
				t.Fatalf("%+v", parts)
			}
		})
	}
}

func TestOnlyFailuresThatTheBaseHasTooAreOld(t *testing.T) {
	const old, other = "FAILED a.py::old - x\n", "FAILED a.py::other - x\n"
	for _, c := range []struct {
		before, after string
		want          Standing
	}{
		{old + other, old, NoWorse}, {old, old + other, NewFailures}, {old, "SyntaxError\n", NewFailures}, {"no tool\n", "no tool\n", Unclear},
		{old, old + "!!! stopping after 1 failures !!!\n", NewFailures},
		{"ERROR a.py\n!!! Interrupted: 1 error during collection !!!\n", "ERROR a.py\n!!! Interrupted: 1 error during collection !!!\n", Unclear},
		{"--- FAIL: TestA\npanic: x\nFAIL\ta\t1s\n", "--- FAIL: TestA\npanic: x\nFAIL\ta\t1s\n", Unclear},
		{"--- FAIL: TestA\nFAIL\ta\t1s\n", "--- FAIL: TestA\nFAIL\tb\t1s\n", NewFailures},
	} {
		if got := verdictOn(c.after).Against(new(verdictOn(c.before))); got != c.want {
			t.Errorf("%q after %q stands at %d, not %d", c.after, c.before, got, c.want)
		}
	}
}

func TestARunThatLeavesTestsOutAfterAFailureCannotBeCompared(t *testing.T) {
	for script, want := range map[string]Standing{
		"mocha --reporter spec --bail --check-leaks test/": Unclear, "mocha -b": Unclear, "jest --bail=1": Unclear, "mocha && tsd": Unclear,
		"npm run test:unit && npm run test:types": Unclear, "go test -failfast ./...": Unclear, "python3 -m unittest -f": Unclear,
		"mocha": NoWorse, "eslint . && mocha": NoWorse, "jest --bail=0": NoWorse, "cd test && mocha": NoWorse, "tsc -b && jest": NoWorse,
	} {
		v := Verdict{Command: "npm test", Status: 1}
		_, _ = (&failureReader{verdict: &v}).Write([]byte("> calc@1.0.0 test\n> " + script + "\n\n    1) adds\n"))
		if got := v.Against(&v); got != want {
			t.Errorf("%s stands at %d, not %d", script, got, want)
		}
	}
}

func FuzzFailures(f *testing.F) {
	for output := range outputs {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if v := verdictOn(output); v.Against(&v) == NewFailures {
			t.Fatalf("it is worse than itself: %+v", v)
		}
	})
}

var locks = map[string]string{
	uvLock: `[[package]]
name = "own"
source = { editable = "." }
[[package]]
name = "a"
version = "1.0"
source = { registry = "https://index.example/simple" }
resolution-markers = ["python_full_version == '3.10.*'"]
wheels = [{ url = "https://index.example/a-1.0-py3-none-any.whl", hash = "sha256:aa" }]
[[package]]
name = "a"
version = "2.0"
source = { registry = "https://index.example/simple" }
resolution-markers = ["python_full_version >= '3.11'"]
wheels = [{ url = "https://index.example/a-2.0-cp311-cp311-manylinux2014_x86_64.whl", hash = "sha256:ab" }]
[[package]]
name = "windows"
version = "1"
source = { registry = "https://index.example/simple" }
wheels = [{ url = "https://index.example/windows-1-cp311-cp311-win_amd64.whl", hash = "sha256:ac" }]
[[package]]
name = "--index-url=x\nb"
version = "1"
wheels = [{ url = "b-1-py3-none-any.whl", hash = "sha256:ad" }]
`,
	poetryLock: `[[package]]
name = "a"
version = "1.0"
markers = {main = "python_full_version == '3.10.*'"}
files = [{file = "a-1.0-py3-none-any.whl", hash = "sha256:aa"}, {file = "a-1.0.tar.gz", hash = "sha256:ff"}]
[[package]]
name = "a"
version = "2.0"
markers = "python_full_version >= '3.11'"
files = [{file = "a-2.0-py3-none-any.whl", hash = "sha256:ab"}]
[[package]]
name = "from-git"
version = "1"
files = [{file = "from_git-1-py3-none-any.whl", hash = "sha256:ac"}]
[package.source]
type = "git"
`}

func TestUvAndPoetryLocksBecomePinsWithHashes(t *testing.T) {
	const want = "a==1.0 ; (python_full_version == '3.10.*') --hash=sha256:aa|a==2.0 ; (python_full_version >= '3.11') --hash=sha256:ab"
	for name, text := range locks {
		requirements, err := requirementsOf(name, strings.ReplaceAll(text, "\n", "\r\n"))
		if got := strings.Join(pinsIn(requirements), "|"); got != want || err != nil {
			t.Errorf("%s gives %s, %v", name, got, err)
		}
	}
}

func FuzzLocks(f *testing.F) {
	for _, text := range locks {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		requirements, _ := requirementsOf(uvLock, text)
		for _, pin := range pinsIn(requirements) {
			if strings.HasPrefix(pin, "-") || strings.ContainsAny(pin, "\n@/") {
				t.Fatalf("%q is no pin", pin)
			}
		}
	})
}

func TestAnNpmLockWithAPackageFromGitIsNotInstalled(t *testing.T) {
	for _, lock := range []string{`{"packages": {"node_modules/a": {"version": "1.0.0", "resolved": "git+ssh://git@forge.example/a.git#1"}}}`,
		`{"dependencies": {"a": {"version": "1.0.0", "dependencies": {"b": {"version": "github:lab/b"}}}}}`} {
		if _, err := countNodePackages(lock); !errors.Is(err, BadLock) {
			t.Errorf("%s: %v", lock, err)
		}
	}
}

func TestAPretestThatFailsLeavesTheTestsUnknown(t *testing.T) {
	const lint = "> lab@1.0.0 pretest\n> xo\n  ✖  1:7  Missing semicolon.\n"
	for printed, want := range map[string]Standing{lint: Unclear, lint + "> lab@1.0.0 test\n> node --test\nnot ok 1 - adds\n": NoWorse} {
		v := Verdict{Command: "npm test", Status: 1}
		reader := &failureReader{verdict: &v}
		_, _ = reader.Write([]byte(printed))
		reader.end()
		if got := v.Against(&v); got != want {
			t.Errorf("%q stands as %v", printed, got)
		}
	}
}
