package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Distances in the unit box.
const (
	longestProbe = 0.1
	firstRadius  = 0.15 // of the trust region
	widestRadius = 0.5
	leastRadius  = 1e-6
	edgeWidth    = 0.04 // a hazard as near as this to the best setting shows that to be at the edge
)

// hazardsBeforeEdge is how many forbidden settings a search meets before it may stop at an edge.
const hazardsBeforeEdge = 3

// fitWork is about how many operations go to the objective's parameters at each point. The constraints share half as many.
const fitWork = 1.5e7

// mostSeparate is how many constraints can each have a model. Among more, those with the same band share one.
const mostSeparate = 8

// A Search looks for the best setting of a Problem. Call Ask, and then Tell or Forbid, until Ask returns nil.
type Search struct {
	problem  Problem
	random   *rand.Rand
	capacity int
	spent    int

	samples []*sample
	hazards []hazard
	best    *sample // the centre of the trust region
	last    *sample
	radius  float64
	widest  float64 // that the radius may become; each hazard narrows it

	objective *model
	limits    []limit
	fitted    bool

	asked    *proposal
	stumbled bool // the last step fell short of its promise
	finished bool
	atEdge   bool
	steepest []float64 // the largest slope of each constraint that a probe has shown
}

// A limit is the constraints that share a model.
type limit struct {
	Band
	*model
	members []int
}

type purpose int

const (
	probing purpose = iota
	stepping
	learning
	confirming
)

// A proposal is a setting that was asked for, and what was expected of it.
type proposal struct {
	purpose  purpose
	x        []float64
	from     *sample
	promised float64 // the fall in cost
	outside  bool    // it is a step towards the constraints
}

// NewSearch begins a search. To resume one, Tell a new one the earlier observations.
func NewSearch(p Problem) *Search {
	n := len(p.Start)
	s := &Search{problem: p, random: rand.New(rand.NewPCG(1, 2)), radius: firstRadius, widest: widestRadius,
		steepest: make([]float64, len(p.Constraints)),
		capacity: min(30+3*(n+1)*(n+2)/2, 160)}
	for i, band := range p.Constraints {
		at := slices.IndexFunc(s.limits, func(l limit) bool { return l.Band == band })
		if at < 0 || len(p.Constraints) <= mostSeparate {
			at, s.limits = len(s.limits), append(s.limits, limit{Band: band})
		}
		s.limits[at].members = append(s.limits[at].members, i)
	}
	return s
}

// Ask returns the setting to measure next, or nil when the search is over.
func (s *Search) Ask() []float64 {
	left := s.problem.Evaluations - s.spent
	if left <= 0 || s.finished || s.atEdge {
		return nil
	}
	if s.best == nil {
		return s.propose(proposal{x: s.begin()})
	}
	// The last evaluations go to the optimum, and to reading the kept point again. A constraint gets further chances.
	closing := 2
	if len(s.limits) > 0 {
		closing = min(max(s.problem.Evaluations/5, 2), 4)
	}
	if left < closing && s.spent > 1 {
		s.asked = &proposal{purpose: confirming}
		if left > 1 && s.refit() && !s.holdsAt(s.choose(s.atEnd(left)).x, margin{model: 1}) {
			return s.propose(proposal{x: s.descend(s.unlessOutside(s.atEnd(left - 1)))})
		}
		return s.Kept()
	}
	if x := s.probe(); x != nil && (left > closing || s.spent < 3) {
		return s.propose(proposal{x: x})
	}
	s.refit()
	if left == closing {
		return s.propose(proposal{x: s.descend(s.unlessOutside(s.atEnd(left - 1)))})
	}
	target := s.descend(s.onTheWay())
	promised := s.expected(s.best.x) - s.expected(target)
	// A step moves the trust region and tests the models. Well inside that region, a small gain can wait until the end.
	far := floats.Distance(target, s.best.x, 2) > s.radius/2
	worthwhile := promised > 20*s.Noise() || far && promised > s.Noise()
	outside := !s.holdsAt(s.best.x, margin{})
	if outside {
		worthwhile = far || s.holdsAt(target, margin{})
	}
	if worthwhile && !s.stumbled {
		return s.propose(proposal{purpose: stepping, x: target, promised: promised, outside: outside})
	}
	return s.propose(proposal{purpose: learning, x: s.mostTelling(target)})
}

