package block

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes any text safe to print on a terminal. Newlines and tabs stay. Other
// control characters, direction overrides and invisible characters are spelt out
// (\x1b, \u202e), so nothing can move the cursor, reorder a line or hide in a name.
// Each character is judged alone, except that CR LF becomes LF.
func Plain(s string) string { return spellOut(s, false) }

// Line is Plain on one line: line breaks and tabs become spaces.
func Line(s string) string { return spellOut(s, true) }

// Clip keeps at most the first bytes of a text, in whole characters, and marks a cut with "…".
func Clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// Some joins the first few items, and counts the rest.
func Some(items []string, separator string) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most-1], separator), separator, len(items)-most+1)
	}
	return strings.Join(items, separator)
}

func spellOut(s string, oneLine bool) string {
	at := 0
	for at < len(s) && ' ' <= s[at] && s[at] <= '~' {
		at++
	}
	if at == len(s) {
		return s
	}
	var out strings.Builder
	out.WriteString(s[:at])
	for i, r := range s[at:] {
		switch {
		case r == '\r' && strings.HasPrefix(s[at+i:], "\r\n"):
		case oneLine && (r == '\n' || r == '\t'):
			out.WriteByte(' ')
		case r == '\n' || r == '\t' || !hidden(r):
			out.WriteRune(r)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return out.String()
}

// hidden spares the two joiners, without which Persian, Indic scripts and emoji are misspelt.
func hidden(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Cell makes text safe as a cell of a CSV file that a spreadsheet will open: what
// could start a formula gets a leading apostrophe. Numbers are unchanged. Quoting
// is left to encoding/csv.
func Cell(s string) string {
	// A spreadsheet that splits at semicolons or tabs does not see the quotes of a cell in mid-row.
	var out strings.Builder
	for s = Plain(s); ; {
		end := strings.IndexAny(s, ";\t\n")
		if end < 0 && decimal(s) {
			return out.String() + s
		} else if end < 0 {
			return out.String() + inert(s)
		}
		out.WriteString(inert(s[:end]) + s[end:end+1])
		s = s[end+1:]
	}
}

func inert(s string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '"' }))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + s
	}
	return s
}

func decimal(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return err == nil && strings.Trim(s, "0123456789+-.eE") == ""
}
