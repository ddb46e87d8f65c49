package catalog

import "slices"

// Split parts a search's hits into those that fit the query about as well as the first, and those
// that fit it in part. A broad question's answer may be among the second.
func Split(hits []Hit) (best, related []Hit) {
	if weak := slices.IndexFunc(hits, func(h Hit) bool { return h.Score < 0.75 }); weak > 0 {
		return hits[:weak], hits[weak:]
	}
	return hits, nil
}
