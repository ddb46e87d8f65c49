package catalog

import "slices"

// stretch is how many shapes share a bound. Shapes are in the order of their names, so those
// that answer all of a clause lie close together, and most stretches need never be scored.
const stretch = 32

type weighted struct {
	*concept
	worth float32 // of a hundredth of fit
}

// A scorer scores shapes by the words of one clause.
type scorer struct {
	*search
	own, borrowed []weighted
	base          float32
	bounds        []float32 // by stretch: no score in it is higher
	buffer        [stretch]float32
}

func (s *search) scorer(cl clause, neighbours []clause) *scorer {
	var own, borrowed []weighted
	for _, phrase := range cl.phrases {
		// "Sector 3" says where the number is; a channel need not say "sector".
		if k := s.conceptOf(phrase); k.weight > 0 && isPlace(phrase) && len(cl.phrases) > 1 {
			own = append(own, weighted{k, neighbourShare / 100})
		} else if k.weight > 0 {
			own = append(own, weighted{k, k.weight / 100})
		}
	}
	said := slices.Clone(cl.phrases)
	for _, other := range neighbours {
		for _, phrase := range other.phrases {
			if k := s.conceptOf(phrase); k.weight > 0 && !slices.Contains(said, phrase) {
				said, borrowed = append(said, phrase), append(borrowed, weighted{k, neighbourShare * k.weight / 100})
			}
		}
	}
	sc := &scorer{search: s, own: own, borrowed: borrowed, bounds: make([]float32, (len(s.handicap)+stretch-1)/stretch)}
	if cl.phrases == nil || len(cl.phrases) == 1 && isPlace(cl.phrases[0]) && cl.ranges != nil {
		sc.base = 0.25 // only numbers were given, so every shape is in the running
	}
	for part := range sc.bounds {
		bound := sc.base
		for _, k := range own {
			bound += k.worth * float32(k.peaks[part])
		}
		for i := 0; i < len(borrowed) && bound > 0; i++ {
			bound += borrowed[i].worth * float32(borrowed[i].peaks[part])
		}
		sc.bounds[part] = bound
	}
	return sc
}

// top is the first of the best shapes. It tightens the bounds of the stretches that it scores.
func (s *scorer) top() (top scored) {
	if len(s.bounds) == 0 {
		return top
	}
	consider := func(part int) {
		var most float32
		for i, score := range s.scores(part) {
			if score > most {
				most = score
			}
			if at := uint32(part*stretch + i); score > top.score || score == top.score && at < top.at {
				top = scored{at, score}
			}
		}
		s.bounds[part] = most
	}
	consider(slices.Index(s.bounds, slices.Max(s.bounds))) // first, to rule out the most
	for part, bound := range s.bounds {
		if bound > 0 && bound >= top.score {
			consider(part)
		}
	}
	return top
}

// scores gives 0 to a shape that answers none of the clause's own words. The result lasts until the next call.
func (s *scorer) scores(part int) []float32 {
	from := part * stretch
	scores := s.buffer[:min(stretch, len(s.handicap)-from)]
	for i := range scores {
		scores[i] = s.base
	}
	for _, k := range s.own {
		for i, fit := range k.fit[from:][:len(scores)] {
			scores[i] += k.worth * float32(fit)
		}
	}
	for i, score := range scores {
		shape := from + i
		if score == 0 || s.narrowed && !s.admits(uint32(shape)) {
			scores[i] = 0
			continue
		}
		for _, k := range s.borrowed {
			score += k.worth * float32(k.fit[shape])
		}
		if scores[i] = score - float32(s.handicap[shape])*0.001; scores[i] <= score/4 {
			scores[i] = score / 4
		}
	}
	return scores
}
