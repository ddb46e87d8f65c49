package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBoundsNeverHideAShape(t *testing.T) {
	words := strings.Fields("pump valve gauge current voltage pressure horizontal position fault setpoint")
	rapid.Check(t, func(t *rapid.T) {
		some := func(label string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 1, 3).Draw(t, label), " ")
		}
		entries := make([]Entry, rapid.IntRange(1, 5*stretch).Draw(t, "channels"))
		for i := range entries {
			entries[i] = Entry{Channel: fmt.Sprintf("%c%c:%d", 'A'+i/26, 'A'+i%26, i%7), Description: some("description")}
		}
		c, text := &Catalog{index: build(entries)}, some("first")+" and "+some("second")+" 3"
		s := &search{Catalog: c, concepts: map[string]*concept{}}
		clauses := s.parse(text)
		shapes := s.scorer(clauses[0], clauses[1:])
		top, best := shapes.top(), scored{}
		for part, bound := range shapes.bounds {
			for i, score := range shapes.scores(part) {
				if score > bound {
					t.Fatalf("a score of %v is above its bound of %v", score, bound)
				}
				if score > best.score {
					best = scored{uint32(part*stretch + i), score}
				}
			}
		}
		if top != best {
			t.Fatalf("the top is %v, not %v", top, best)
		}
		text = some("query") + " 3"
		all, few := c.Search(Query{Text: text}), c.Search(Query{Text: text, Limit: 3})
		if !slices.Equal(few, all[:min(3, len(all))]) {
			t.Fatalf("%q gives %v with a limit, and %v without", text, few, all)
		}
	})
}
