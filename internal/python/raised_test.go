package python

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestThePrintedTracebackThatCountsIsTheLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file, line := rapid.StringMatching(`[a-z ]{1,9}\.py`).Draw(t, "file"), rapid.IntRange(1, 1e6).Draw(t, "line")
		message := rapid.StringMatching(`[ -~]{1,40}`).Draw(t, "message")
		const form = "Traceback (most recent call last):\n  File %q, line %d, in f\n    g()\n    ^^^\n" +
			"  File \"/usr/lib/python3.11/json/decoder.py\", line 3, in g\n    raise E\n%s: %s\n"
		e, _ := readTraceback(fmt.Sprintf(form, "old.py", 1, "KeyError", "x") + "\nDuring handling:\n\n" + fmt.Sprintf(form, file, line, "a.Error", message))
		if e.String() != fmt.Sprintf("%s line %d raised a.Error: %s", file, line, message) || e.Statement != "g()" {
			t.Fatalf("got %#v", e)
		}
	})
}

func FuzzReadTraceback(f *testing.F) {
	f.Add("  File \"a.py\", line 1\n    if x\nSyntaxError: expected ':'\n")
	f.Fuzz(func(t *testing.T, printed string) {
		if e, found := readTraceback(printed); found && (e.Type == "" || !strings.Contains(printed, e.Traceback)) {
			t.Fatalf("%q gives %#v", printed, e)
		}
	})
}
