package limits

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"tandem/internal/machine/channel"
)

// tableLine is the key in Rule.Lines of the heading of the most specific table that matched.
const tableLine = "table"

// Rule merges the tables that match one channel of a system. Spellings are the
// channel's names without a scheme, the canonical one first. For TANGO, include the
// name as the user gave it, so that a readback keeps its host and "#dbase=no".
//
// Patterns merge to the strictest value of each key, and so do exact tables, which
// then override the patterns key by key. Only the conditions of requires add up.
func (s *Set) Rule(system string, spellings ...string) (Rule, error) {
	if len(spellings) == 0 {
		return Rule{}, NotListed.New("a channel with no name cannot be written")
	}
	name := spellings[0]
	matches, elsewhere := s.find(system, spellings)
	if elsewhere != nil {
		return Rule{}, NotListed.New("%s names no host, so the table %q (%s line %d) may or may not be for it", name, elsewhere.name, FileName, elsewhere.line).
			WithHint("Give the channel's host, or take the host out of the table's name.")
	}
	if len(matches) == 0 {
		return Rule{}, NotListed.New("%s cannot be written: no table in %s matches it", name, FileName)
	}

	command := targetOf(system, name).isCommand(system)
	if command && !slices.ContainsFunc(matches, func(m match) bool { return m.target.isCommand(system) }) {
		return Rule{}, NotListed.New("%s is a command, and the table %q (%s line %d) is not for commands", name, matches[0].name, FileName, matches[0].line).
			WithHint("If it may be sent, give it a table whose name ends in ().")
	}

	rule := Rule{Writable: true, Restore: true, Lines: map[string]int{tableLine: matches[0].line}}
	exact, wild := map[string][]setting{}, map[string][]setting{}
	for _, m := range matches {
		tier := wild
		if !m.wild {
			tier, rule.Lines[tableLine] = exact, m.line
		}
		for _, set := range m.settings {
			// A table for a device's attributes can forbid its commands, and never permits one.
			if forbids := set.key == "requires" || set.key == "writable" && !set.value.(bool); command && !m.target.isCommand(system) && !forbids {
				continue
			}
			switch set.key {
			case "requires":
				for _, condition := range set.value.([]channel.Condition) {
					condition.Channel = m.fullName(condition.Channel, s.system, spellings)
					rule.Requires = append(rule.Requires, condition)
				}
				rule.Lines[set.key] = cmp.Or(rule.Lines[set.key], set.line)
				continue
			case "readback":
				set.value = m.fullName(set.value.(string), s.system, spellings)
			case "halt":
				halt := set.value.(Halt)
				halt.Channel = m.fullName(halt.Channel, s.system, spellings)
				set.value = halt
			case "writable":
				rule.Command = rule.Command || set.value.(bool) && m.get("min") == nil && m.get("max") == nil && m.get("allowed") == nil
			}
			tier[set.key] = append(tier[set.key], set)
		}
	}
	maps.Copy(wild, exact)
	for _, key := range keys {
		if settings := wild[key]; settings != nil {
			set, err := s.strictest(name, settings)
			if err != nil {
				return Rule{}, err
			}
			rule.set(set)
		}
	}
	if err := rule.complete(name); err != nil {
		return Rule{}, err
	}
	return rule, nil
}

// strictest merges several tables' values for one key.
func (s *Set) strictest(name string, settings []setting) (setting, error) {
	best := settings[0]
	for _, next := range settings[1:] {
		stricter := false
		switch held := best.value.(type) {
		case bool:
			stricter = held && !next.value.(bool)
		case float64:
			stricter = next.value.(float64) < held
			if best.key == "min" {
				stricter = next.value.(float64) > held
			}
		case []channel.Value:
			other := next.value.([]channel.Value)
			common := slices.DeleteFunc(slices.Clone(held), func(v channel.Value) bool {
				_, found := slices.BinarySearchFunc(other, v, compareValues)
				return !found
			})
			next.value, stricter = common, len(common) < len(held)
		case string:
			other := next.value.(string)
			if held != other && (best.key != "readback" || !s.sameChannel(held, other)) {
				return setting{}, Conflict.New("the tables for %s disagree: %s is %q on line %d of %s, and %q on line %d",
					name, best.key, held, best.line, FileName, other, next.line)
			}
			stricter = other < held
		default:
			if spell(held) != spell(next.value) {
				return setting{}, Conflict.New("the tables for %s disagree: %s is %s on line %d of %s, and %s on line %d",
					name, best.key, spell(held), best.line, FileName, spell(next.value), next.line)
			}
		}
		if stricter {
			best = next
		}
	}
	return best, nil
}

