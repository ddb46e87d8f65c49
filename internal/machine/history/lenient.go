package history

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"

	"golang.org/x/text/transform"
)

// The archiver writes NaN and Infinity bare, which is not JSON. They are respelt
// as these numbers, which no float can be, and told apart again by withFloats.
const (
	bareNaN      = "1e9999"
	bareInfinity = "1e999"
)

func lenientDecoder(body io.Reader, most int64) *json.Decoder {
	d := json.NewDecoder(transform.NewReader(http.MaxBytesReader(nil, io.NopCloser(body), most), &respeller{}))
	d.UseNumber()
	return d
}

func withFloats(plain any) any {
	switch v := plain.(type) {
	case json.Number:
		if v == bareNaN {
			return math.NaN()
		}
		x, _ := v.Float64() // out of range, it is the infinity that was meant
		return x
	case []any:
		for i := range v {
			v[i] = withFloats(v[i])
		}
	}
	return plain
}

// A respeller is the transform.Transformer that replaces bare NaN and Infinity outside strings.
type respeller struct{ quoted, escaped bool }

func (r *respeller) Reset() { *r = respeller{} }

func (r *respeller) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		c, rest := src[read], src[read:]
		bare := !r.quoted && (c == 'N' || c == 'I')
		switch {
		case len(dst)-written < len(bareNaN):
			return written, read, transform.ErrShortDst
		case bare && bytes.HasPrefix(rest, []byte("NaN")):
			written, read = written+copy(dst[written:], bareNaN), read+len("NaN")
		case bare && bytes.HasPrefix(rest, []byte("Infinity")):
			written, read = written+copy(dst[written:], bareInfinity), read+len("Infinity")
		case bare && len(rest) < len("Infinity") && !atEOF:
			return written, read, transform.ErrShortSrc
		default:
			r.quoted, r.escaped = r.quoted != (c == '"' && !r.escaped), c == '\\' && !r.escaped
			dst[written] = c
			written, read = written+1, read+1
		}
	}
	return written, read, nil
}
