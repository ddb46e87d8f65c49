package catalog

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
)

// A Query is what to search for.
type Query struct {
	Text      string // words, a name or a pattern; "" for every channel
	Subsystem string // if set, only its channels, in any letter case
	Limit     int    // 0 for no limit
}

// What adds to a shape's score, where a word that every channel has adds 1.
const (
	neighbourShare = 0.2 // of the words of the next and previous clause
	numberWorth    = 1.2 // a number, in the expected place
	weakestHit     = 0.3 // of the best score; anything less is left out
)

type scored struct {
	at    uint32 // a channel or a shape
	score float32
}

func better(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.at, b.at)) }

// A podium keeps the best of what it is offered.
type podium struct {
	size  int
	kept  []scored
	floor scored // what an offer must beat
}

func (p *podium) offer(s scored) {
	if s.score < p.floor.score || s.score == p.floor.score && s.at >= p.floor.at {
		return
	}
	if p.kept = append(p.kept, s); len(p.kept)/2 > p.size {
		p.floor = p.ranking()[p.size-1]
	}
}

func (p *podium) ranking() []scored {
	slices.SortFunc(p.kept, better)
	p.kept = p.kept[:min(len(p.kept), p.size)]
	return p.kept
}

// Search returns the best channels first, and equals along the machine or else in natural order.
// A pattern ignores letter case here, and if it matches no whole name it may match part of one.
func (c *Catalog) Search(q Query) []Hit {
	hits, _ := c.Answer(q)
	return hits
}

// Answer is Search, and also says so if the best hits lack a number that the query asks for.
// They fit its words all the same, so another cell's channels could pass for the answer.
func (c *Catalog) Answer(q Query) (hits []Hit, caveat string) {
	q.Text = strings.TrimSpace(q.Text[:min(len(q.Text), 2000)])
	if hit, found := c.neighbour(q.Text, q.Subsystem); found {
		return []Hit{hit}, ""
	}
	hits, unmet := c.search(q)
	// A name that was asked for stays first, and the clauses of a query keep taking turns.
	if _, isName := c.place(q.Text); !isName && c.positions.len() > 0 && len(c.parse(q.Text)) < 2 {
		orderEquals(hits)
	}
	if len(unmet) > 0 {
		caveat = "the best fit for those words does not match " + strings.Join(channel.Distinct(unmet), " or ") + ", so these may be other channels"
	}
	return hits, caveat
}

func (c *Catalog) search(q Query) (hits []Hit, unmet []string) {
	text := q.Text
	s := search{Catalog: c, limit: q.Limit, narrowed: q.Subsystem != "", concepts: map[string]*concept{}}
	if s.limit <= 0 || s.limit > c.Len() {
		s.limit = c.Len()
	}
	for i := range c.subsystems.len() {
		s.subsystems = append(s.subsystems, q.Subsystem == "" || strings.EqualFold(c.subsystems.at(i), strings.TrimSpace(q.Subsystem)))
	}
	var found []scored
	exact, isName := c.place(text)
	if !isName && (text == "" || channel.IsPattern(text) && !strings.Contains(text, " ")) {
		found = s.byPattern(cmp.Or(text, "*"))
	}
	if found == nil && (!strings.Contains(text, "*") || strings.Contains(text, " ")) {
		found = s.byWords(text)
	}
	if isName && s.admits(c.shapeOf[exact]) {
		found = slices.Insert(slices.DeleteFunc(found, func(f scored) bool { return int(f.at) == exact }), 0, scored{uint32(exact), 1})
		s.unmet = nil
	}
	hits = make([]Hit, min(len(found), s.limit))
	for i := range hits {
		hits[i] = Hit{c.entry(int(found[i].at)), math.Round(float64(found[i].score)*1000) / 1000}
	}
	return hits, s.unmet
}

// Split parts a search's hits into those that fit the query about as well as the first, and those
// that fit it in part. A broad question's answer may be among the second.
func Split(hits []Hit) (best, related []Hit) {
	if weak := slices.IndexFunc(hits, func(h Hit) bool { return h.Score < 0.75 }); weak > 0 {
		return hits[:weak], hits[weak:]
	}
	return hits, nil
}

type search struct {
	*Catalog
	limit      int
	subsystems []bool // those that are admitted
	narrowed   bool   // some are not
	concepts   map[string]*concept
	unmet      []string // the numbers that a clause asks for and its best hit lacks, in words
}

