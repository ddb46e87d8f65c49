package catalog

import (
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A query is cut to these sizes, which bound its cost.
const (
	mostTokens    = 64
	mostClauses   = 8
	longestPhrase = 5
)

// A token is a word or a number of a query.
type token struct {
	text     string // in lower case; "" for a number
	stem     string
	number   uint32
	ordinal  bool
	inName   bool // part of something like SR01A-PC
	capitals bool
}

// A clause is one of the things that a query asks for.
type clause struct {
	phrases []string
	ranges  []numberRange
	pick    pick
	all     bool
}

// A numberRange asks for a number in a channel's name or description.
type numberRange struct {
	low, high uint32
	label     string // the phrase before it
}

// A pick asks for devices by their order: the first to the last, counting from 1. Zero is no pick.
type pick struct {
	first, last int
	fromEnd     bool
}

var fillers = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a about across an any are at be both by can channel channels check could currently device devices display do does fetch find
		for from get give has have how i in is it its know let like list look me much my name names need now number of on our please plot present pull pv pvs read report retrieve right s
		search see show some tell that the their them there these this those to up us value values want was we were what whats when where which with would you`) {
		set[word] = true
	}
	return set
})

func spelledNumber(word string) (number uint32, ordinal, ok bool) {
	const cardinals = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
	const ordinals = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth"
	for i, list := range []string{cardinals, ordinals} {
		if n := slices.Index(strings.Fields(list), word) + 1; n > 0 {
			return uint32(max(n, (n-18)*10)), i == 1, true
		}
	}
	return 0, false, false
}

func tokenise(text string) (tokens []token) {
	text = strings.NewReplacer(",", " , ", ";", " , ", "&", " , ", "..", " to ", "–", "-").Replace(text)
	for field := range strings.FieldsSeq(text) {
		if field == "," {
			tokens = append(tokens, token{text: "and"})
		}
		parts := split(field)
		inName := len(parts) > 1 && strings.ContainsAny(strings.TrimRight(field, ":"), "0123456789:_")
		for i, part := range parts {
			t := token{text: strings.ToLower(part), inName: inName, capitals: len(part) > 1 && !strings.ContainsFunc(part, unicode.IsLower)}
			before := &token{text: "-"}
			if len(tokens) > 0 {
				before = &tokens[len(tokens)-1]
			}
			number, ordinal, spelt := spelledNumber(t.text)
			switch {
			case isDigit(part[0]):
				if i == 1 && len(parts) == 2 && before.text == "" && strings.Contains(field, "-") || i == 0 && strings.Contains(text, " - "+field) && before.text == "" {
					tokens = append(tokens, token{text: "to"})
				}
				tokens = append(tokens, token{number: valueOf(part)})
			case i > 0 && before.text == "" && part == t.text && slices.Contains([]string{"st", "nd", "rd", "th"}, part):
				before.ordinal = true
			case spelt && number < 10 && before.text == "" && before.capitals && !before.ordinal:
				*before = token{number: before.number + number, ordinal: ordinal}
			case spelt && !inName && before.text != "per":
				tokens = append(tokens, token{number: number, ordinal: ordinal, capitals: number >= 20}) // a ten may take a unit
			default:
				t.stem = stem(part)
				tokens = append(tokens, t)
			}
		}
	}
	return tokens[:min(len(tokens), mostTokens)]
}

// phraseAt returns the longest known phrase that the tokens start with, and its length.
func (c *Catalog) phraseAt(tokens []token) (string, int) {
	var stems []string
	for _, t := range tokens[:min(len(tokens), longestPhrase)] {
		if t.stem == "" {
			break
		}
		stems = append(stems, t.stem)
	}
	for n := len(stems); n > 1; n-- {
		if phrase := strings.Join(stems[:n], " "); c.glossary[phrase] != nil || builtIn()[phrase] != nil {
			return phrase, n
		}
	}
	return tokens[0].stem, 1
}

// glossed replaces each term for which the glossary gives a numbered device.
func (c *Catalog) glossed(tokens []token) (all []token) {
	for len(tokens) > 0 {
		phrase, n := c.phraseAt(tokens)
		if at := slices.IndexFunc(c.glossary[phrase], func(m meaning) bool { return m.literal != "" }); at >= 0 {
			all = append(all, tokenise(c.glossary[phrase][at].literal)...)
		} else {
			all = append(all, tokens[:n]...)
		}
		tokens = tokens[n:]
	}
	return all[:min(len(all), mostTokens)]
}

func (c *Catalog) parse(text string) []clause {
	tokens := tokenise(text)
	for i, t := range tokens {
		if t.stem != "" && !t.inName && !fillers()[t.text] && !isConnective(t.text) {
			tokens[i].stem = c.respelt(t)
		}
	}
	tokens = c.glossed(tokens)
	clauses, label, between := []clause{{}}, "", false
	for len(tokens) > 0 {
		now, t := &clauses[len(clauses)-1], tokens[0]
		phrase, n := c.phraseAt(tokens)
		switch word := t.text; {
		case word == "" || word == "last" || word == "final":
			n = now.takeNumbers(tokens, label, between)
			between = false
		case n == 1 && isConnective(word) && !t.inName:
			now.all, between = now.all || word == "all" || word == "every" || word == "each", word == "between"
			if slices.Contains(conjunctions(), word) && len(clauses) < mostClauses {
				clauses = append(clauses, clause{})
			}
		case n > 1 || !fillers()[word] || t.inName || c.glossary[phrase] != nil || t.capitals && strings.ContainsFunc(text, unicode.IsLower) || len(tokens) == 1 && (word == "on" || word == "i"):
			if label = phrase; !slices.Contains(now.phrases, phrase) {
				now.phrases = append(now.phrases, phrase)
			}
		}
		tokens = tokens[n:]
	}
	return slices.DeleteFunc(clauses, func(cl clause) bool { return cl.phrases == nil && !cl.numbered() })
}

func conjunctions() []string {
	return []string{"and", "or", "plus", "along", "alongside", "versus", "vs", "also", "well", "against", "together"}
}

func isConnective(word string) bool {
	return slices.Contains(conjunctions(), word) || slices.Contains([]string{"all", "every", "each", "between", "through", "thru", "as", "compare", "last", "final"}, word)
}

func (cl *clause) numbered() bool { return cl.ranges != nil || cl.pick != pick{} }

// takeNumbers reads "5", "2 to 4", "third", "first five" or "last two", and returns how many tokens that took.
func (cl *clause) takeNumbers(tokens []token, label string, between bool) int {
	at := func(i int) token {
		if i < len(tokens) {
			return tokens[i]
		}
		return token{text: "-"}
	}
	t, taken := tokens[0], 1
	low, high, fromEnd := t.number, t.number, t.text != ""
	switch joint := at(1).text; {
	case (fromEnd || t.ordinal && low == 1) && joint == "" && !at(1).ordinal:
		low, high, taken = 1, at(1).number, 2
	case fromEnd:
		low, high = 1, 1
	case (joint == "to" || joint == "through" || joint == "thru" || joint == "and" && between) && at(2).text == "":
		low, high, taken = min(low, at(2).number), max(low, at(2).number), 3
	case t.ordinal && (joint == "last" || joint == "to" && at(2).text == "last"):
		fromEnd, taken = true, slices.IndexFunc(tokens, func(t token) bool { return t.text == "last" })+1
	}
	switch {
	case !t.ordinal && !fromEnd:
		cl.ranges = append(cl.ranges, numberRange{low, high, label})
	case !fromEnd && isPlace(at(taken).stem):
		cl.ranges = append(cl.ranges, numberRange{low, high, at(taken).stem})
	default:
		cl.pick = pick{int(min(low, math.MaxInt32)), int(min(high, math.MaxInt32)), fromEnd}
	}
	return taken
}

// isPlace reports whether a phrase is one of the words for a numbered part of a machine.
func isPlace(phrase string) bool {
	return slices.ContainsFunc(builtIn()["cell"], func(m meaning) bool { return m.phrase == phrase })
}