func (s *Search) propose(p proposal) []float64 {
	p.from, s.asked = s.best, &p
	return s.setting(p.x)
}

// Tell enters an evaluation.
func (s *Search) Tell(o Observation) {
	fresh := &sample{x: s.unit(o.X), setting: slices.Clone(o.X), values: slices.Clone(o.Offsets), count: 1}
	if s.problem.Combine.linear() {
		fresh.values = []float64{s.sign() * s.problem.Combine.Of(o.Offsets)}
	}
	if s.objective == nil {
		s.objective = newModel(0, len(fresh.values), s.problem.Combine.linear())
	}
	for i := range s.limits {
		l := &s.limits[i]
		if l.model == nil {
			l.model = newModel(len(fresh.values), len(fresh.values)+len(l.members), false)
		}
		for _, member := range l.members {
			fresh.values = append(fresh.values, o.Constrained[member])
		}
	}
	asked := s.asked
	s.asked, s.last, s.fitted = nil, fresh, false
	s.spent++
	switch {
	case s.best == nil:
		s.best = fresh
	case asked == nil || asked.purpose == probing: // an earlier observation counts as a probe
		s.noteProbe(fresh)
	case asked.purpose == confirming:
		s.finished = s.problem.Holds(o) && len(s.limits) > 0 || s.spent >= s.problem.Evaluations
	}
	s.remember(fresh)
	if asked != nil && (asked.purpose == stepping || asked.purpose == learning) {
		s.resize(asked, fresh)
	}
}

// Forbid enters a setting that could not be measured, and the evaluations that it cost. The search keeps away from it.
func (s *Search) Forbid(setting []float64, evaluations int) {
	h := hazard{x: s.unit(setting), radius: firstRadius}
	s.samples = slices.DeleteFunc(s.samples, func(other *sample) bool { return slices.Equal(other.x, h.x) })
	if len(s.samples) > 0 {
		h.radius = s.nearestSample(h.x) / 2
		s.atEdge = len(s.hazards)+1 >= hazardsBeforeEdge && floats.Distance(h.x, s.best.x, 2) < edgeWidth
		s.widest = max(min(0.6*s.widest, floats.Distance(h.x, s.best.x, 2)), firstRadius/4)
		s.radius = min(s.radius, s.widest)
	}
	s.hazards, s.spent, s.asked, s.fitted = append(s.hazards, h), s.spent+evaluations, nil, false
	if !slices.Contains(s.samples, s.best) {
		s.best = nil
		for _, other := range s.samples {
			if other.setting != nil && (s.best == nil || s.readsBetter(other, s.best)) {
				s.best = other
			}
		}
	}
}

// AtEdge reports whether the search has stopped beside forbidden settings. To come nearer would gain little, and each try may lose the beam.
func (s *Search) AtEdge() bool { return s.atEdge }

// Kept is the measured setting to end at, or nil if there is none.
func (s *Search) Kept() []float64 {
	switch {
	case s.best == nil:
		return nil
	case s.finished:
		return s.last.setting
	case s.refit():
		// A point was aimed at the margin, so it is not passed over when its own reading shifts the model a little.
		aimed := s.atEnd(s.problem.Evaluations - s.spent)
		return s.choose(margin{0.85 * aimed.model, 0.85 * aimed.noise}).setting
	}
	return s.best.setting
}