func (s *search) admits(shape uint32) bool { return s.subsystems[s.subsystemOf[shape]] }

func (s *search) conceptOf(phrase string) *concept {
	if s.concepts[phrase] == nil {
		s.concepts[phrase] = s.concept(phrase)
	}
	return s.concepts[phrase]
}

func (s *search) byPattern(text string) (found []scored) {
	for _, spelling := range []string{text, "*" + text + "*"} {
		pattern, err := channel.CompilePattern(folded(spelling))
		if err != nil || found != nil {
			break
		}
		for at := range matching(s.folded(), pattern) {
			if s.admits(s.shapeOf[at]) {
				if found = append(found, scored{uint32(at), 1}); len(found) == s.limit && s.positions.len() == 0 {
					break
				}
			}
		}
	}
	inOrder(found, func(f scored) *float64 { return s.position(int(f.at)) })
	return found
}

// byWords ranks each clause alone. Their best hits all score 1, and take turns.
func (s *search) byWords(text string) []scored {
	type placed struct {
		scored
		place int
	}
	var all []placed
	clauses := s.parse(text)
	for i, cl := range clauses {
		neighbours := slices.Concat(clauses[i+1:min(i+2, len(clauses))], clauses[max(i-1, 0):i])
		if cl.phrases == nil { // the 5 of "BPM 3 and 5", or the first of "first and last BPM"
			before := slices.Clone(clauses[:i])
			slices.Reverse(before)
			others := slices.Concat(before, clauses[i+1:])
			if cl.ranges == nil {
				others = slices.Concat(clauses[i+1:], before)
			}
			if at := slices.IndexFunc(others, func(o clause) bool { return o.phrases != nil }); at >= 0 {
				cl.phrases = others[at].phrases
				cl.borrowNumbers(others[at])
			}
		}
		ranking := s.rank(cl, neighbours)
		if len(ranking) > 0 {
			s.unmet = append(s.unmet, s.numberer(cl).lacking(ranking[0].at)...)
		}
		for place, hit := range ranking {
			if share := hit.score / ranking[0].score; share >= weakestHit {
				all = append(all, placed{scored{hit.at, share}, place})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.place, b.place)) })
	var found []scored
	seen := map[uint32]bool{}
	for _, hit := range all {
		if !seen[hit.at] {
			found, seen[hit.at] = append(found, hit.scored), true
		}
	}
	return found
}

// borrowNumbers takes from another clause the kinds of number that this one lacks.
func (cl *clause) borrowNumbers(other clause) {
	own := cl.ranges
	for _, r := range other.ranges {
		if !slices.ContainsFunc(own, func(o numberRange) bool { return isPlace(o.label) == isPlace(r.label) }) && (isPlace(r.label) || cl.pick == pick{}) {
			cl.ranges = append(slices.Clip(cl.ranges), r)
		}
	}
	if cl.pick == (pick{}) && !slices.ContainsFunc(own, func(o numberRange) bool { return !isPlace(o.label) }) {
		cl.pick = other.pick
	}
}

func (s *search) rank(cl clause, neighbours []clause) []scored {
	shapes := s.scorer(cl, neighbours)
	top := shapes.top()
	if top.score == 0 {
		return nil
	}
	// In "horizontal and vertical position of BPM 3", both clauses are about the same device.
	for _, other := range neighbours {
		shared := slices.ContainsFunc(other.phrases, func(p string) bool { return s.conceptOf(p).fit[top.at] > 100*partial })
		if shared && !cl.all {
			cl.borrowNumbers(other)
		}
	}
	bonus := numberWorth * float32(len(cl.ranges))
	if cl.pick != (pick{}) {
		bonus += numberWorth
	}
	hits := podium{size: s.limit, floor: scored{score: weakestHit * top.score}}
	numbers := s.numberer(cl)
	numbers.offer(int(top.at), top.score, &hits) // first, to raise the floor
	for part, bound := range shapes.bounds {
		if bound == 0 || bound+bonus < hits.floor.score {
			continue
		}
		for i, score := range shapes.scores(part) {
			if shape := part*stretch + i; score+bonus >= hits.floor.score && score > 0 && shape != int(top.at) {
				numbers.offer(shape, score, &hits)
			}
		}
	}
	if cl.phrases == nil {
		return slices.DeleteFunc(hits.ranking(), func(h scored) bool { return h.score < numberWorth/2 })
	}
	return hits.ranking()
}
