package sandbox

import (
	"slices"
	"strings"
)

// Ends keeps the start and the end of what a program prints.
type Ends struct {
	Head, Tail int // bytes to keep
	Total      int // bytes written

	head, tail []byte
}

func (e *Ends) Write(p []byte) (int, error) {
	first := min(len(p), e.Head-len(e.head))
	e.head, e.tail, e.Total = append(e.head, p[:first]...), append(e.tail, p[first:]...), e.Total+len(p)
	e.tail = e.tail[max(0, len(e.tail)-e.Tail):]
	return len(p), nil
}

// Lost counts the bytes between the two ends.
func (e *Ends) Lost() int { return e.Total - len(e.head) - len(e.tail) }

// Bytes is the two ends, and so all that was written while nothing is Lost.
func (e *Ends) Bytes() []byte { return slices.Concat(e.head, e.tail) }

// Joined is the two ends as text, with gap between them if something is Lost.
func (e *Ends) Joined(gap string) string {
	if e.Lost() == 0 {
		gap = ""
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(e.tail), "\uFFFD")
}
