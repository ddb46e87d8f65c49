package catalog

import (
	"encoding/binary"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
)

// A concept is a phrase of a query, with how well each shape answers it.
type concept struct {
	fit    []uint8  // by shape, in hundredths
	peaks  []uint8  // by stretch, its best fit
	weight float32  // the rarer, the more; 0 if no shape answers
	terms  []uint64 // a bit for each term that answers

	credited map[int]float32 // the weight that each term has been given in every field
}

// octet is how many fits are tested for 0 at once. It divides stretch.
const octet = 8

func blank(fits []uint8) bool {
	return len(fits) == octet && binary.LittleEndian.Uint64(fits) == 0
}

// filled yields the start and the fits of each octet that is not blank.
func filled(fits []uint8) iter.Seq2[int, []uint8] {
	return func(yield func(int, []uint8) bool) {
		for from := 0; from < len(fits); from += octet {
			if part := fits[from:min(from+octet, len(fits))]; !blank(part) && !yield(from, part) {
				return
			}
		}
	}
}

func (c *Catalog) knows(word string) bool {
	_, indexed := c.term(word)
	return indexed || builtIn()[word] != nil || c.glossary[word] != nil
}

// respelt returns a word's stem, or the nearest known one if nothing knows this one.
func (c *Catalog) respelt(t token) string {
	word := t.stem
	if _, joined := c.term(pairMark + word); len(word) < 4 || len(word) > 40 || joined || c.knows(word) {
		return word
	}
	// A slip can keep the ending from being stemmed off, so the commonest are undone first.
	for i := 1; i+1 < len(t.text) && len(t.text) > 4; i++ {
		head, tail := t.text[:i], t.text[i+2:]
		for _, middle := range []string{t.text[i+1:i+2] + t.text[i:i+1], t.text[i+1 : i+2]} {
			if mended := stem(head + middle + tail); len(mended) > 3 && c.knows(mended) {
				return mended
			}
		}
	}
	var known []string
	for _, v := range []vocabulary{c.glossary, builtIn()} {
		known = append(known, slices.Sorted(maps.Keys(v))...)
	}
	from, to := c.wordsFrom(word[:1])
	for slips := 1; slips <= 1+min(len(t.text)/8, 1); slips++ {
		near := func(other string) bool {
			return len(other) > 3 && (within(word, other, slips) || within(t.text, other, slips)) && !strings.Contains(other, " ")
		}
		best, most := "", 0
		for i := from; i < to; i++ {
			if other := c.terms.at(i); near(other) && len(c.postings.at(i)) > most {
				best, most = other, len(c.postings.at(i))
			}
		}
		if best != "" {
			return best
		}
		if at := slices.IndexFunc(known, near); at >= 0 {
			return known[at]
		}
	}
	return word
}

// wordsFrom is the range of terms that start with prefix.
func (x *index) wordsFrom(prefix string) (from, to int) {
	from, _ = x.term(prefix)
	to, _ = x.term(prefix + "\xff")
	return from, to
}

func (c *Catalog) concept(phrase string) *concept {
	k := c.answers(phrase)
	k.weigh(len(strings.Fields(phrase)))
	return k
}

func (c *Catalog) answers(phrase string) *concept {
	k := &concept{fit: make([]uint8, len(c.handicap)), terms: make([]uint64, c.terms.len()/64+1), credited: map[int]float32{}}
	words := strings.Fields(phrase)
	if len(words) > 1 {
		k.addParts(c, words)
	}
	k.addPhrase(c.index, phrase, 1)
	for _, m := range slices.Concat(c.glossary[phrase], builtIn()[phrase]) {
		if m.phrase != "" && m.phrase != phrase {
			k.addPhrase(c.index, m.phrase, m.weight)
		}
	}
	for _, m := range c.glossary[phrase] {
		for _, further := range builtIn()[m.phrase] {
			k.addPhrase(c.index, further.phrase, further.weight*synonym)
		}
	}
	if len(words) == 1 {
		k.addLookalikes(c.index, phrase)
	} else {
		k.confirm(c.index, words)
	}
	return k
}

func (k *concept) weigh(words int) {
	var answers, best int
	k.peaks = make([]uint8, len(k.fit)/stretch+1)
	for from, fits := range filled(k.fit) {
		squares, peak := 0, int(k.peaks[from/stretch])
		for _, fit := range fits {
			squares, peak = squares+int(fit)*int(fit), max(peak, int(fit))
		}
		k.peaks[from/stretch], answers, best = uint8(peak), answers+squares, max(best, peak)
	}
	if best > 0 {
		rarity := math.Log(1 + float64(len(k.fit))*float64(best)*float64(best)/float64(answers))
		k.weight = float32((1 + rarity/2) * math.Sqrt(float64(words)))
	}
}

// worth is what a term counts for in these fields, in hundredths.
func worth(fields uint32) float32 {
	switch {
	case fields&inName != 0 && fields&inDescription != 0:
		return 104
	case fields&inName != 0:
		return 100
	case fields&inDescription != 0:
		return 92
	case fields&inSubsystem != 0:
		return 85
	}
	return 50
}

