package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadRightlyOrItsEncodingIsNamed(t *testing.T) {
	for raw, want := range map[string]string{
		"a\n5 µm":                      "a\n5 µm",
		"\ufeffa\n5 µm":                "a\n5 µm",
		"\xff\xfe\xb5\x00m\x00":        "µm",
		"\xfe\xff\x00\xb5\x00m":        "µm",
		"a\n5 \xb5m\n":                 "line 2 is not UTF-8",
		"\ufeffa\nb\n\x93x\x94":        "line 3 is not UTF-8",
		"a\nb \x00":                    "a\nb \x00",
		"a\x00,\x00b\x00":              "its encoding is not UTF-8",
		"PK\x03\x04\x14\x00\xff\xb5\n": "a workbook",
	} {
		path := filepath.Join(t.TempDir(), "a.csv")
		if err := os.WriteFile(path, []byte(raw), 0o644); err != nil {
			t.Fatal(err)
		}
		for _, read := range []func() (string, error){
			func() (string, error) { return Read(path, 1) },
			func() (string, error) { return ReadFrom(strings.NewReader(raw), "input", 1) },
		} {
			if got, err := read(); got != want && (got != "" || !errors.Is(err, Unreadable) || !strings.Contains(err.Error(), want)) {
				t.Errorf("%q: %q, %v", raw, got, err)
			}
		}
	}
}
