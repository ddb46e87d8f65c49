package memory

import (
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/store"
)

const (
	mostWishes    = 60 // an excerpt keeps a bit for each
	longestPhrase = 5
	// How well other words answer a query's own.
	synonymFactor = 0.7
	inPartsFactor = 0.5
	// sameMeaning is the least weight of a synonym that is not merely related.
	sameMeaning = 0.9
)

// A wish is one thing that a query asks for: a word, a phrase of the vocabulary, or a name.
type wish struct {
	name string // if it looks like a channel's
	ways []way
}

// A way to meet a wish is to have all of some terms.
type way struct {
	terms  []string
	factor float32
	loose  bool // it is good enough to rank by, but not to filter by
}

const fillerWords = " a about an and any are as at be by can did do does for from had has have how i in is it its me my of on or our please s " +
	"that the their there these this to us was we were what when where which who why with you "

func isFiller(word string) bool { return strings.Contains(fillerWords, " "+word+" ") }

// parse reads a query as words, whatever else it may look like.
func (m *Memory) parse(text string) ([]wish, error) {
	if len(text) > longestQuery {
		return nil, fault.Usage.New("a search takes at most %d bytes", longestQuery)
	}
	synonyms, err := catalog.Synonyms(m.config.Dir)
	if err != nil {
		return nil, err
	}
	wishes := parse(store.Clean(text), synonyms)
	if len(wishes) > mostWishes {
		return nil, fault.Usage.New("a search takes at most %d words", mostWishes)
	}
	return wishes, nil
}

func parse(text string, synonyms map[string][]catalog.Synonym) (wishes []wish) {
	p := parser{stems{}, make(map[string][]catalog.Synonym, len(synonyms))}
	for phrase, all := range synonyms {
		p.synonyms[fold(phrase)] = all
	}
	var tokens []string
	for field := range fieldsOf(fold(text)) {
		if name := nameIn(field); name != "" {
			wishes = append(wishes, p.name(name))
		} else {
			tokens = slices.AppendSeq(tokens, tokensOf(field))
		}
	}
	onlyFillers := len(wishes) == 0 && !slices.ContainsFunc(tokens, func(token string) bool { return !isFiller(token) })
	seen := map[string]bool{}
	for len(tokens) > 0 {
		w, taken := p.phrase(tokens)
		said := strings.Join(w.ways[0].terms, " ")
		if !seen[said] && (taken > 1 || onlyFillers || !isFiller(tokens[0])) {
			wishes, seen[said] = append(wishes, w), true
		}
		tokens = tokens[taken:]
	}
	return wishes
}

type parser struct {
	stems    stems
	synonyms map[string][]catalog.Synonym
}

func (p parser) termsOf(text string) (terms []string) {
	for token := range tokensOf(text) {
		for _, word := range wordsOf(token) {
			terms = append(terms, p.stems.of(word))
		}
	}
	return terms
}

// name also takes the words in it, which are enough to filter by only if it has no number to tell it from its neighbours.
func (p parser) name(name string) wish {
	terms, numbered := p.termsOf(name), strings.ContainsFunc(name, isDigit)
	w := wish{name: name, ways: []way{{terms: terms, factor: inPartsFactor, loose: numbered}}}
	for i := 0; i < len(terms) && !numbered; i++ {
		w.ways = append(w.ways, way{terms: terms[i : i+1], factor: inPartsFactor / float32(len(terms)), loose: true})
	}
	return w
}

// phrase takes the longest phrase of the vocabulary that the tokens begin with, or else one of them.
func (p parser) phrase(tokens []string) (w wish, taken int) {
	var own []string
	for taken = min(len(tokens), longestPhrase); ; taken-- {
		if own = p.termsOf(strings.Join(tokens[:taken], " ")); taken == 1 || p.synonyms[strings.Join(own, " ")] != nil {
			break
		}
	}
	w.ways = []way{{terms: own, factor: 1}}
	if taken == 1 && len(own) > 1 { // such as Q1D, or BPM5
		w.ways = []way{{terms: tokens[:1], factor: 1}, {terms: own, factor: inPartsFactor, loose: len(own) > 2 && strings.ContainsFunc(tokens[0], isDigit)}}
	}
	for i := 0; taken > 1 && i < len(own); i++ {
		if !isFiller(own[i]) {
			w.ways = append(w.ways, way{terms: own[i : i+1], factor: inPartsFactor / float32(len(own)), loose: true})
		}
	}
	for _, other := range p.synonyms[strings.Join(own, " ")] {
		if terms := strings.Fields(fold(other.Phrase)); len(terms) > 0 && !slices.Equal(terms, own) && !isFiller(other.Phrase) {
			w.ways = append(w.ways, way{terms: terms, factor: synonymFactor * other.Weight, loose: other.Weight < sameMeaning})
		}
		for _, device := range other.Devices {
			terms := p.termsOf(fold(device))
			if name := nameIn(fold(device)); name != "" {
				terms = []string{nameMark + name}
			}
			w.ways = append(w.ways, way{terms: terms, factor: synonymFactor})
		}
	}
	return w, taken
}
