package catalog

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func digitsAt(s string, at int) string {
	end := at
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	return s[at:end]
}

// compareNaturally puts BPM2 before BPM10. Only equal strings compare equal.
func compareNaturally(a, b string) int {
	for i, j := 0, 0; ; {
		switch {
		case i == len(a) || j == len(b):
			return cmp.Or(cmp.Compare(len(a)-i, len(b)-j), strings.Compare(a, b))
		case isDigit(a[i]) && isDigit(b[j]):
			m, n := digitsAt(a, i), digitsAt(b, j)
			if i, j = i+len(m), j+len(n); m != n {
				m, n = strings.TrimLeft(m, "0"), strings.TrimLeft(n, "0")
				if order := cmp.Or(cmp.Compare(len(m), len(n)), strings.Compare(m, n)); order != 0 {
					return order
				}
			}
		case a[i] != b[j]:
			return cmp.Compare(a[i], b[j])
		default:
			i, j = i+1, j+1
		}
	}
}

// skeleton appends s with each run of digits reduced to one 0, and hands the runs to found.
func skeleton(to []byte, s string, found func(digits string)) []byte {
	for i := 0; i < len(s); i++ {
		if !isDigit(s[i]) {
			to = append(to, s[i])
			continue
		}
		digits := digitsAt(s, i)
		found(digits)
		to, i = append(to, '0'), i+len(digits)-1
	}
	return to
}

func valueOf(digits string) (value uint32) {
	for i := range len(digits) {
		value = value*10 + uint32(digits[i]-'0')
	}
	return value
}

// split cuts text into words and numbers, at punctuation, digits and changes of case:
// "SR01:BPMPosX" gives SR, 01, BPM, Pos and X.
func split(text string) (parts []string) {
	letters, start := []rune(text), 0
	digit := func(i int) bool { return '0' <= letters[i] && letters[i] <= '9' }
	lower := func(i int) bool { return i < len(letters) && unicode.IsLower(letters[i]) }
	for i := 0; i <= len(letters); i++ {
		apart := i == len(letters) || !unicode.IsLetter(letters[i]) && !digit(i)
		if i > start && (apart || digit(i) != digit(i-1) || unicode.IsUpper(letters[i]) && (lower(i-1) || lower(i+1) && lower(i+2))) {
			parts, start = append(parts, string(letters[start:i])), i
		}
		if apart {
			start = i + 1
		}
	}
	return parts
}

// stem is the form in which a word is indexed and looked up.
func stem(word string) string {
	word = strings.ToLower(word)
	if len(word) <= 3 || len(word) > 40 {
		return word
	}
	if !strings.ContainsAny(word, "aeiouy") {
		return strings.TrimSuffix(word, "s") // BPMs, which the stemmer leaves
	}
	return cmp.Or(english.Stem(word, true), word)
}

// pair is the term for two words in a row. Longer words are run together, so that "ionpump" finds "ion pump".
func pair(first, second string) string {
	if min(len(first), len(second)) < 3 {
		return pairMark + first + " " + second
	}
	return pairMark + first + second
}

const pairMark = "+" // sorts before every word

// within reports whether at most so many slips (a letter added, dropped, changed or swapped) turn a into b.
func within(a, b string, slips int) bool {
	if len(a)-len(b) > slips || len(b)-len(a) > slips {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return true
	}
	slips--
	return slips >= 0 && (within(a[1:], b[1:], slips) || within(a[1:], b, slips) || within(a, b[1:], slips) ||
		len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && within(a[2:], b[2:], slips))
}

// folded lowers ASCII letters only, so that every byte keeps its place.
func folded(s string) string {
	lower := []byte(s)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}
