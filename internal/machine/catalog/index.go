package catalog

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"unsafe"
)

// An index is flat arrays only, so that it can be used straight from a mapped file.
//
// Channels that differ in nothing but their numbers share a shape. Words are indexed by
// shape, so a query ranks the few shapes first and then looks at the numbers of the best.
type index struct {
	// By channel, in natural order.
	names, descriptions texts
	positions, columns  texts // each is empty if no channel has any
	readbacks           texts // likewise
	foldedNames         []byte
	shapeOf             []uint32

	// By shape.
	members     lists // its channels
	numbers     lists // for each member in turn, one number a slot
	slots       lists // for each slot: the term before the number << slotBits | flags
	subsystemOf []uint32
	units       texts
	families    texts
	roles       texts
	handicap    []uint32 // in thousandths of a score; it orders shapes that answer a query equally

	terms      texts // sorted
	postings   lists // by term: shape << fieldBits | fields
	subsystems texts
}

// The fields in which a shape has a term.
const (
	inName = 1 << iota
	inDescription
	inSubsystem
	inUnits
	fieldBits = iota
)

// The flags of a slot.
const (
	slotInName = 1 << iota
	slotVaries
	slotBits = iota
)

// arrays lists what is stored, in order.
func (x *index) arrays() ([]*[]byte, []*[]uint32) {
	bytes, words := []*[]byte{&x.foldedNames}, []*[]uint32{&x.shapeOf, &x.subsystemOf, &x.handicap}
	for _, t := range []*texts{&x.names, &x.descriptions, &x.units, &x.terms, &x.subsystems, &x.families, &x.positions, &x.columns,
		&x.readbacks, &x.roles} {
		bytes, words = append(bytes, &t.bytes), append(words, &t.ends)
	}
	for _, l := range []*lists{&x.members, &x.numbers, &x.slots, &x.postings} {
		words = append(words, &l.items, &l.ends)
	}
	return bytes, words
}

func (x *index) entry(at int) Entry {
	shape := int(x.shapeOf[at])
	e := Entry{Channel: strings.Clone(x.names.at(at)), Description: strings.Clone(x.descriptions.at(at)),
		Subsystem: strings.Clone(x.subsystems.at(int(x.subsystemOf[shape]))), Units: strings.Clone(x.units.at(shape)),
		Family: strings.Clone(x.families.at(shape)), Role: strings.Clone(x.roles.at(shape)), Position: x.position(at)}
	if x.columns.len() > 0 {
		e.Columns = Columns(strings.Clone(x.columns.at(at)))
	}
	if x.readbacks.len() > 0 {
		e.Readback = strings.Clone(x.readbacks.at(at))
	}
	return e
}

func (x *index) folded() texts { return texts{x.foldedNames, x.names.ends} }

// term returns a term's number, or where it would stand.
func (x *index) term(term string) (int, bool) {
	return sort.Find(x.terms.len(), func(i int) int { return strings.Compare(term, x.terms.at(i)) })
}

func span(ends []uint32, i int) (start, end uint32) {
	if i > 0 {
		start = ends[i-1]
	}
	return start, ends[i]
}

type lists struct{ items, ends []uint32 }

func (l *lists) add(items []uint32) {
	l.items = append(l.items, items...)
	l.ends = append(l.ends, uint32(len(l.items)))
}

func (l *lists) at(i int) []uint32 {
	start, end := span(l.ends, i)
	return l.items[start:end]
}

// texts is strings end to end. What it returns points into the index: clone what outlives a call.
type texts struct {
	bytes []byte
	ends  []uint32
}

func (t *texts) add(s string) {
	t.bytes = append(t.bytes, s...)
	t.ends = append(t.ends, uint32(len(t.bytes)))
}

func (t texts) len() int    { return len(t.ends) }
func (t texts) all() string { return unsafe.String(unsafe.SliceData(t.bytes), len(t.bytes)) }

func (t texts) at(i int) string {
	start, end := span(t.ends, i)
	return t.all()[start:end]
}

// holding yields each string, from the given one on, that holds part.
func (t texts) holding(part string, from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := from; i < t.len(); i++ {
			if !strings.Contains(t.at(i), part) {
				next := strings.Index(t.all()[t.ends[i]:], part)
				if next < 0 {
					return
				}
				at, reach := t.ends[i]+uint32(next), 8
				for i+reach < t.len() && t.ends[i+reach] <= at {
					reach *= 8
				}
				skip, _ := slices.BinarySearch(t.ends[i:min(i+reach, t.len())], at+1)
				i += skip - 1
			} else if !yield(i) {
				return
			}
		}
	}
}