func (s *Set) sameChannel(a, b string) bool {
	x, errX := channel.Parse(a, s.system)
	y, errY := channel.Parse(b, s.system)
	return errX == nil && errY == nil && x.System() == y.System() && targetOf(x.System(), x.Name) == targetOf(y.System(), y.Name)
}

func (r *Rule) set(s setting) {
	r.Lines[s.key] = s.line
	switch s.key {
	case "writable":
		r.Writable = s.value.(bool)
	case "restore":
		r.Restore = s.value.(bool)
	case "min":
		r.Min = new(s.value.(float64))
	case "max":
		r.Max = new(s.value.(float64))
	case "allowed":
		r.Allowed = slices.Clone(s.value.([]channel.Value))
	case "units":
		r.Units = s.value.(string)
	case "readback":
		r.Readback = s.value.(string)
	case "approach":
		r.Approach = s.value.(string)
	case "max_step":
		r.MaxStep = s.value.(float64)
	case "max_rate":
		r.MaxRate = s.value.(float64)
	case "tolerance":
		r.Tolerance = s.value.(float64)
	case "timeout":
		r.Timeout = s.value.(float64)
	case "overshoot":
		r.Overshoot = s.value.(float64)
	case "halt":
		r.Halt = new(s.value.(Halt))
	case "expect":
		r.Expect = maps.Clone(s.value.(map[string]channel.Value))
	}
}

// complete applies the defaults, and reports keys that do not go together.
func (r *Rule) complete(name string) error {
	r.Command = r.Command && r.Writable
	r.Requires = sortConditions(r.Requires)
	if r.Lines["tolerance"] == 0 {
		r.Tolerance = r.defaultTolerance()
	}
	ranged := r.Min != nil && r.Max != nil
	if r.Approach == "" {
		r.Overshoot = 0
	} else if r.Overshoot == 0 && ranged {
		r.Overshoot = share(*r.Min, *r.Max, 20)
	}
	switch {
	case !r.Writable:
	case ranged && *r.Min > *r.Max:
		return Conflict.New("the tables for %s leave no value: min is %s on line %d of %s, and max is %s on line %d",
			name, spell(*r.Min), r.Lines["min"], FileName, spell(*r.Max), r.Lines["max"])
	case r.MaxRate > 0 && r.MaxStep == 0:
		return Conflict.New("%s has a max_rate (%s), which needs a max_step", name, r.where("max_rate"))
	case r.Expect != nil && r.Readback == "":
		return Conflict.New("%s has an expect (%s), which needs a readback", name, r.where("expect"))
	case r.Approach != "" && r.Overshoot == 0:
		return Conflict.New("%s has an approach (%s), which needs an overshoot or a range from min to max", name, r.where("approach"))
	}
	return nil
}

// defaultTolerance is 0.1% of the range or, with none, of the least gap between allowed
// numbers. A single permitted number takes 0.1% of itself, and never 0.
func (r *Rule) defaultTolerance() float64 {
	const least = 1e-9
	var numbers []float64 // ascending
	if r.Min != nil && r.Max != nil {
		numbers = []float64{*r.Min, *r.Max}
	} else {
		for _, v := range r.Allowed {
			if v.Kind == channel.KindNumber {
				numbers = append(numbers, v.Number)
			}
		}
	}
	if len(numbers) == 0 {
		return 0
	}
	gap := math.Inf(1)
	for i := range numbers[1:] {
		gap = min(gap, share(numbers[i], numbers[i+1], 1000))
	}
	if gap > 0 && len(numbers) > 1 {
		return gap
	}
	return cmp.Or(math.Abs(numbers[0])/1000, least)
}

// share is one nth of high - low, even where the difference itself would overflow.
func share(low, high, n float64) float64 { return (high/2 - low/2) / (n / 2) }
