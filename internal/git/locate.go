package git

import (
	"os"
	"path/filepath"
	"strings"
)

// Locate finds the top of the working tree that holds a folder, and git's own folder for it. It starts no program.
func Locate(dir string) (top, gitDir string, found bool) {
	for top = dir; ; top = filepath.Dir(top) {
		gitDir = filepath.Join(top, ".git")
		if text, err := os.ReadFile(gitDir); err == nil { // a linked worktree or a submodule
			gitDir = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
			if !filepath.IsAbs(gitDir) {
				gitDir = filepath.Join(top, gitDir)
			}
		}
		if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err == nil {
			return top, gitDir, true
		}
		if top == filepath.Dir(top) {
			return "", "", false
		}
	}
}
