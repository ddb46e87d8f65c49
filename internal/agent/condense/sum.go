package condense

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	smallFamily = 4  // members, which are listed and not summed up
	shortRow    = 8  // numbers, which are taken to be columns of different things
	fewReadings = 48 // of which each keeps its value
	mostNamed   = 8  // members of a family in alarm
)

// places finds what tells the members of a family apart: digits, or a cell with its section, as in SR09S-DI.
// A letter that could name a plane is no section.
var places = regexp.MustCompile(`\d\d[A-GI-UW]-|\d+`)

// A member is one named value of a collection.
type member struct {
	name  string
	value any
	whole Object // the reading, if it is one
}

// A family is members that can be summed up together: their names differ only in their places, and they share all else.
type family struct {
	shared  Object
	members []member
}

type families struct {
	list  []*family
	byKey map[string]*family
}

func (f *families) add(key string, shared Object, m member) {
	if f.byKey[key] == nil {
		if f.byKey == nil {
			f.byKey = map[string]*family{}
		}
		f.byKey[key] = &family{shared: shared}
		f.list = append(f.list, f.byKey[key])
	}
	f.byKey[key].members = append(f.byKey[key].members, m)
}

// summed replaces each collection of numbers or readings that is longer than so many bytes.
func summed(tree any, bytes int) any {
	if len(JSON(tree)) <= bytes {
		return tree
	}
	if matrix, is := smallMatrix(tree); is && bytes >= bulk { // with less room, its statistics must do
		return matrix
	}
	var numbers families
	if numbers.addNumbers(tree, "", "") && slices.ContainsFunc(numbers.list, (*family).isLarge) {
		return numbers.byName()
	}
	tree = mapChildren(tree, func(child any) any { return summed(child, bytes) })
	if list, is := tree.([]any); is && len(list) > smallFamily && !slices.ContainsFunc(list, isNoReading) {
		return summedReadings(list)
	}
	return tree
}

// addNumbers files each leaf of a tree under its path. It is false if one is neither a number nor a gap.
func (f *families) addNumbers(tree any, name, key string) bool {
	switch tree := tree.(type) {
	case Object:
		return !slices.ContainsFunc(tree, func(field Field) bool {
			return !f.addNumbers(field.Value, strings.TrimPrefix(name+" / "+field.Key, " / "), key+"/"+places.ReplaceAllString(field.Key, "*"))
		})
	case []any:
		for i, entry := range tree {
			index, kind := fmt.Sprintf("[%d]", i), "[]"
			if len(tree) <= shortRow {
				kind = index
			}
			if !f.addNumbers(entry, name+index, key+kind) {
				return false
			}
		}
		return true
	case string:
		if !slices.Contains([]string{"nan", "inf", "infinity"}, strings.ToLower(strings.TrimLeft(tree, "+-"))) {
			return false
		}
	case bool:
		return false
	}
	f.add(key, nil, member{name: name, value: tree})
	return true
}

func (f *family) isLarge() bool { return len(f.members) > smallFamily }

func (f *families) byName() (all Object) {
	for _, family := range f.list {
		if family.isLarge() {
			all = append(all, Field{family.pattern(), append(family.statistics(), family.margins()...)})
			continue
		}
		for _, m := range family.members {
			all = append(all, Field{m.name, m.value})
		}
	}
	return all
}

func isNoReading(entry any) bool {
	record, _ := entry.(Object)
	return record.Text("channel") == "" || !slices.ContainsFunc(record, func(f Field) bool { return f.Key == "value" })
}

// summedReadings sums up records that have a channel and a value. Those in alarm, or that failed, come first.
// A channel that comes twice, as before and after a move, is never mixed with itself.
func summedReadings(list []any) (all []any) {
	var groups families
	seen := map[string]int{}
	for _, entry := range list {
		reading := entry.(Object)
		name, shared := reading.Text("channel"), sharedFields(reading)
		if seen[name]++; seen[name] > 1 {
			shared = append(shared, Field{"occurrence", count(seen[name])})
		}
		key := places.ReplaceAllString(name, "*") + JSON(shared)
		switch reading.Get("value").(type) {
		case []any, Object:
			key += name // an array stands alone
		}
		groups.add(key, shared, member{name, reading.Get("value"), reading})
	}
	var calm []any
	for _, group := range groups.list {
		if group.isTroubled() {
			all = append(all, group.readings(len(list) <= fewReadings)...)
		} else {
			calm = append(calm, group.readings(len(list) <= fewReadings)...)
		}
	}
	return append(all, calm...)
}

