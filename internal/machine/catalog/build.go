package catalog

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
)

// A draft is a shape while the index is built.
type draft struct {
	first            Entry
	members, numbers []uint32
	labels           []string // by slot
	words            int      // distinct ones, in the name and description
	inName           int      // how many slots are the name's
}

func build(entries []Entry) *index {
	x := &index{}
	var drafts []*draft
	shapes, subsystems := map[string]uint32{}, map[string]uint32{}
	var key []byte
	var numbers []uint32
	note := func(digits string) { numbers = append(numbers, valueOf(digits)) }
	entries = merged(entries)
	x.addExtras(entries)
	for i, e := range entries {
		numbers = numbers[:0]
		key = append(skeleton(key[:0], e.Channel, note), 0)
		key = append(skeleton(key, e.Description, note), 0)
		key = append(append(append(key, e.Subsystem...), 0), e.Units...)
		key = append(append(key, 0), e.Family...)
		key = append(append(key, 0), e.Role...)
		shape, known := shapes[string(key)]
		if !known {
			shape = uint32(len(drafts))
			shapes[string(key)], subsystems[e.Subsystem], drafts = shape, 0, append(drafts, &draft{first: e})
		}
		d := drafts[shape]
		d.members, d.numbers = append(d.members, uint32(i)), append(d.numbers, numbers...)
		x.names.add(e.Channel)
		x.descriptions.add(e.Description)
		x.shapeOf = append(x.shapeOf, shape)
	}
	x.foldedNames = []byte(folded(x.names.all()))
	for i, name := range slices.SortedFunc(maps.Keys(subsystems), compareNaturally) {
		subsystems[name] = uint32(i)
		x.subsystems.add(name)
	}
	x.addTerms(drafts)
	x.addHandicaps(drafts)
	for _, d := range drafts {
		x.members.add(d.members)
		x.numbers.add(d.numbers)
		x.slots.add(x.slotsOf(d))
		x.units.add(d.first.Units)
		x.families.add(d.first.Family)
		x.roles.add(d.first.Role)
		x.subsystemOf = append(x.subsystemOf, subsystems[d.first.Subsystem])
	}
	return x
}

// addExtras keeps the positions, the readbacks and the further columns. A catalog that has none spends nothing on them.
func (x *index) addExtras(entries []Entry) {
	placed := slices.ContainsFunc(entries, func(e Entry) bool { return e.Position != nil })
	wide := slices.ContainsFunc(entries, func(e Entry) bool { return e.Columns != "" })
	paired := slices.ContainsFunc(entries, func(e Entry) bool { return e.Readback != "" })
	for _, e := range entries {
		if paired {
			x.readbacks.add(e.Readback)
		}
		if placed && e.Position != nil {
			x.positions.add(channel.FormatNumber(*e.Position))
		} else if placed {
			x.positions.add("")
		}
		if wide {
			x.columns.add(string(e.Columns))
		}
	}
}

// merged sorts entries and makes one of those that share a name.
func merged(entries []Entry) []Entry {
	order := make([]int32, len(entries))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(compareNaturally(entries[a].Channel, entries[b].Channel), cmp.Compare(a, b))
	})
	distinct := make([]Entry, 0, len(entries))
	for _, i := range order {
		if e, last := entries[i], len(distinct)-1; last >= 0 && distinct[last].Channel == e.Channel {
			was := distinct[last]
			distinct[last] = Entry{Channel: e.Channel, Description: cmp.Or(was.Description, e.Description),
				Subsystem: cmp.Or(was.Subsystem, e.Subsystem), Units: cmp.Or(was.Units, e.Units), Family: cmp.Or(was.Family, e.Family),
				Position: cmp.Or(was.Position, e.Position), Columns: cmp.Or(was.Columns, e.Columns),
				Readback: cmp.Or(was.Readback, e.Readback), Role: cmp.Or(was.Role, e.Role)}
			if e.Role == Setting {
				distinct[last].Role = Setting
			}
		} else {
			distinct = append(distinct, e)
		}
	}
	return distinct
}

// roleWords are the words by which a query finds a role.
var roleWords = map[string]string{Setting: "setpoint", Reading: "readback"}

func (x *index) addTerms(drafts []*draft) {
	postings, stems := map[string][]uint32{"": nil}, map[string]string{}
	for shape, d := range drafts {
		post := func(term string, field uint32) (first bool) {
			list := postings[term]
			if last := len(list) - 1; last >= 0 && list[last]>>fieldBits == uint32(shape) {
				list[last] |= field
				return false
			}
			postings[term] = append(list, uint32(shape)<<fieldBits|field)
			return true
		}
		groups := strings.TrimSpace(d.first.Subsystem + " " + d.first.Family + " " + roleWords[d.first.Role])
		for i, text := range []string{d.first.Channel, d.first.Description, groups, d.first.Units} {
			field, previous := uint32(1)<<i, ""
			for _, part := range split(text) {
				if isDigit(part[0]) {
					if field <= inDescription {
						d.labels = append(d.labels, previous)
					}
					previous = ""
					continue
				}
				word, known := stems[part]
				if !known {
					word = stem(part)
					stems[part] = word
				}
				if post(word, field) && field <= inDescription {
					d.words++
				}
				if previous != "" {
					post(pair(previous, word), field)
				}
				previous = word
			}
			if field == inName {
				d.inName = len(d.labels)
			}
		}
	}
	for _, term := range slices.Sorted(maps.Keys(postings)) {
		x.terms.add(term)
		x.postings.add(postings[term])
	}
}

func (x *index) slotsOf(d *draft) []uint32 {
	slots := make([]uint32, len(d.labels))
	for i, label := range d.labels {
		term, _ := x.term(label)
		if slots[i] = uint32(term) << slotBits; i < d.inName {
			slots[i] |= slotInName
		}
	}
	for at, number := range d.numbers {
		if slot := at % len(slots); number != d.numbers[slot] {
			slots[slot] |= slotVaries
		}
	}
	return slots
}

// addHandicaps settles what a query leaves open. People mean the plainest match, a readback
// before a command, a large family before a small one, and the main ring before its injector.
func (x *index) addHandicaps(drafts []*draft) {
	areas := map[string]int{}
	for _, d := range drafts {
		areas[areaOf(d.first.Channel)] += len(d.members)
	}
	x.handicap = make([]uint32, len(drafts))
	c := Catalog{index: x}
	readback, command := c.concept("readback").fit, c.concept("command").fit
	for shape, d := range drafts {
		role := 1.2 * (104 - float64(readback[shape]) + float64(command[shape]))
		rarity := 20*math.Log(1000/min(1000, float64(len(d.members)))) + 15*math.Log(float64(len(x.shapeOf))/float64(areas[areaOf(d.first.Channel)]))
		x.handicap[shape] = uint32(20*float64(min(d.words, 25)) + role + rarity)
	}
}
