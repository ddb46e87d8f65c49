package changeset

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"tandem/internal/block"
	"tandem/internal/git"
)

// Diff returns the lines of the file's unified diff.
func (f File) Diff() []string {
	switch lines := f.textDiff(); {
	case f.WasMode == git.Plain && f.Mode == git.Executable:
		return append(lines, `\ It becomes executable`)
	case f.WasMode == git.Executable && f.Mode == git.Plain:
		return append(lines, `\ It is no longer executable`)
	default:
		return lines
	}
}

func (f File) textDiff() []string {
	from, to := "a/"+f.Path, "b/"+f.Path
	if f.From != "" {
		from = "a/" + f.From
	} else if !f.Existed {
		from = "/dev/null"
	}
	if f.Mode == 0 {
		to = "/dev/null"
	}
	text := udiff.Unified(from, to, f.Old, f.Content)
	switch {
	case text == "" && f.From != "":
		return []string{"--- " + from, "+++ " + to, `\ Renamed, with the same content`}
	case text == "" || f.Opaque:
		return []string{"--- " + from, "+++ " + to, `\ No text to show: it is empty, binary or huge`}
	}
	return strings.Split(withoutCR(strings.TrimSuffix(text, "\n")), "\n")
}

// shown leaves out the deletion that is one half of a rename.
func shown(files []File) []File {
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		return f.Mode == 0 && slices.ContainsFunc(files, func(other File) bool { return other.From == f.Path })
	})
}

// Blocks shows each file's diff.
func Blocks(files []File) (blocks []block.Block) {
	for _, f := range shown(files) {
		title := f.Path
		if f.From != "" {
			title = f.From + " → " + f.Path
		}
		blocks = append(blocks, block.Block{Type: "diff", Title: title, Lines: f.Diff()})
	}
	return blocks
}

// Lines counts the lines that are added or removed.
func Lines(files []File) (count int) {
	for _, f := range shown(files) {
		for _, line := range f.Diff()[2:] {
			if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
				count++
			}
		}
	}
	return count
}

// findRenames takes a new file for a deleted one if it has the same blob, or more than half of the lines of both. Commits record no renames.
func findRenames(files []File, blobOf func(path string) string) {
	taken := map[string]bool{}
	for i, f := range files {
		if f.Existed {
			continue
		}
		for _, gone := range files {
			if gone.Mode == 0 && !taken[gone.Path] && (blobOf(gone.Path) == f.Blob || mostlySame(gone.Old, f.Content)) {
				files[i].From, files[i].Old, files[i].WasMode = gone.Path, gone.Old, gone.WasMode
				taken[gone.Path] = true
				break
			}
		}
	}
}

func mostlySame(a, b string) bool {
	left, shared := map[string]int{}, 0
	for line := range strings.Lines(a) {
		left[line]++
	}
	for line := range strings.Lines(b) {
		if left[line] > 0 {
			left[line]--
			shared += len(line)
		}
	}
	return 2*shared > max(len(a), len(b))
}
