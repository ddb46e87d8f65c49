package memory

import (
	"iter"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// longestTerm leaves out digests and encoded data, in bytes.
const longestTerm = 120

// fold evens out what people type differently: letter case, accents, wide and joined letters, and soft hyphens.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return store.Fold(strings.Map(func(r rune) rune {
		if isAccent := r >= 0x300 && r <= 0x36f; isAccent || r == '\u00ad' {
			return -1
		}
		return r
	}, norm.NFKD.String(text)))
}

// stems remembers each word's stem, which is the slow part of indexing.
type stems map[string]string

// of is the term of a folded word. A number's has no leading zeros, so that cell 5 is SR05's.
func (s stems) of(word string) string {
	if isNumber(word) {
		return word[min(len(word)-1, len(word)-len(strings.TrimLeft(word, "0"))):]
	}
	if s[word] == "" {
		s[word] = catalog.Stem(word)
	}
	return s[word]
}

func isNumber(word string) bool { return word[0] >= '0' && word[0] <= '9' }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsMark(r) || isDigit(r) }

// standsAlone reports whether a letter is of a script that puts no spaces between words.
func standsAlone(r rune) bool {
	return r >= 0x3040 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// tokensOf gives the runs of letters and digits in a text.
func tokensOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) })
}

// wordsOf cuts a token between letters and digits: "sr01a" gives sr, 01 and a.
func wordsOf(token string) (words []string) {
	start, before := 0, rune(0)
	for i, r := range token {
		if i > 0 && (isDigit(r) != isDigit(before) || standsAlone(r) || standsAlone(before)) {
			words, start = append(words, token[start:i]), i
		}
		before = r
	}
	return append(words, token[start:])
}

// isID reports whether a token is the id of a run, an approval, a conversation or a firing. Those are random,
// so their parts are no words: one run in two hundred would be found by "rf".
func isID(token string) bool {
	const length, letters, digits = 11, "abcdefghijklmnopqrstuvwxyz", "234567"
	if len(token) != length || !strings.ContainsAny(token[:1], "ratf") || strings.Trim(token, letters+digits) != "" {
		return false
	}
	return strings.ContainsAny(token[:length-2], digits) // unlike attenuator2
}

// fieldsOf cuts text where no channel's name can go on.
func fieldsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) && !strings.ContainsRune("-_:./{}", r) })
}

// nameIn is the name that a folded field spells, if it looks like a channel's or a file's, and else "".
func nameIn(field string) string {
	if _, rest, found := strings.Cut(field, "://"); found {
		field = rest
	}
	name := strings.TrimSuffix(strings.TrimFunc(field, func(r rune) bool { return !inWord(r) }), ".val")
	joints := strings.Count(name, "-") + strings.Count(name, "_") + strings.Count(name, "/")
	looksSo := strings.Contains(name, ":") || joints >= 2 && (strings.ContainsFunc(name, isDigit) || strings.Contains(name, "/"))
	if !looksSo || !strings.ContainsFunc(name, unicode.IsLetter) {
		return ""
	}
	return name
}

// channelTerm is the same for a channel's name with and without its scheme, in any letter case.
func channelTerm(name string) string {
	if _, rest, found := strings.Cut(name, "://"); found {
		name = rest
	}
	return channelMark + store.Fold(channel.Normalize("epics", strings.TrimSpace(name)))
}

// terms gives each term of an entry its weight there: BM25's part for frequency and length, in hundredths.
func (e entry) terms(s stems) map[string]byte {
	const saturation, lengthMatters, usualLength, titleCounts = 1.2, 0.75, 100, 3
	counts, length := map[string]float64{}, 0.0
	count := func(text string, each float64) {
		for field := range fieldsOf(fold(text)) {
			if name := nameIn(field); name != "" {
				counts[nameMark+name] += each
			}
			for token := range tokensOf(field) {
				if len(token) > longestTerm && !strings.ContainsFunc(token, standsAlone) {
					continue
				}
				words := wordsOf(token)
				if len(words) > 1 {
					counts[token] += each
				}
				if len(words) > 1 && isID(token) {
					continue
				}
				for _, word := range words {
					counts[s.of(word)] += each
				}
			}
			length++
		}
	}
	count(e.title, titleCounts)
	count(e.text, 1)
	if e.kind == Document && e.part == 0 {
		count(strings.TrimSuffix(path.Base(e.source), path.Ext(e.source)), 1)
	}
	scale := 100.0
	if e.kind == PastRun { // there are many, and they often only repeat a question
		scale = 80
	}
	terms := make(map[string]byte, len(counts)+len(e.marks))
	for term, n := range counts {
		if len(term) <= longestTerm {
			terms[term] = byte(max(1, scale*n*(saturation+1)/(n+saturation*(1-lengthMatters+lengthMatters*length/usualLength))))
		}
	}
	for _, mark := range e.marks {
		terms[mark] = 100
	}
	return terms
}