// Noise estimates the standard deviation of the objective. It is 0 before any model has been fitted.
func (s *Search) Noise() float64 {
	if s.objective == nil {
		return 0
	}
	if s.problem.Combine == RMS {
		return s.objective.noise() / math.Sqrt(float64(s.objective.to))
	}
	return s.objective.noise()
}

// refit brings the models up to date, and moves the trust region. It reports whether there are enough points for that.
func (s *Search) refit() bool {
	if s.fitted || len(s.samples) < 3 {
		return s.fitted
	}
	f := newFrame(s.samples, s.best.x)
	s.objective.fit(f, s.samples, fitWork)
	for _, l := range s.limits {
		l.fit(f, s.samples, fitWork/float64(2*len(s.limits)))
	}
	s.fitted = true
	s.best = s.choose(margin{})
	return true
}

// choose is the measured point with the least expected cost, among those that break the constraints least.
func (s *Search) choose(m margin) *sample {
	costs := map[*sample]float64{}
	var measured []*sample
	for _, other := range s.samples {
		if other.setting != nil {
			costs[other], measured = s.expected(other.x), append(measured, other)
		}
	}
	slices.SortStableFunc(measured, func(a, b *sample) int { return cmp.Compare(costs[a], costs[b]) })
	chosen, least := s.best, math.Inf(1)
	for _, other := range measured {
		if breach := s.breach(other.x, m, nil, 0); breach < least {
			chosen, least = other, breach
		}
		if least == 0 {
			break
		}
	}
	return chosen
}

// resize widens the trust region when the models have proved right, and narrows it when they have proved wrong.
func (s *Search) resize(asked *proposal, fresh *sample) {
	length := floats.Distance(fresh.x, asked.from.x, 2)
	gained, noise := s.cost(asked.from.values)-s.cost(fresh.values), s.Noise()
	s.stumbled = false
	switch {
	case asked.purpose == learning:
		if math.Abs(gained) <= 3*noise || s.readBreach(asked.from) > 0 { // the region shows nothing, or no way into the constraints
			s.radius *= 1.2
		}
	case asked.outside:
		s.stumbled = s.readBreach(fresh) > 0 && s.readBreach(fresh) >= s.readBreach(asked.from)
		if !s.stumbled {
			s.radius = max(s.radius, 1.6*length)
		}
	case gained > 0.6*asked.promised-2*noise:
		s.stumbled = gained < 0.1*asked.promised
		s.radius = max(s.radius, 1.6*length)
	case gained < 0.1*asked.promised:
		s.stumbled = true
		if length > s.radius/2 || gained < -10*noise {
			s.radius *= 0.7
		}
	}
	s.radius = min(max(s.radius, leastRadius), s.widest)
}

func (s *Search) sign() float64 {
	if s.problem.Maximize {
		return -1
	}
	return 1
}

// cost is the objective as something to minimise, from a sample's values.
func (s *Search) cost(values []float64) float64 {
	if s.problem.Combine.linear() {
		return values[0]
	}
	return s.sign() * s.problem.Combine.Of(values[:s.objective.to])
}

// expected is the cost that the model expects.
func (s *Search) expected(x []float64) float64 {
	p := s.objective.at(x)
	if p.warped {
		value, _ := p.unwarped()
		return value
	}
	return s.cost(p.means)
}

func (s *Search) unit(setting []float64) []float64 {
	x := make([]float64, len(setting))
	for i := range x {
		x[i] = (setting[i] - s.problem.Low[i]) / (s.problem.High[i] - s.problem.Low[i])
	}
	return x
}

// setting is the nearest that the knobs can come to x.
func (s *Search) setting(x []float64) []float64 {
	p, setting := s.problem, make([]float64, len(x))
	for i := range x {
		setting[i] = min(max(p.Low[i]+x[i]*(p.High[i]-p.Low[i]), p.Low[i]), p.High[i])
	}
	if p.Nearest == nil {
		return setting
	}
	return p.Nearest(setting)
}

func (s *Search) snap(x []float64) []float64 { return s.unit(s.setting(x)) }
