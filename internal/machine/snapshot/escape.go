package snapshot

import (
	"strconv"
	"strings"
)

// quoteEscaper prepares text to stand between double quotes.
var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// cutQuoted splits text, which starts with a double quote, at the next one that has no backslash. It leaves escapes as they are.
func cutQuoted(text string) (quoted, rest string, closed bool) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[1:i], text[i+1:], true
		}
	}
	return "", "", false
}

// signExtended starts the eleven octal digits with which the SDDS library writes a byte above 127.
const signExtended = "37777777"

// unescape reads C's escapes, as EPICS and SDDS write them. A backslash that starts none stays, as in BURT's \0.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var plain strings.Builder
	for text != "" {
		c, rest := text[0], text[1:]
		switch {
		case c != '\\' || rest == "":
		case strings.HasPrefix(rest, signExtended) && len(rest) >= len(signExtended)+3:
			if value, err := strconv.ParseUint(rest[:len(signExtended)+3], 8, 32); err == nil {
				c, rest = byte(value), rest[len(signExtended)+3:]
			}
		case strings.ContainsAny(rest[:1], `"'!?`):
			c, rest = rest[0], rest[1:]
		case !strings.ContainsAny(rest[:1], "uU"):
			if value, _, tail, err := strconv.UnquoteChar(text, 0); err == nil {
				c, rest = byte(value), tail
			}
		}
		plain.WriteByte(c)
		text = rest
	}
	return plain.String()
}