// sharedFields is what a reading must have in common with the rest of its family.
func sharedFields(reading Object) (shared Object) {
	for _, field := range reading.Without("channel", "time") {
		switch value := field.Value.(type) {
		case string, bool:
			if value != "" {
				shared = append(shared, field)
			}
		case json.Number:
			if field.Key == "action" {
				shared = append(shared, field)
			}
		case Object:
			if field.Key == "error" {
				shared = append(shared, Field{"error", value.Text("code")})
			}
		}
	}
	return shared
}

func (f *family) isTroubled() bool {
	severity := f.shared.Text("severity")
	return severity != "" && severity != "NO_ALARM" || f.shared.Get("error") != nil || f.shared.Get("disabled") != nil
}

func (f *family) readings(each bool) (all []any) {
	if !f.isLarge() {
		for _, m := range f.members {
			all = append(all, m.whole)
		}
		return all
	}
	summary := slices.Concat(Object{{"channels", f.pattern()}}, f.shared, f.statistics())
	if spreads := f.spreads(); len(spreads.members) > 0 {
		summary = append(summary, Field{"std_of_samples", spreads.statistics()})
	}
	if each {
		var values Object
		for _, m := range f.members {
			values = append(values, Field{m.name, m.value})
		}
		summary = append(summary, Field{"values", values})
	} else if f.isTroubled() || f.shared.Get("value") != nil {
		var names []any
		for _, m := range f.members[:min(len(f.members), mostNamed)] {
			names = append(names, m.name)
		}
		summary = append(summary, Field{"among_them", names})
	}
	oldest := slices.MinFunc(f.members, func(a, b member) int { return strings.Compare(a.whole.Text("time"), b.whole.Text("time")) })
	if stamp := oldest.whole.Text("time"); stamp != "" {
		summary = append(summary, Field{"oldest", stamp})
	}
	return []any{summary}
}

// spreads has the standard deviation of each reading that is a mean, so that a noisy channel is named.
func (f *family) spreads() *family {
	var all family
	for _, m := range f.members {
		if spread, has := m.whole.Get("std").(json.Number); has {
			all.members = append(all.members, member{name: m.name, value: spread})
		}
	}
	return &all
}

// pattern is the members' name, with a * for each place in which they differ.
func (f *family) pattern() string {
	names := make([]string, len(f.members))
	for i, m := range f.members {
		names[i] = m.name
	}
	return Pattern(names)
}

func (f *family) statistics() Object {
	var values []float64
	var numeric []member
	for _, m := range f.members {
		number, _ := m.value.(json.Number)
		if x, err := number.Float64(); err == nil {
			values, numeric = append(values, x), append(numeric, m)
		}
	}
	all := Object{{"count", count(len(f.members))}}
	if gaps := len(f.members) - len(values); gaps > 0 && f.shared.Get("value") == nil {
		all = append(all, Field{"without_a_number", count(gaps)})
	}
	if len(values) == 0 {
		return all
	}
	low, high := slices.Min(values), slices.Max(values)
	lowest, highest := numeric[slices.Index(values, low)], numeric[slices.Index(values, high)]
	if low == high {
		return append(all, Field{"each", lowest.value})
	}
	var mean, squares float64
	scale, n := max(-low, high), float64(len(values)) // so that no square overflows
	for _, x := range values {
		mean, squares = mean+x/scale/n, squares+(x/scale)*(x/scale)/n
	}
	return append(all, Field{"mean", round(scale*max(-1, min(mean, 1)), listedDigits)}, Field{"rms", round(scale*math.Sqrt(min(squares, 1)), listedDigits)},
		Field{"min", Object{{lowest.name, round(low, listedDigits)}}}, Field{"max", Object{{highest.name, round(high, listedDigits)}}})
}
