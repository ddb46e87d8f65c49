package catalog

import (
	"fmt"
	"slices"
)

// expectedWorth is that of a number that has no label, but stands where such a number usually does.
const expectedWorth = 0.98 * numberWorth

// A numberer scores the members of shapes by the numbers that a clause asks for.
type numberer struct {
	*index
	clause
	labels [][]uint64 // by range: the terms that mark its number
	places []bool     // by range: whether it is of a cell or sector

	worths, gains []float32
}

func (s *search) numberer(cl clause) *numberer {
	n := &numberer{index: s.index, clause: cl}
	for _, r := range cl.ranges {
		var terms []uint64
		if r.label != "" {
			terms = s.conceptOf(r.label).terms
		}
		n.labels, n.places = append(n.labels, terms), append(n.places, isPlace(r.label))
	}
	return n
}

// weigh says what the number of range r is worth in each slot. It is expected after its label.
// Failing that, a place's number comes first in a name and a device's last.
func (n *numberer) weigh(slots []uint32, r int) {
	n.worths = n.worths[:0]
	labelled, expected := false, -1
	for i, slot := range slots {
		n.worths = append(n.worths, 0.4*numberWorth)
		if term := slot >> slotBits; n.labels[r] != nil && n.labels[r][term/64]&(1<<(term%64)) != 0 {
			n.worths[i], labelled = numberWorth, true
		}
		if slot&slotInName != 0 && (expected < 0 || !n.places[r] && (slot&slotVaries != 0 || slots[expected]&slotVaries == 0)) {
			expected = i
		}
	}
	if !labelled && expected >= 0 {
		n.worths[expected] = expectedWorth
	}
}

func (r numberRange) holds(number uint32) bool { return number-r.low <= r.high-r.low }

// offer puts a shape's members to the podium.
func (n *numberer) offer(shape int, score float32, to *podium) {
	members, slots, numbers := n.members.at(shape), n.slots.at(shape), n.numbers.at(shape)
	// Among many small shapes, most lack the numbers altogether.
	if len(members) < 4 && n.pick == (pick{}) {
		most := score
		for _, wanted := range n.ranges {
			if slices.ContainsFunc(numbers, wanted.holds) {
				most += numberWorth
			}
		}
		if most < to.floor.score {
			return
		}
	}
	n.gains = slices.Grow(n.gains[:0], len(members))[:len(members)]
	clear(n.gains)
	for r, wanted := range n.ranges {
		n.weigh(slots, r)
		for m := range members {
			var gain float32
			for i, number := range numbers[m*len(slots):][:len(slots)] {
				if wanted.holds(number) && n.worths[i] > gain {
					gain = n.worths[i]
				}
			}
			n.gains[m] += gain
		}
	}
	if n.pick != (pick{}) {
		// Order counts among those that fit the numbers best: the third BPM of cell 5.
		most, count := slices.Max(n.gains), 0
		for i := 0; i < len(members) && count < n.pick.last; i++ {
			m := i
			if n.pick.fromEnd {
				m = len(members) - 1 - i
			}
			if n.gains[m] == most {
				if count++; count >= n.pick.first {
					n.gains[m] += numberWorth
				}
			}
		}
	}
	for m, at := range members {
		if total := score + n.gains[m]; total >= to.floor.score {
			to.offer(scored{at, total})
		}
	}
}

// lacking words each number of the clause that a channel does not answer.
func (n *numberer) lacking(at uint32) (unmet []string) {
	shape := int(n.shapeOf[at])
	members, slots := n.members.at(shape), n.slots.at(shape)
	numbers := n.numbers.at(shape)[slices.Index(members, at)*len(slots):][:len(slots)]
	for r, wanted := range n.ranges {
		if !n.has(slots, numbers, r) {
			unmet = append(unmet, wanted.String())
		}
	}
	if n.pick.first > len(members) {
		unmet = append(unmet, fmt.Sprintf("place %d in a family of %d", n.pick.first, len(members)))
	}
	return unmet
}

// has reports whether a channel has the number of range r. Device 30 is not in cell 30, so a place's number must stand where
// it is expected. If the number there is the same for the whole family, as a ring's is, any that varies will do too.
func (n *numberer) has(slots, numbers []uint32, r int) bool {
	n.weigh(slots, r)
	expected := slices.IndexFunc(n.worths, func(worth float32) bool { return worth >= expectedWorth })
	for i, number := range numbers {
		standsIn := slots[i]&slotVaries != 0 && (expected < 0 || slots[expected]&slotVaries == 0)
		if n.ranges[r].holds(number) && (!n.places[r] || n.worths[i] >= expectedWorth || standsIn) {
			return true
		}
	}
	return false
}

func (r numberRange) String() string {
	what := "the number"
	if isPlace(r.label) {
		what = r.label
	}
	if r.low == r.high {
		return fmt.Sprint(what, " ", r.low)
	}
	return fmt.Sprint(what, " ", r.low, " to ", r.high)
}
