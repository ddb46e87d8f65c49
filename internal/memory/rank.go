package memory

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"tandem/internal/store"
)

// excerptWords is the length of an excerpt.
const excerptWords = 50

// meeting weighs the entries that meet a wish, each by its best way. If strict, loose ways do not count.
func (x *index) meeting(w wish, strict bool) weights {
	met := weights{}
	if w.name != "" {
		if x.raise(met, nameMark+w.name, 1); len(met) == 0 {
			for _, longer := range x.terms(nameMark, w.name) {
				x.raise(met, longer, 1)
			}
		}
		if len(met) > 0 {
			return met
		}
	}
	for _, way := range w.ways {
		switch {
		case strict && way.loose || len(way.terms) == 0:
		case len(way.terms) == 1:
			x.raise(met, way.terms[0], way.factor)
		default:
			all := x.having(way.terms[0])
			for _, term := range way.terms[1:] {
				if len(all) > 0 {
					all.keepWithin(x.having(term))
				}
			}
			for number, chunk := range all {
				best := met.chunk(number)
				for place, weight := range chunk {
					best[place] = max(best[place], way.factor*weight)
				}
			}
		}
	}
	return met
}

// keepWithin lowers each weight to the other's.
func (w weights) keepWithin(other weights) {
	for number, chunk := range w {
		limits := other[number]
		if limits == nil {
			delete(w, number)
			continue
		}
		for place, limit := range limits {
			chunk[place] = min(chunk[place], limit)
		}
	}
}

// score is BM25, times the square of the share of the wishes that an entry meets.
func (x *index) score(wishes []wish) weights {
	scores, counts, size := weights{}, weights{}, float64(x.size())
	for _, w := range wishes {
		met, having := x.meeting(w, false), 0.0
		met.each(func(int64, float32) { having++ })
		rarity := float32(math.Log(1 + (size-having+0.5)/(having+0.5)))
		for number, chunk := range met {
			score, count := scores.chunk(number), counts.chunk(number)
			for place, weight := range chunk {
				if weight > 0 {
					score[place] += rarity * weight
					count[place]++
				}
			}
		}
	}
	for number, chunk := range scores {
		for place, count := range counts[number] {
			chunk[place] *= count * count
		}
	}
	return scores
}

type scored struct {
	id    int64
	score float32
}

// better puts the later of two equals first.
func better(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) }

func (x *index) search(wishes []wish, q Query) (hits []Hit, total int) {
	x.flush()
	unlisted, ofKind, ofProject := x.having(unlistedMark), x.having(kindMark+q.Kind), x.having(projectMark+store.Fold(q.Project))
	var best []scored
	wanted, last := q.Offset+q.Limit, scored{}
	x.score(wishes).each(func(id int64, score float32) {
		if unlisted.of(id) > 0 || q.Kind != "" && ofKind.of(id) == 0 || q.Project != "" && id < firstOther && ofProject.of(id) == 0 {
			return
		}
		if total++; better(scored{id, score}, last) < 0 {
			best = append(best, scored{id, score})
		}
		if len(best) > 2*wanted+1000 {
			slices.SortFunc(best, better)
			best, last = best[:wanted], best[wanted-1]
		}
	})
	slices.SortFunc(best, better)
	hits, known := []Hit{}, stems{}
	for _, one := range best[min(q.Offset, len(best)):min(wanted, len(best))] {
		for _, e := range x.entries(`id = ?`, one.id) {
			hit := Hit{Source: e.source, Title: e.title, Excerpt: excerpt(cmp.Or(e.text, e.title), wishes, known), Kind: e.kind, Time: e.at, Part: e.part}
			if e.kind == PastRun {
				hit.Run = strings.TrimPrefix(e.source, runOrigin)
			}
			hits = append(hits, hit)
		}
	}
	return hits, total
}

// excerpt is the stretch of a text that meets the most wishes, on one line.
func excerpt(text string, wishes []wish, known stems) string {
	const lead, longestWord = 8, 60
	asked := map[string]int{}
	for i, w := range wishes {
		for _, way := range w.ways {
			for _, term := range way.terms {
				if w.name == "" && (!way.loose || len(way.terms) == 1) {
					asked[term] |= 1 << i
				}
			}
		}
	}
	var words []string
	for word := range strings.FieldsSeq(text) {
		for piece := range slices.Chunk([]rune(word), longestWord) { // some scripts have no spaces
			words = append(words, string(piece))
		}
	}
	meets := make([]int, len(words))
	for i, word := range words {
		word = fold(word)
		for term := range (entry{text: word}).terms(known) {
			meets[i] |= asked[term]
		}
		for j, w := range wishes {
			if w.name != "" && strings.Contains(word, w.name) {
				meets[i] |= 1 << j
			}
		}
	}
	start, most := 0, 0
	for i := range words {
		met := 0
		for j := i; meets[i] != 0 && j < min(len(words), i+excerptWords-lead); j++ {
			met |= meets[j]
		}
		if count := bits.OnesCount(uint(met)); count > most {
			start, most = max(0, min(i-lead, len(words)-excerptWords)), count
		}
	}
	end := min(len(words), start+excerptWords)
	shown := strings.Join(words[start:end], " ")
	if start > 0 {
		shown = "… " + shown
	}
	if end < len(words) {
		shown += " …"
	}
	return shown
}