func (k *concept) addTerm(x *index, term int, weight float32, fields uint32) {
	if weight <= k.credited[term] {
		return
	}
	if fields == anyField {
		k.credited[term] = weight
	}
	var fits [1 << fieldBits]uint8
	for f := range uint32(len(fits)) {
		if f&fields != 0 {
			fits[f] = uint8(weight * worth(f))
		}
	}
	k.terms[term/64] |= 1 << (term % 64)
	fit := k.fit
	for _, posting := range x.postings.at(term) {
		shape := posting >> fieldBits
		fit[shape] = uint8(max(int(fit[shape]), int(fits[posting%uint32(len(fits))])))
	}
}

const anyField = 1<<fieldBits - 1

// addPhrase credits the shapes that have these words in a row.
func (k *concept) addPhrase(x *index, phrase string, weight float32) {
	words := strings.Fields(phrase)
	for _, joined := range []string{strings.Join(words, ""), pairMark + strings.Join(words, "")} {
		if term, ok := x.term(joined); ok && len(joined) == 1 {
			k.addTerm(x, term, weight*synonym, inName|inDescription) // a lone letter proves less, and among units nothing
		} else if ok {
			k.addTerm(x, term, weight, anyField)
		}
	}
	if len(words) == 1 {
		return
	}
	having := x.having(words)
	for _, posting := range having {
		k.fit[posting>>fieldBits] = max(k.fit[posting>>fieldBits], uint8(weight*worth(posting)))
	}
	if term, ok := x.term(words[len(words)-1]); ok && len(having) > 0 {
		k.terms[term/64] |= 1 << (term % 64)
	}
}

// having lists the postings of the shapes that have these words in a row.
func (x *index) having(words []string) (postings []uint32) {
	for i := 1; i < len(words); i++ {
		term, ok := x.term(pair(words[i-1], words[i]))
		if !ok {
			return nil
		}
		if i == 1 {
			postings = x.postings.at(term)
		} else {
			postings = common(postings, x.postings.at(term))
		}
	}
	return postings
}

// confirm credits a synonym in the name and the phrase itself in the description as one term in both.
// All of a DCCT's channels are named for the beam current, but only one is described as it.
func (k *concept) confirm(x *index, words []string) {
	named, both := uint8(synonym*worth(inName)), uint8(synonym*worth(inName|inDescription))
	for _, posting := range x.having(words) {
		if fit := &k.fit[posting>>fieldBits]; posting&inDescription != 0 && *fit >= named {
			*fit = max(*fit, both)
		}
	}
}

func common(a, b []uint32) (both []uint32) {
	for _, posting := range a {
		for len(b) > 0 && b[0]>>fieldBits < posting>>fieldBits {
			b = b[1:]
		}
		if len(b) > 0 && b[0]>>fieldBits == posting>>fieldBits {
			both = append(both, posting)
		}
	}
	return both
}

// addParts credits a phrase's words where they stand apart: a little each, and nearly in full for all.
func (k *concept) addParts(c *Catalog, words []string) {
	share := int(partial * 256 / float32(len(words)))
	var parts [][]uint8
	for _, word := range words {
		part := c.answers(word)
		for from, fits := range filled(part.fit) {
			sums := k.fit[from:][:len(fits)]
			for i, fit := range fits {
				sums[i] += uint8(int(fit) * share >> 8)
			}
		}
		for i, bits := range part.terms {
			k.terms[i] |= bits
		}
		parts = append(parts, part.fit)
	}
	for from, fits := range filled(parts[0]) {
		if slices.ContainsFunc(parts[1:], func(other []uint8) bool { return blank(other[from:][:len(fits)]) }) {
			continue
		}
		for i, weakest := range fits {
			for _, other := range parts[1:] {
				weakest = min(weakest, other[from+i])
			}
			k.fit[from+i] = max(k.fit[from+i], weakest-weakest/8)
		}
	}
}

// addLookalikes credits what names do to words: VOLT and VLTG for voltage, EBPM for BPM.
func (k *concept) addLookalikes(x *index, word string) {
	if len(word) < 3 {
		return
	}
	from, to := x.wordsFrom(word[:1])
	for i := from; i < to; i++ {
		switch other := x.terms.at(i); {
		case len(other) < 3:
		case strings.HasPrefix(other, word):
			k.addTerm(x, i, abbreviated, anyField)
		case strings.HasPrefix(word, other) || contracts(word, other):
			k.addTerm(x, i, abbreviated, inName|inSubsystem)
		}
	}
	firstWord, _ := x.term("a")
	for i := range x.terms.holding(word, firstWord) {
		k.addTerm(x, i, embedded, inName)
	}
}

// contracts reports whether short is word without its vowels, and perhaps other letters.
func contracts(word, short string) bool {
	for i := 1; i < len(short); i++ {
		at := strings.IndexByte(word[1:], short[i])
		if at < 0 || strings.IndexByte("aeiou", short[i]) >= 0 {
			return false
		}
		word = word[at+1:]
	}
	return true
}
