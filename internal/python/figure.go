package python

import (
	"path/filepath"
	"slices"
	"strings"
)

// isFigure reports whether one of the files that code has left is shown. An SVG is not, if the guard has saved a PNG beside it.
func isFigure(path string, all []string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".png", ".jpg", ".jpeg":
		return true
	case ".svg":
		return !slices.Contains(all, path+".png")
	}
	return false
}
