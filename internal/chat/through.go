package chat

import (
	"io"
	"strings"
	"unicode/utf8"

	"tandem/internal/block"
)

// Through wraps a stream for the bytes of a program or a file, which may arrive while the console reads keys.
// A pipe gets them as they are. A terminal gets no control sequence, which could hide the approval that comes next.
func (c *Console) Through(to io.Writer) io.Writer {
	if terminal(to) == nil {
		return to
	}
	return &plainStream{to: to, raw: c.Interactive()}
}

// A plainStream spells control characters out, but for the carriage return with which progress bars redraw their own line.
type plainStream struct {
	to   io.Writer
	raw  bool   // the terminal may not return the carriage by itself
	held string // the start of a character whose end is still to come
}

func (s *plainStream) Write(chunk []byte) (int, error) {
	text := s.held + string(chunk)
	s.held = ""
	for at := max(0, len(text)-utf8.UTFMax+1); at < len(text); at++ {
		if !utf8.FullRuneInString(text[at:]) {
			text, s.held = text[:at], text[at:]
		}
	}
	parts := strings.Split(text, "\r")
	for i := range parts {
		parts[i] = block.Plain(parts[i])
	}
	if text = strings.Join(parts, "\r"); s.raw {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_, err := io.WriteString(s.to, text)
	return len(chunk), err
}
