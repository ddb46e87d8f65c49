// Package userfile reads the files that people write, as their editors and
// spreadsheets save them, and refuses those past a stated size.
package userfile

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tandem/internal/fault"
)

// Faults of this package. Unreadable wraps its cause, so fs.ErrNotExist still matches.
var (
	Unreadable = fault.Define("file.unreadable", fault.Invalid, "Check the path and the file's permissions.")
	TooLarge   = fault.Define("file.too_large", fault.Invalid, "Split the file, or check that it is the one you meant.")
)

// Read returns a file's text. It is UTF-8, or UTF-16 with a byte-order mark.
func Read(path string, limitMB int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", Unreadable.New("%w", err)
	}
	defer file.Close()
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	if size > int64(limitMB)<<20 {
		return "", tooLarge(path, limitMB)
	}
	text, err := read(file, path, limitMB, size)
	if strings.HasPrefix(text, "PK\x03\x04") {
		return "", Unreadable.New("%s is a workbook, a document or a zip archive, and not text", path).WithHint("Save it as CSV UTF-8, or as plain text.")
	}
	return text, err
}

// ReadFrom is Read for a stream, which messages call name.
func ReadFrom(from io.Reader, name string, limitMB int) (string, error) {
	return read(from, name, limitMB, 0)
}

func read(from io.Reader, name string, limitMB int, expected int64) (string, error) {
	var text strings.Builder
	text.Grow(int(expected))
	limited := &io.LimitedReader{R: from, N: int64(limitMB)<<20 + 1}
	_, err := io.Copy(&text, transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if limited.N == 0 {
		return "", tooLarge(name, limitMB)
	}
	if err != nil {
		return "", Unreadable.New("cannot read %s: %w", name, err)
	}
	return text.String(), nil
}

func tooLarge(name string, limitMB int) error {
	return TooLarge.New("%s is larger than the limit of %d MB", name, limitMB)
}
