package userfile

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// A Charset is the IANA name of a character set. The zero Charset is UTF-8.
type Charset string

// encoding is nil for a name that is not known.
func (c Charset) encoding() encoding.Encoding {
	if c == "" {
		return unicode.UTF8
	}
	known, _ := ianaindex.IANA.Encoding(string(c))
	return known
}

// Validate refuses a character set that is not known, or that does not leave ASCII as it is.
func (c Charset) Validate() error {
	if known := c.encoding(); known != nil {
		if plain, _ := known.NewEncoder().String("A"); plain == "A" {
			return nil
		}
	}
	return fmt.Errorf(`%q is not a character set that Tandem can use, such as "utf-8", "iso-8859-1" or "windows-1252"`, string(c))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 127 })
}

// Decode turns bytes into text. Those that the character set lacks become U+FFFD.
func (c Charset) Decode(raw string) string {
	if isASCII(raw) {
		return raw
	}
	text, _ := c.encoding().NewDecoder().String(raw) // a decoder replaces what it cannot read
	return text
}

// Encode turns text into bytes, and reports whether the character set has all of it.
func (c Charset) Encode(text string) (raw string, whole bool) {
	if isASCII(text) {
		return text, true
	}
	raw, err := c.encoding().NewEncoder().String(text)
	return raw, err == nil && !strings.Contains(text, "\uFFFD")
}

// Read is the package's Read for a file in this character set. A byte-order mark overrides it.
// Bytes that the character set lacks become U+FFFD, which the caller must look for in the text that it uses.
func (c Charset) Read(path string, limitMB int) (string, error) {
	return read(path, limitMB, c.encoding())
}
