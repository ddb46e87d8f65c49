package memory

import (
	"cmp"
	"slices"
	"strings"
)

// isBookkeeping tells a difference in who ran the runs, when, with what programs, or into which files.
func (d Difference) isBookkeeping() bool {
	words := strings.Split(d.Name, " ")
	switch {
	case d.Part == "run":
		return !slices.Contains([]string{"state", "error", "reply"}, d.Name)
	case d.Part != "result":
		return false
	case words[0] == "tables" && len(words) > 2:
		return slices.Contains([]string{"action", "points", "csv", "arrays"}, words[2])
	}
	return slices.Contains([]string{"approved_by", "edited_by", "puts", "slow_channels", "sandbox", "installs", "xtb_version", "cantera_version"}, words[0])
}

// putResultsFirst sorts differences: how the runs ended and what they found, then what was asked, and the bookkeeping last.
func putResultsFirst(all []Difference) {
	order := []string{"run", "scalar", "setting", "result", "asked"}
	place := func(d Difference) int {
		if d.Bookkeeping {
			return len(order)
		}
		return slices.Index(order, d.Part)
	}
	for i, d := range all {
		all[i].Bookkeeping = d.isBookkeeping()
	}
	slices.SortStableFunc(all, func(a, b Difference) int { return cmp.Compare(place(a), place(b)) })
}
