// Package userfile reads the files that people write, as their editors and
// spreadsheets save them, and refuses those past a stated size.
package userfile

import (
	"bytes"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tandem/internal/fault"
)

// Faults of this package. Unreadable wraps its cause, so fs.ErrNotExist still matches.
var (
	Unreadable = fault.Define("file.unreadable", fault.Invalid, "Check the path and the file's permissions.")
	TooLarge   = fault.Define("file.too_large", fault.Invalid, "Split the file, or check that it is the one you meant.")
)

// Read returns a file's text. It is UTF-8, or UTF-16 with a byte-order mark; any other file is refused.
func Read(path string, limitMB int) (string, error) { return read(path, limitMB, encoding.Nop) }

func read(path string, limitMB int, charset encoding.Encoding) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", Unreadable.New("%w", err)
	}
	defer file.Close()
	var text string
	switch info, unknown := file.Stat(); {
	case unknown != nil || info.Size() == 0 || !info.Mode().IsRegular():
		text, err = readFrom(file, path, limitMB, charset)
	case info.Size() > int64(limitMB)<<20:
		err = tooLarge(path, limitMB)
	default:
		text, err = decode(file, path, info.Size(), charset)
	}
	return text, err
}

// ReadFrom is Read for a stream, which messages call name.
func ReadFrom(from io.Reader, name string, limitMB int) (string, error) {
	return readFrom(from, name, limitMB, encoding.Nop)
}

func readFrom(from io.Reader, name string, limitMB int, charset encoding.Encoding) (string, error) {
	limit := int64(limitMB) << 20
	raw, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(raw)) > limit {
		return "", tooLarge(name, limitMB)
	}
	if err != nil {
		return "", Unreadable.New("cannot read %s: %w", name, err)
	}
	return decode(bytes.NewReader(raw), name, int64(len(raw)), charset)
}

func decode(from io.Reader, name string, size int64, charset encoding.Encoding) (string, error) {
	var text strings.Builder
	text.Grow(int(size))
	if _, err := io.Copy(&text, transform.NewReader(io.LimitReader(from, size), unicode.BOMOverride(charset.NewDecoder()))); err != nil {
		return "", Unreadable.New("cannot read %s: %w", name, err)
	}
	if err := checkText(text.String(), name); err != nil {
		return "", err
	}
	return text.String(), nil
}

// checkText refuses what would be garbled, and says where.
func checkText(text, name string) error {
	if strings.HasPrefix(text, "PK\x03\x04") {
		return Unreadable.New("%s is a workbook, a document or a zip archive, and not text", name).WithHint("Save it as CSV UTF-8, or as plain text.")
	}
	const hint = `Save it as UTF-8: in a spreadsheet, as "CSV UTF-8".`
	if first, _, _ := strings.Cut(text, "\n"); strings.Contains(first, "\x00") { // further down, BURT writes them in its arrays of characters
		return Unreadable.New("%s is not text, or its encoding is not UTF-8: it holds a zero byte", name).WithHint(hint)
	}
	if utf8.ValidString(text) {
		return nil
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			break
		}
	}
	return Unreadable.New("%s line %d is not UTF-8: the file was saved in another encoding", name, number).WithHint(hint)
}

func tooLarge(name string, limitMB int) error {
	return TooLarge.New("%s is larger than the limit of %d MB", name, limitMB)
}
