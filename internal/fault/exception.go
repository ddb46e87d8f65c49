package fault

import (
	"fmt"
	"strings"
)

// The bounds of an exception's texts, in characters.
const (
	longestLine    = 300
	longestMessage = 1000
	tracebackHead  = 1000
	tracebackTail  = 3000
)

// An Exception is what code raised, or its panic.
type Exception struct {
	Type    string `json:"type" doc:"Such as KeyError, or panic."`
	Message string `json:"message,omitempty"`

	File      string `json:"file,omitempty" doc:"The innermost place in the program's own code, and not in a library."`
	Line      int    `json:"line,omitempty"`
	Function  string `json:"function,omitempty"`
	Statement string `json:"statement,omitempty" doc:"The text of that line."`
	Repeat    int    `json:"repeat,omitempty" doc:"How many earlier lines of the file have the same text."`

	Traceback string `json:"traceback,omitempty"`
}

// String sums it up, as in "fit.py line 3 raised KeyError: 'x'".
func (e Exception) String() string {
	what := e.Type
	if e.Message != "" {
		what += ": " + e.Message
	}
	switch {
	case e.File == "":
		return what
	case e.Line == 0:
		return e.File + " raised " + what
	}
	return fmt.Sprintf("%s line %d raised %s", e.File, e.Line, what)
}

// Safe returns it without secrets, and short enough to store and to give to a model.
// It hides before it cuts, since half a secret may no longer look like one.
func (e Exception) Safe() Exception {
	for _, text := range []*string{&e.Type, &e.File, &e.Function, &e.Statement} {
		*text = shorten(Hide(*text), longestLine, 0)
	}
	e.Message = shorten(Hide(e.Message), longestMessage, 0)
	lines := strings.Split(Hide(strings.TrimSpace(e.Traceback)), "\n")
	for i := range lines {
		lines[i] = shorten(lines[i], longestLine, 0)
	}
	e.Traceback = shorten(strings.Join(lines, "\n"), tracebackHead, tracebackTail)
	return e
}

// shorten keeps the first and the last characters of a long text.
func shorten(text string, head, tail int) string {
	characters := []rune(text)
	if len(characters) <= head+tail+1 {
		return string(characters)
	}
	return string(characters[:head]) + "…" + string(characters[len(characters)-tail:])
}

// WithException returns a copy that says what was raised.
func (e *Error) WithException(raised Exception) *Error {
	whole, safe := *e, raised.Safe()
	whole.Exception = &safe
	return &whole
}
