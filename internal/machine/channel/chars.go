package channel

import (
	"math"
	"slices"
	"strings"
	"unicode"
)

// longestChars bounds what is taken for text in an array of bytes, so that no camera's frame is.
const longestChars = 4096

// CharsText is the text in an array of bytes, if the array holds printable text and after that only NULs.
// ended says that it has such a NUL. Nothing but zeros is data, except for the lone NUL of an empty text.
func CharsText(items []float64, charset Charset) (text string, ended, ok bool) {
	length := slices.Index(items[:min(len(items), longestChars+1)], 0)
	if ended = length >= 0; !ended {
		length = len(items)
	}
	if length > longestChars || length == 0 && len(items) != 1 {
		return "", false, false
	}
	raw := make([]byte, length)
	for i, x := range items[:length] {
		if x != math.Trunc(x) || x < math.MinInt8 || x > math.MaxUint8 || x > 0 && x < '\t' {
			return "", false, false
		}
		raw[i] = byte(int(x))
	}
	text = charset.Decode(string(raw))
	unprintable := func(r rune) bool {
		return r == unicode.ReplacementChar || unicode.IsControl(r) && (length < 4 || !strings.ContainsRune("\t\r\n", r))
	}
	isData := strings.ContainsFunc(text, unprintable) || slices.ContainsFunc(items[length:], func(x float64) bool { return x != 0 })
	return text, ended, !isData
}

// OtherForm gives the bytes of a text, or the text in some bytes, for a channel that takes both. It is zero if there is none.
func (info Info) OtherForm(v Value) Value {
	switch {
	case info.Chars && v.Kind == KindNumbers:
		if text, _, ok := CharsText(v.Numbers, info.Charset); ok {
			return Text(text)
		}
	case info.Chars && v.Kind == KindText:
		raw, _ := info.Charset.Encode(v.Text) // Fit refuses a text that has no bytes
		items := make([]float64, len(raw)+1)
		for i := range len(raw) {
			items[i] = float64(raw[i])
		}
		return Numbers(items)
	}
	return Value{}
}

// Same reports whether two values are the same to the channel.
func (info Info) Same(a, b Value) bool {
	if info.Chars && a.Kind == KindText && b.Kind == KindNumbers {
		a, b = b, a
	}
	return a.Equal(b) || info.Chars && a.Kind == KindNumbers && b.Kind == KindText && info.OtherForm(a).Equal(b)
}
