package userfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func TestAWorkbookIsNamedAsOne(t *testing.T) {
	var book bytes.Buffer
	archive := zip.NewWriter(&book)
	_, err := archive.Create("xl/workbook.xml")
	path := filepath.Join(t.TempDir(), "limits.csv")
	if err = errors.Join(err, archive.Close(), os.WriteFile(path, book.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, 1); !strings.Contains(fmt.Sprint(err), "is a workbook") {
		t.Error(err)
	}
}
