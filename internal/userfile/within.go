package userfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Within is the path of a workspace file that a model or a plan has named. A parser's message quotes its input, and other
// files, such as tandem.toml, are not a model's to see: so it must have one of some endings, and lie outside
// work/, where confined code can leave a link to anywhere. Artifacts are copies.
func Within(workspace, name string, endings ...string) (string, error) {
	switch top, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(name)), "/"); {
	case !filepath.IsLocal(name):
		return "", fmt.Errorf("%.200q is not a path within the workspace", name)
	case !slices.Contains(endings, strings.ToLower(filepath.Ext(name))):
		return "", fmt.Errorf("%.200q does not end in one of %s", name, strings.Join(endings, ", "))
	case strings.EqualFold(top, "work"):
		return "", fmt.Errorf("%.200q is in a work folder; give the artifact's path, runs/ID/NAME", name)
	}
	return filepath.Join(workspace, name), nil
}
