package block

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// SafeJSON escapes the control characters that encoding/json leaves as they are, such as
// the one-byte start of an escape sequence, so that the text is safe for a terminal too.
func SafeJSON(text []byte) []byte {
	unsafe := func(r rune) bool { return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }
	var safe []byte
	for at := bytes.IndexFunc(text, unsafe); at >= 0; at = bytes.IndexFunc(text, unsafe) {
		r, size := utf8.DecodeRune(text[at:])
		safe, text = fmt.Appendf(append(safe, text[:at]...), `\u%04x`, r), text[at+size:]
	}
	if safe == nil {
		return text
	}
	return append(safe, text...)
}
