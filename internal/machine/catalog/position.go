package catalog

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// FamilyScheme starts a name that stands for a family's channels: family://NAME, or family://NAME/PATTERN for some of them.
const FamilyScheme = "family://"

func (x *index) position(at int) *float64 {
	if x.positions.len() == 0 {
		return nil
	}
	position, err := strconv.ParseFloat(x.positions.at(at), 64)
	if err != nil { // it has none
		return nil
	}
	return &position
}

// inOrder sorts items along the machine, if all have a position. Those at one place keep their order.
func inOrder[T any](items []T, position func(T) *float64) {
	type placed struct {
		item T
		at   float64
	}
	var all []placed
	for _, item := range items {
		at := position(item)
		if at == nil {
			return
		}
		all = append(all, placed{item, *at})
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	for i := range all {
		items[i] = all[i].item
	}
}

// InOrder sorts hits along the machine, if all have a position.
func InOrder(hits []Hit) { inOrder(hits, func(h Hit) *float64 { return h.Position }) }

// orderEquals puts each run of equally good hits in the order of the machine.
func orderEquals(hits []Hit) {
	for start, end := 0, 1; start < len(hits); start, end = end, end+1 {
		for end < len(hits) && hits[end].Score == hits[start].Score {
			end++
		}
		InOrder(hits[start:end])
	}
}

// Family lists the channels that a name with FamilyScheme stands for, in the order of the machine.
func (c *Catalog) Family(selector string) ([]string, error) {
	family, part, _ := strings.Cut(strings.TrimPrefix(selector, FamilyScheme), "/")
	pattern, err := channel.CompilePattern(cmp.Or(part, "*"))
	if err != nil {
		return nil, err
	}
	var places []int
	families := map[string]bool{}
	for shape := range c.families.len() {
		if families[c.families.at(shape)] = true; family == "" || !strings.EqualFold(c.families.at(shape), family) {
			continue
		}
		for _, at := range c.members.at(shape) {
			if pattern.Match(c.names.at(int(at))) {
				places = append(places, int(at))
			}
		}
	}
	if len(places) == 0 {
		var known []string
		for name := range families {
			known = append(known, name)
		}
		slices.Sort(known)
		return nil, NoMatch.New("%q matches no channel in the catalog%s", selector, fault.DidYouMean(family, known)).
			WithHint("Families come from a column called family in the catalog's lists.")
	}
	slices.Sort(places)
	return c.namesInOrder(places), nil
}

func (c *Catalog) namesInOrder(places []int) []string {
	inOrder(places, c.position)
	names := make([]string, len(places))
	for i, at := range places {
		names[i] = strings.Clone(c.names.at(at))
	}
	return names
}

// A nearness query has what is wanted, how it lies to an anchor, and the anchor. "The nearest X to Y" has its words in another order.
var (
	nearness = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(.+?)\s+(?:(?:that |which )?is\s+)?(?:just\s+|directly\s+)?` +
			`(nearest|closest|next to|beside|upstream|downstream|before|after)(?:\s+(?:to|of|from))?\s+(.+?)[?.]?$`)
	})
	nearestFirst = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(?:.*\s)?(nearest|closest)\s+(.+?)\s+to\s+(.+?)[?.]?$`)
	})
)

// neighbour answers a query such as "the quadrupole nearest to BPM 3 in cell 2" with one channel.
// It reports false for any other query, and where the catalog does not place those channels.
func (c *Catalog) neighbour(text, subsystem string) (Hit, bool) {
	if c.positions.len() == 0 {
		return Hit{}, false
	}
	var wanted, relation, anchorText string
	if parts := nearestFirst().FindStringSubmatch(text); parts != nil {
		relation, wanted, anchorText = parts[1], parts[2], parts[3]
	} else if parts := nearness().FindStringSubmatch(text); parts != nil {
		wanted, relation, anchorText = parts[1], parts[2], parts[3]
	} else {
		return Hit{}, false
	}
	anchor, placed := c.anchor(anchorText)
	if !placed {
		return Hit{}, false
	}
	hits, unmet := c.search(Query{Text: wanted, Subsystem: subsystem})
	if len(unmet) > 0 {
		return Hit{}, false
	}
	candidates, _ := Split(hits)
	candidates = slices.DeleteFunc(candidates, func(h Hit) bool {
		return h.Position == nil || h.Channel == anchor.Channel || !lies(*h.Position, strings.ToLower(relation), *anchor.Position)
	})
	// Another machine counts its positions from its own start, and a skew magnet is not what its plain name means.
	candidates = preferring(candidates, func(h Hit) bool { return areaOf(h.Channel) == areaOf(anchor.Channel) })
	candidates = preferring(candidates, func(h Hit) bool { return isSkew(h.Description) == isSkew(wanted) })
	if len(candidates) == 0 {
		return Hit{}, false
	}
	distance := func(h Hit) float64 { return math.Abs(*h.Position - *anchor.Position) }
	nearest := slices.MinFunc(candidates, func(a, b Hit) int { return cmp.Compare(distance(a), distance(b)) })
	nearest.Score = 1
	return nearest, true
}

// anchor finds the place that some words or a name stand for. Equally good hits in different places give none, nor do those of another number.
func (c *Catalog) anchor(text string) (Entry, bool) {
	for word := range strings.FieldsSeq(text) {
		if e, isName := c.Lookup(word); isName {
			return e, e.Position != nil
		}
	}
	hits, unmet := c.search(Query{Text: text, Limit: 10})
	if len(hits) == 0 || len(unmet) > 0 || hits[0].Position == nil {
		return Entry{}, false
	}
	elsewhere := func(h Hit) bool { return h.Score == 1 && h.Position != nil && *h.Position != *hits[0].Position }
	return hits[0].Entry, !slices.ContainsFunc(hits, elsewhere)
}

func lies(position float64, relation string, anchor float64) bool {
	switch relation {
	case "upstream", "before":
		return position < anchor
	case "downstream", "after":
		return position > anchor
	}
	return true
}

// preferring keeps the hits that are liked, unless none is.
func preferring(hits []Hit, liked func(Hit) bool) []Hit {
	if !slices.ContainsFunc(hits, liked) {
		return hits
	}
	return slices.DeleteFunc(hits, func(h Hit) bool { return !liked(h) })
}

func isSkew(text string) bool { return strings.Contains(strings.ToLower(text), "skew") }

// areaOf is the word that starts a name.
func areaOf(name string) string {
	return name[:len(name)-len(strings.TrimLeftFunc(name, unicode.IsLetter))]
}
