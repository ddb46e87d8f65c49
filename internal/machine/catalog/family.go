package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/machine/channel"
)

// A Family is channels whose names differ only in their numbers.
type Family struct {
	// Pattern matches every member. If some of a regular grid are missing from the hits, it matches those too.
	Pattern     string  `json:"pattern"`
	Summary     string  `json:"summary"` // such as "HSTR-01 to 07 in 24 places (SR01 to 24)"
	Count       int     `json:"count"`
	First       string  `json:"first"`
	Last        string  `json:"last"`
	Description string  `json:"description"` // with # for a number that varies
	Subsystem   string  `json:"subsystem"`
	Units       string  `json:"units"`
	Name        string  `json:"family,omitempty"` // as the catalog's lists call it
	Score       float64 `json:"score"`            // of its best hit
}

// typeCodes finds the parts of a name, after its first, whose digit tells a type and not a place: Q1D and Q2D are different magnets.
var typeCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[-:_/][A-Za-z]+\d[A-Za-z]+`) })

// Families groups hits, in the order of each family's best hit.
func Families(hits []Hit) []Family {
	var groups [][]Entry
	var scores []float64
	places := map[string]int{}
	for _, hit := range hits {
		key := string(skeleton(nil, hit.Channel+"\n"+hit.Description, func(string) {})) + "\n" + hit.Subsystem + "\n" + hit.Units + "\n" + hit.Family
		key += strings.Join(typeCodes().FindAllString(hit.Channel, -1), "")
		if _, known := places[key]; !known {
			places[key], groups, scores = len(groups), append(groups, nil), append(scores, hit.Score)
		}
		groups[places[key]] = append(groups[places[key]], hit.Entry)
	}
	families := make([]Family, len(groups))
	for i, members := range groups {
		slices.SortFunc(members, func(a, b Entry) int { return compareNaturally(a.Channel, b.Channel) })
		inOrder(members, func(e Entry) *float64 { return e.Position })
		first := members[0]
		name := templateOf(members, func(e Entry) string { return e.Channel })
		description := templateOf(members, func(e Entry) string { return e.Description })
		families[i] = Family{Pattern: name.pattern(), Summary: name.summary(), Count: len(members), First: first.Channel, Last: members[len(members)-1].Channel,
			Description: description.fill(func(s string) string { return s }, func([]string) string { return "#" }), Subsystem: first.Subsystem, Units: first.Units,
			Name: first.Family, Score: scores[i]}
	}
	return families
}

// A template is the texts that members share, and between each two the numbers that stand there.
type template struct {
	texts   []string
	numbers [][]string // distinct and in order; never just one
}

func templateOf(members []Entry, field func(Entry) string) template {
	around := strings.Split(string(skeleton(nil, field(members[0]), func(string) {})), "0")
	slots := make([][]string, len(around)-1)
	for _, member := range members {
		slot := 0
		skeleton(nil, field(member), func(digits string) { slots[slot], slot = append(slots[slot], digits), slot+1 })
	}
	t := template{texts: around[:1:1]}
	for i, numbers := range slots {
		slices.SortFunc(numbers, compareNaturally)
		if numbers = slices.Compact(numbers); len(numbers) == 1 {
			t.texts[len(t.texts)-1] += numbers[0] + around[i+1]
		} else {
			t.texts, t.numbers = append(t.texts, around[i+1]), append(t.numbers, numbers)
		}
	}
	return t
}

func (t template) fill(text func(string) string, slot func(numbers []string) string) string {
	filled := text(t.texts[0])
	for i, numbers := range t.numbers {
		filled += slot(numbers) + text(t.texts[i+1])
	}
	return filled
}

func (t template) pattern() string {
	return t.fill(channel.Literal, func(numbers []string) (pattern string) {
		if slices.ContainsFunc(numbers, func(n string) bool { return len(n) != len(numbers[0]) }) {
			return "[0-9]*"
		}
		for place := range len(numbers[0]) {
			var digits []byte
			for _, number := range numbers {
				digits = append(digits, number[place])
			}
			slices.Sort(digits)
			switch digits = slices.Compact(digits); {
			case len(digits) == 1:
				pattern += string(digits)
			case len(digits) > 2 && int(digits[len(digits)-1]-digits[0]) == len(digits)-1:
				pattern += fmt.Sprintf("[%c-%c]", digits[0], digits[len(digits)-1])
			default:
				pattern += "[" + string(digits) + "]"
			}
		}
		return pattern
	})
}

func (t template) summary() string {
	if len(t.numbers) == 0 {
		return t.texts[0]
	}
	// label is the word that leads up to a slot, with the punctuation after it.
	label := func(slot int) string {
		text := t.texts[slot]
		return text[strings.LastIndexAny(strings.TrimRight(text, ":-_/."), ":-_/.{}")+1:]
	}
	last := len(t.numbers) - 1
	summary := label(last) + runs(t.numbers[last])
	for slot := last - 1; slot >= 0; slot-- {
		summary += fmt.Sprintf(" in %d places (%s%s)", len(t.numbers[slot]), label(slot), runs(t.numbers[slot]))
	}
	return summary
}

// runs writes numbers as "01 to 07, 09".
func runs(numbers []string) string {
	var parts []string
	for start := 0; start < len(numbers); {
		end := start + 1
		for end < len(numbers) && valueOf(numbers[end]) == valueOf(numbers[end-1])+1 {
			end++
		}
		if parts = append(parts, numbers[start]); end > start+1 {
			parts[len(parts)-1] += " to " + numbers[end-1]
		}
		start = end
	}
	if len(parts) > 4 {
		return fmt.Sprintf("%s to %s with gaps", numbers[0], numbers[len(numbers)-1])
	}
	return strings.Join(parts, ", ")
}
