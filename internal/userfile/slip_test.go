package userfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFileThatCannotBeParsedHasItsSlipNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```json\n{}\n```":                 "line 1 is a Markdown fence",
		"// a plan\n{\"a\": 1,\n\"b\": 2}": "line 1 is a // comment",
		"a:\u00a0x\nb: 1":                  "line 1 has a no-break space",
		"a:\n\t- 1":                        "line 2 is indented with a tab",
		"{\n\t\"a\": [1\n}":                "line 3: invalid character",
	} {
		if _, err := Tree(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, not %q", text, err, want)
		}
	}
}
