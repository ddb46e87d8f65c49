package catalog

import (
	"iter"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
)

// Match lists the channels that a channel.Pattern matches: along the machine if all have a position, and else in natural order.
// None is an error.
func (c *Catalog) Match(pattern string) ([]string, error) { return c.match(pattern, pattern, c.names) }

// MatchAnyCase is Match for a system that ignores letter case.
func (c *Catalog) MatchAnyCase(pattern string) ([]string, error) {
	return c.match(pattern, folded(pattern), c.folded())
}

func (c *Catalog) match(pattern, spelling string, among texts) ([]string, error) {
	compiled, err := channel.CompilePattern(spelling)
	if err != nil {
		return nil, err
	}
	places := slices.Collect(matching(among, compiled))
	if places == nil {
		return nil, NoMatch.New("%q matches none of the %d channels in the catalog", pattern, c.Len())
	}
	return c.namesInOrder(places), nil
}

// matching tries only the names that hold the pattern's longest plain part.
func matching(names texts, pattern channel.Pattern) iter.Seq[int] {
	longest := ""
	for rest := pattern.String(); rest != ""; {
		end := strings.IndexAny(rest+"*", "*?[")
		if end >= len(longest) {
			longest = rest[:end]
		}
		if rest = rest[end:]; strings.HasPrefix(rest, "[") {
			_, rest, _ = strings.Cut(rest, "]")
		} else if rest != "" {
			rest = rest[1:]
		}
	}
	return func(yield func(int) bool) {
		for at := range names.holding(longest, 0) {
			if pattern.Match(names.at(at)) && !yield(at) {
				return
			}
		}
	}
}

// Nearest returns the channel that a mistyped name probably meant, or "". It allows
// for letter case and two slips, or one in a short name.
func (c *Catalog) Nearest(name string) string {
	if _, exact := c.place(name); exact {
		return name
	}
	typed, names := folded(name), c.folded()
	best, slips := "", min(2, len(name)/4)
	for i := 0; i < names.len() && slips >= 0; i++ {
		for slips >= 0 && within(typed, names.at(i), slips) {
			best, slips = c.names.at(i), slips-1
		}
	}
	return strings.Clone(best)
}

// A Branch is one way in which names go on from a prefix.
type Branch struct {
	Prefix      string `json:"prefix"`
	Count       int    `json:"count"`                 // of the channels that start so
	Description string `json:"description,omitempty"` // if there is only one
}

// Browse lists the next part of every name that starts with prefix, in any letter case.
// A branch ends with its separator, or is a whole name.
func (c *Catalog) Browse(prefix string) []Branch {
	const separators = ":-_/.{}"
	branches, places := []Branch{}, map[string]int{}
	typed, names, at := folded(prefix), c.folded(), 0
	for i := range names.holding(typed, 0) {
		if !strings.HasPrefix(names.at(i), typed) {
			continue
		}
		name := c.names.at(i)
		rest := strings.TrimLeft(name[len(prefix):], separators)
		if end := strings.IndexAny(rest, separators); end >= 0 {
			name = name[:len(name)-len(strings.TrimLeft(rest[end:], separators))]
		}
		if len(branches) == 0 || branches[at].Prefix != name {
			var known bool
			if at, known = places[name]; !known {
				at, places[name] = len(branches), len(branches)
				branches = append(branches, Branch{Prefix: strings.Clone(name), Description: strings.Clone(c.descriptions.at(i))})
			}
		}
		if branches[at].Count++; branches[at].Count > 1 {
			branches[at].Description = ""
		}
	}
	return branches
}
