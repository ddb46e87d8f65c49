// Package testenv finds and starts the real programs that tests run against.
// A missing program fails the test; nothing is skipped.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root is the checkout's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Program returns the path of a program that scripts/setup fetched, or else of one on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, folder := range []string{"venv/bin", "conda/epics/bin/*", "conda/bin", "bin"} {
		if found, _ := filepath.Glob(filepath.Join(Root(), ".tools", folder, name)); len(found) > 0 {
			return found[0]
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is missing: run scripts/setup", name)
	}
	return path
}

// WriteFiles fills a folder with files, given by their paths within it, and returns the folder.
func WriteFiles(t testing.TB, folder string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}
