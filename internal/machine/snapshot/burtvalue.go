package snapshot

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tandem/internal/machine/channel"
)

const burtNull = `\0` // empty text, or an array's unused item

var errUnclosed = errors.New("a value's quotes are not closed")

// A dialect is how one file spells what follows an entry's count.
type dialect struct {
	own      bool // Tandem wrote it
	comments bool // a % may start a comment
	flags    bool // a monitoring flag may follow the values, as in LIGO's files
}

// isFlag reports whether a word could be a monitoring flag: 0, 1 or a hexadecimal mask.
func isFlag(word string) bool {
	mask, isHex := strings.CutPrefix(strings.ToLower(word), "0x")
	_, err := strconv.ParseUint(mask, 16, 64)
	return word == "0" || word == "1" || isHex && err == nil
}

// withoutComment cuts unquoted text before the first word that starts with %.
func (d dialect) withoutComment(text string) string {
	for i := 0; d.comments && i < len(text); i++ {
		if text[i] == '%' && (i == 0 || text[i-1] == ' ' || text[i-1] == '\t') {
			return strings.TrimSpace(text[:i])
		}
	}
	return strings.TrimSpace(text)
}

// onlyRemarks reports whether text, which follows the values, holds nothing but a flag and a comment.
func (d dialect) onlyRemarks(text string) bool {
	const longestFlag = len("0xffffffffffffffff ")
	text = strings.TrimSpace(text)
	if word, _ := cutWord(text[:min(len(text), longestFlag)]); d.flags && isFlag(word) {
		text = strings.TrimSpace(text[len(word):])
	}
	return text == "" || d.comments && text[0] == '%'
}

func (d dialect) isQuote(c byte) bool { return c == '"' || c == '\'' && !d.own }

// readValues gives an entry the count values in text, which starts right after the space that follows the count.
func (d dialect) readValues(e *Entry, count int, text string) (err error) {
	if !d.own {
		e.characters = d.characters(count, text)
	}
	if text = strings.TrimSpace(text); count == 1 {
		err = d.readScalar(e, text)
	} else {
		err = d.readArray(e, count, text)
	}
	// Quotes and spaces among characters are not escaped, so such a line may have no other reading.
	if err != nil && e.characters != nil && !areDigits(e.characters) {
		e.Saved, e.onlyCharacters = channel.Text(text), true
		return nil
	}
	return err
}

func (d dialect) readScalar(e *Entry, text string) error {
	if text != "" && d.isQuote(text[0]) {
		if end := d.closingQuote(text); end > 0 {
			e.Saved, e.isText = channel.Text(text[1:end]), true
			return nil
		}
		if text[0] == '"' {
			return errUnclosed
		}
	}
	text = d.withoutComment(text)
	if at := strings.LastIndexAny(text, " \t"); at > 0 && d.flags && isFlag(text[at+1:]) {
		text = strings.TrimSpace(text[:at])
	}
	switch text {
	case "":
		return fmt.Errorf("%s has no value, so the line is not NAME COUNT VALUE", e.Channel)
	case burtNull:
		text = ""
	}
	e.Saved = channel.Text(text)
	return nil
}

// closingQuote finds the end of a lone quoted value, or 0. BURT does not escape the quotes within one.
func (d dialect) closingQuote(text string) int {
	if last := len(text) - 1; d.own && text[last] == text[0] {
		return last
	}
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] && d.onlyRemarks(text[i+1:]) {
			return i
		}
	}
	return 0
}

func (d dialect) readArray(e *Entry, count int, text string) error {
	texts, used := []string{}, 0
	for text != "" && (text[0] != '%' || !d.comments) {
		if len(texts) == count && d.onlyRemarks(text) {
			break
		}
		item, rest := cutWord(text)
		switch {
		case d.isQuote(text[0]):
			var closed bool
			if item, rest, closed = strings.Cut(text[1:], text[:1]); !closed {
				return errUnclosed
			}
			used = len(texts) + 1
		case item == burtNull:
			item = ""
		default:
			used = len(texts) + 1
		}
		texts, text = append(texts, item), strings.TrimSpace(rest)
	}
	if e.Saved = channel.Texts(texts[:used]); len(texts) != count {
		return fmt.Errorf("%s has %d values, but its count is %d", e.Channel, len(texts), count)
	}
	return nil
}

// characters reads text as the bytes of a CHAR channel, which BURT writes as characters with one space between them.
// A space may be quoted or bare, and there may be fewer than count. It is nil if text is not of that form.
func (d dialect) characters(count int, text string) []byte {
	if found, read, rest := leadingCharacters(count, text); read == count && d.onlyRemarks(rest) {
		return found
	}
	text = d.withoutComment(text)
	for _, spaced := range []string{text, oneLine(text)} {
		if found, read, rest := leadingCharacters(count, spaced); read > 0 && rest == "" {
			return found
		}
	}
	return nil
}

// leadingCharacters reads up to count items. Those that are unused are read, but not found.
func leadingCharacters(count int, text string) (found []byte, read int, rest string) {
	found = []byte{}
	for ; read < count && text != ""; read++ {
		c, size := utf8.DecodeRuneInString(text)
		unused := strings.HasPrefix(text, burtNull)
		if unused {
			size = len(burtNull)
		} else if strings.HasPrefix(text, `" "`) {
			c, size = ' ', len(`" "`)
		}
		after, spaced := strings.CutPrefix(text[size:], " ")
		if c > math.MaxUint8 || !spaced && after != "" || !unused && len(found) < read {
			break
		}
		if text = after; !unused {
			found = append(found, byte(c))
		}
	}
	return found, read, text
}

func areDigits(characters []byte) bool {
	return len(characters) > 0 && !slices.ContainsFunc(characters, func(c byte) bool { return c < '0' || c > '9' })
}

// burtValues spells an entry's values, and fails for those that would not be read back as they are.
func burtValues(e Entry) (texts []string, whole bool) {
	texts, _, whole = items(e.Saved)
	for i, item := range texts {
		whole = whole && (len(texts) == 1 || !strings.Contains(item, `"`))
		if item == "" && len(texts) == 1 {
			texts[i] = burtNull
		} else if chars := e.info.Chars && e.Saved.Kind == channel.KindText; chars || item == "" || item == burtNull ||
			strings.ContainsAny(item, `"'%`) || strings.ContainsFunc(item, unicode.IsSpace) {
			texts[i] = `"` + item + `"`
		}
	}
	return texts, whole
}
