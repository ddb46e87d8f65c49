//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

const mixedTests = `import unittest
def test_plain():
    pass
class Cases(unittest.TestCase):
    def setUp(self):
        self.x = 1
    def test_right(self):
        self.assertEqual(self.x, 1)
    def test_wrong(self):
        self.assertEqual(self.x, 2)
    def test_in_part(self):
        for x in (1, 2):
            with self.subTest(x=x):
                self.assertEqual(x, 1)
    @unittest.skip("no beam")
    def test_later(self):
        pass
    async def test_unawaited(self):
        assert False
class TestPlain:
    def test_wrong(self):
        assert False
class Misnamed:
    def test_lost(self):
        pass
def test_twice():
    assert False
def test_twice():
    pass
`

func TestNoTestOfAModuleIsPassedOverByEitherRunner(t *testing.T) {
	t.Parallel()
	withPytest := fmt.Sprintf("[sandbox]\npython = %q\n", filepath.Join(testenv.Root(), ".tools/venv/bin/python"))
	for runner, settings := range map[string]string{"pytest": withPytest, "unittest": barePython(t, "wheels")} {
		t.Run(runner, func(t *testing.T) {
			w := demo(t, settings+"[policy]\ninstall = \"deny\"\n")
			w.run(0, "modules", "new", "m")
			w.write("modules/m/test.py", mixedTests)
			w.write("modules/m/tests/test_more.py", "import main\ndef test_below():\n    assert not main\n")
			contains(t, w.run(1, "modules", "test", "m"), "ok   test_plain", "ok   Cases::test_right", "FAIL Cases::test_wrong", "FAIL Cases::test_in_part",
				"skip Cases::test_later: no beam", "FAIL Cases::test_unawaited", "FAIL TestPlain::test_wrong", "FAIL Misnamed::test_lost: it was never run",
				"FAIL test_twice: it is defined twice", "FAIL test_more.py::test_below", "2 of 10 tests passed. Skipped: 1.")
			contains(t, w.patterns()["execute.exited"].Latest.Message, "modules/m/test.py line ", "AssertionError")

			w.write("modules/m/tests/test_more.py", "")
			w.write("modules/m/test.py", "import unittest\n@unittest.skip('x')\ndef test_it():\n    pass\n")
			contains(t, w.run(1, "modules", "test", "m"), "No test was run. Skipped: 1.")

			w.write("modules/m/test.py", "def test_it(tmp_path):\n    assert tmp_path.is_dir()\n")
			if runner == "unittest" {
				contains(t, w.run(1, "modules", "test", "m"), "test_it takes a fixture. Install it with `tandem env add pytest`")
				return
			}
			w.write("modules/m/conftest.py", "import pytest\n@pytest.fixture\ndef two():\n    return 2\n")
			w.write("modules/m/test_x.py", "import pytest\n@pytest.mark.parametrize('x', [2, 2.0])\ndef test_x(x, two):\n    assert x == two\n")
			contains(t, w.run(0, "modules", "test", "m"), "3 of 3 tests passed.")
		})
	}
}

// No image is built. The Dockerfile's own command runs, with a real pip, on the files that it copies.
func TestAModulesDockerfileInstallsWhatIsAddedLater(t *testing.T) {
	w := stocked(t, "")
	w.run(0, "modules", "new", "base")
	w.run(0, "modules", "new", "top")
	w.write("modules/top/Dockerfile", w.read("modules/top/Dockerfile")+"# mine\n")
	w.write("modules/base/helper.py", "")
	w.write("modules/base/pyproject.toml", "[project]\nname = \"base\"\nversion = \"0.1.0\"\ndependencies = [\"lattice<2\"]\n")
	top := "[project]\nname = \"top\"\nversion = \"0.1.0\"\ndependencies = [%s]\n[tool.tandem.uses]\nbase = \"0.1.0\"\n"
	w.write("modules/top/pyproject.toml", fmt.Sprintf(top, ""))
	w.run(0, "modules", "docs", "top")
	text := w.read("modules/top/Dockerfile")
	contains(t, text, "COPY base/main.py base.py", "COPY base/pyproject.toml base.pyproject.toml", `"base/helper.py"`, "lattice<2", "# mine")

	w.write("image/pyproject.toml", fmt.Sprintf(top, `"optics"`))
	w.write("image/base.pyproject.toml", w.read("modules/base/pyproject.toml"))
	var argv []string
	if err := json.Unmarshal([]byte(regexp.MustCompile(`(?m)^RUN (.*)$`).FindStringSubmatch(text)[1]), &argv); err != nil {
		t.Fatal(err)
	}
	install := exec.Command(filepath.Join(testenv.Root(), ".tools/venv/bin/python"), argv[1:]...)
	install.Dir, install.Env = filepath.Join(w.dir, "image"), append(w.env, "PIP_NO_INDEX=1", "PIP_DRY_RUN=1", "PIP_FIND_LINKS="+filepath.Join(w.dir, "wheels"))
	out, err := install.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Would install lattice-1.0 optics-1.0") {
		t.Errorf("%v\n%s", err, out)
	}
}
