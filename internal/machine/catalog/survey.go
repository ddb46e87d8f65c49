package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tandem/internal/userfile"
)

// sampledCells is how many filled cells of a column are enough to tell what it holds.
const sampledCells = 2000

// A column is one column of a list, or one key of its objects, with a tally of what it holds.
type column struct {
	heading string
	at      int // its place in a table's row
	kind    headingKind
	saysPV  bool

	filled, words, qualified int // cells that hold anything, a word, and a qualified name
	example                  string
}

func newColumn(heading string, at int) *column {
	kind, saysPV := classify(heading)
	return &column{heading: heading, at: at, kind: kind, saysPV: saysPV}
}

// isWord is true of text that could be a channel's name: it is no number, no phrase and no answer.
func isWord(cell string) bool {
	if strings.Contains(cell, " ") && !strings.Contains(cell, "/") || !strings.ContainsFunc(cell, unicode.IsLetter) {
		return false
	}
	if cell[0] == '#' || strings.Contains(cell, ",") && !strings.Contains(cell, "{") { // a spreadsheet's error, or several names
		return false
	}
	if isBotchedName(cell) {
		return false
	}
	if len(cell) <= 5 && slices.Contains([]string{"yes", "no", "true", "false"}, strings.ToLower(cell)) {
		return false
	}
	if strings.ContainsAny(cell, ":/") || unicode.IsLetter(rune(cell[0])) {
		return true
	}
	_, notDecimal := strconv.ParseFloat(cell, 64)
	_, notHexadecimal := strconv.ParseInt(cell, 0, 64)
	return notDecimal != nil && notHexadecimal != nil
}

// isBotchedName is true of a name that still has a macro, and of an EPICS name with more after it, such as a second name or a remark.
func isBotchedName(cell string) bool {
	first, _, spaced := strings.Cut(cell, " ")
	hasMore := spaced && strings.Contains(strings.TrimRight(first, ":"), ":") && !strings.ContainsAny(first, "/{") && isQualified(first)
	return hasMore || strings.Contains(cell, "$(") || strings.Contains(cell, "${")
}

// isQualified is true of a word in the usual form of a channel's name: SR:Q1:I or sr/ps/q1/current.
// A web address, a network address and a time are not.
func isQualified(cell string) bool {
	first, rest, hasColon := strings.Cut(cell, ":")
	if hasColon && (strings.HasPrefix(first, "http") || !strings.ContainsFunc(first, unicode.IsLetter) && !strings.ContainsFunc(rest, unicode.IsUpper)) {
		return false
	}
	return (hasColon || strings.Count(cell, "/") >= 2 && cell[0] != '/') && isWord(cell)
}

func (c *column) tally(cell string) {
	if c.filled >= sampledCells || userfile.IsPlaceholder(cell) {
		return
	}
	c.filled, c.example = c.filled+1, cmp.Or(c.example, cell)
	if isWord(cell) {
		c.words++
	}
	if isQualified(cell) {
		c.qualified++
	}
}

func (c *column) holdsWords() bool     { return c.filled > 0 && 2*c.words >= c.filled }
func (c *column) holdsQualified() bool { return 2*c.qualified > c.filled }

func (c *column) String() string { return fmt.Sprintf("%.60q (%.60s)", c.heading, c.example) }
