package explore

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"tandem/internal/coding/changeset"
	"tandem/internal/git"
)

// largestMap bounds a map, which every request pays for.
const largestMap = 6 << 10

// Map names a repository's files, with a line for each folder. In a large repository the fullest folders, and then the deepest, are only counted.
func Map(ctx context.Context, d *changeset.Draft) string {
	_, entries, _ := within(ctx, d, ".", "") // a commit without files has an empty map
	var text string
	for _, detail := range []struct{ depth, names int }{{100, 200}, {100, 40}, {100, 15}, {4, 15}, {3, 10}, {2, 10}, {1, 10}} {
		if text = mapOf(entries, detail.depth, detail.names); len(text) <= largestMap {
			return text
		}
	}
	return text[:strings.LastIndexByte(text[:largestMap], '\n')+1] + "(and more)\n"
}

func mapOf(entries []git.Entry, depth, mostNames int) string {
	names, counts := map[string][]string{}, map[string]int{}
	for _, e := range entries {
		parts := strings.Split(path.Dir(e.Path), "/")
		folder := path.Join(parts[:min(len(parts), depth)]...)
		counts[folder]++
		if len(parts) <= depth && (len(names[folder]) < mostNames || folder == "." && len(names[folder]) < 100) {
			names[folder] = append(names[folder], path.Base(e.Path))
		}
	}
	var text strings.Builder
	for _, folder := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%s/: %s", folder, strings.Join(names[folder], " "))
		if more := counts[folder] - len(names[folder]); more > 0 {
			fmt.Fprintf(&text, " (%d more)", more)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
