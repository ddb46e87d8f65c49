package catalog

import "slices"

// Best drops from a search's hits those that fit the query far less well than the first.
func Best(hits []Hit) []Hit {
	if weak := slices.IndexFunc(hits, func(h Hit) bool { return h.Score < 0.75 }); weak > 0 {
		return hits[:weak]
	}
	return hits
}
