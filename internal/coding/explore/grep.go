package explore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"tandem/internal/coding/changeset"
	"tandem/internal/git"
)

// mostContext bounds the lines that are shown on each side of a match.
const mostContext = 20

var errEnough = errors.New("enough")

// A search is one use of Grep.
type search struct {
	wanted  *regexp.Regexp
	around  int
	found   Listing
	content []byte // of the file in hand
}

// Grep finds the lines that match a regular expression, with some lines around each. It holds one file in memory at a time.
// As in grep, a match is "path:number: text", a line near one is "path-number- text", and "--" stands for a gap.
func Grep(ctx context.Context, d *changeset.Draft, pattern, name, glob string, around int) (Listing, error) {
	wanted, err := regexp.Compile("(?m)" + pattern)
	if err != nil || pattern == "" {
		return Listing{}, Unreadable.New("%.100q is not a regular expression", pattern).WithHint("The syntax is RE2's.")
	}
	_, entries, err := within(ctx, d, name, glob)
	if err != nil {
		return Listing{}, err
	}
	s := &search{wanted: wanted, around: min(max(around, 0), mostContext)}
	stored, huge := entries[:0], 0
	for _, e := range entries {
		switch {
		case err != nil || e.Mode == git.Link || e.Mode == git.Submodule || changeset.Secret(e.Path):
		case e.Size > largestFile:
			huge++
		case e.Blob == "":
			text, _ := d.Read(ctx, e) // it is in memory
			err = s.file(e, strings.NewReader(text))
		default:
			stored = append(stored, e)
		}
	}
	if err == nil {
		err = d.Tree.Each(ctx, stored, s.file)
	}
	if huge > 0 {
		s.found.Note = fmt.Sprintf("%d files of over %d MB were not searched.", huge, largestFile>>20)
	}
	if errors.Is(err, errEnough) {
		s.found.Note, err = strings.TrimSpace(s.found.Note+" There are more matches; narrow the search."), nil
	}
	return s.found, err
}

func (s *search) file(e git.Entry, from io.Reader) error {
	s.content = slices.Grow(s.content[:0], int(e.Size))[:e.Size]
	if _, err := io.ReadFull(from, s.content); err != nil || bytes.IndexByte(s.content[:min(len(s.content), 8000)], 0) >= 0 {
		return err
	}
	if bytes.IndexByte(s.content, '\r') >= 0 { // so that $ matches
		s.content = bytes.ReplaceAll(s.content, []byte("\r\n"), []byte("\n"))
	}
	matches := s.matchingLines()
	if len(matches) == 0 {
		return nil
	}
	number, shown := 0, -1
	for line := range bytes.Lines(s.content) {
		number++
		next, isMatch := slices.BinarySearch(matches, number)
		near := next < len(matches) && matches[next]-number <= s.around || next > 0 && number-matches[next-1] <= s.around
		if !near {
			continue
		}
		if s.around > 0 && shown != number-1 && len(s.found.Lines) > 0 {
			s.found.add("--")
		}
		mark := "-"
		if isMatch {
			mark = ":"
		}
		text := cut(strings.TrimSuffix(string(line[:min(len(line), longestLine+2)]), "\n"), longestLine)
		if isMatch && s.found.Matches == mostMatches || !s.found.add(fmt.Sprintf("%s%s%d%s %s", e.Path, mark, number, mark, text)) {
			return errEnough
		}
		if shown = number; isMatch {
			s.found.Matches++
		}
	}
	return nil
}

// matchingLines numbers the matches of the file in hand, up to one more than can be shown.
func (s *search) matchingLines() (numbers []int) {
	for number, rest := 1, s.content; len(rest) > 0 && len(numbers) <= mostMatches; number++ {
		at := s.wanted.FindIndex(rest)
		if at == nil {
			break
		}
		start := bytes.LastIndexByte(rest[:at[0]], '\n') + 1
		number += bytes.Count(rest[:start], []byte("\n"))
		_, rest, _ = bytes.Cut(rest[start:], []byte("\n"))
		numbers = append(numbers, number)
	}
	return numbers
}
