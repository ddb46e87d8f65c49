package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"tandem/internal/machine/channel"
)

const (
	autosaveEnd   = "<END>"
	autosaveArray = "@array@"
	autosaveDate  = "060102-150405"

	// Autosave takes the first R of the first line for the start of a version, and checks the end mark from 1.8 on.
	autosaveOwn = "# autosave R5.3 format, saved by " + ownMark

	// Autosave restores every entry that is not a comment.
	readOnlyComment = "# RO "
	invalidComment  = "# INVALID "
	authorComment   = "# Saved by: "
	remarkComment   = "# Comment: "
	continuation    = "# + " // of a folded comment
)

var autosaveHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^\s*#\s*(autosave|save/restore) [RV]\d`) })

func startsAutosave(line string) bool {
	return strings.HasPrefix(strings.TrimSpace(line), "#") && autosaveHeader().MatchString(line)
}

func endsAutosave(line string) bool { return strings.EqualFold(strings.TrimSpace(line), autosaveEnd) }

func parseAutosave(lines []string) (s Snapshot, err error) {
	top, end := slices.IndexFunc(lines, startsAutosave), slices.IndexFunc(lines, endsAutosave)
	if end < 0 {
		return s, fmt.Errorf("has no line %s, so it was cut short; autosave keeps a copy whose name ends in B", autosaveEnd)
	}
	for i, line := range lines {
		// A title may stand above the header, but a channel must not be lost there.
		name, _ := cutWord(strings.TrimSpace(line))
		if name != "" && name[0] != '#' && (i > end || i < top && strings.ContainsAny(strings.TrimRight(name, ":."), ":.")) {
			return s, faultAt(i, "an entry stands above the header, or below %s", autosaveEnd)
		}
	}
	var own, incomplete bool
	if top >= 0 {
		own = strings.HasPrefix(lines[top], autosaveOwn)
		words := strings.Fields(lines[top])
		s.Time, _ = time.ParseInLocation(autosaveDate, words[len(words)-1], time.Local) // it only informs
	}
	for i := top + 1; i < end; i++ {
		line := strings.TrimLeftFunc(lines[i], unicode.IsSpace)
		e := Entry{Line: i + 1, isIndex: true, rounded: !own}
		if own {
			line, i = unfold(lines[:end], i)
			line = s.readOwnComment(line, &e)
		}
		switch {
		case line == "":
		case line[0] == '!':
			incomplete = true
		case line[0] == '#':
			// Below a line with "!", autosave comments out the channels that it could not read.
			if e.Channel, _ = cutWord(line[1:]); incomplete && e.Channel != "" && e.Channel[0] != '#' {
				e.Disconnected = true
				s.Entries = append(s.Entries, e)
			}
		default:
			more, err := e.readAutosave(line, lines[i+1:end])
			if err != nil {
				return s, faultAt(i, "%v", err)
			}
			s.Entries, i = append(s.Entries, e), i+more
		}
	}
	return s, nil
}

// readOwnComment takes in what Tandem keeps in a comment, and returns the line without an entry's mark.
func (s *Snapshot) readOwnComment(line string, e *Entry) string {
	if author, found := strings.CutPrefix(line, authorComment); found {
		s.Author = author
	}
	if comment, found := strings.CutPrefix(line, remarkComment); found {
		s.Comment = comment
	}
	line, e.Invalid = strings.CutPrefix(line, invalidComment)
	line, e.ReadOnly = strings.CutPrefix(line, readOnlyComment)
	return line
}

// readAutosave reads "NAME VALUE", where every space after the first belongs to the value. An array may run on over more lines.
func (e *Entry) readAutosave(line string, below []string) (more int, err error) {
	value := ""
	if e.Channel = line; strings.ContainsAny(line, " \t") {
		at := strings.IndexAny(line, " \t")
		e.Channel, value = line[:at], line[at+1:]
	}
	if strings.Contains(e.Channel, "$(") || strings.Contains(e.Channel, "${") {
		return 0, fmt.Errorf("%.80s has a macro; put its value in its place", e.Channel)
	}
	list, isArray := strings.CutPrefix(strings.TrimSpace(value), autosaveArray)
	if !isArray {
		e.isEncoded = !strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII })
		e.Saved, e.isText = channel.Text(unescape(value)), strings.HasSuffix(e.Channel, "$")
		return 0, nil
	}
	list, opened := strings.CutPrefix(strings.TrimSpace(list), "{")
	texts := []string{}
	for opened {
		switch list = strings.TrimSpace(list); {
		case list == "}":
			e.Saved = channel.Texts(texts)
			return more, nil
		case list == "" && more < len(below):
			list, more = below[more], more+1
		case strings.HasPrefix(list, `"`):
			item, rest, closed := cutQuoted(list)
			texts, list, opened = append(texts, unescape(item)), rest, closed
		default:
			opened = false
		}
	}
	return 0, errors.New("the array of " + e.Channel + ` is not of the form { "1" "2" }`)
}

// fold breaks a long comment. Autosave reads 199 bytes at a time, and would take the rest of it for an entry.
func fold(line string) string {
	const longest = 160
	if !strings.HasPrefix(line, "#") {
		return line
	}
	var folded strings.Builder
	start := 0
	for at := range line {
		if at-start >= longest {
			folded.WriteString(line[start:at] + "\n" + continuation)
			start = at
		}
	}
	return folded.String() + line[start:]
}

// unfold joins the line at an index with its continuations, and gives the index of the last.
func unfold(lines []string, at int) (line string, last int) {
	parts := []string{strings.TrimLeftFunc(lines[at], unicode.IsSpace)}
	for last = at; last+1 < len(lines) && strings.HasPrefix(lines[last+1], continuation); last++ {
		parts = append(parts, lines[last+1][len(continuation):])
	}
	return strings.Join(parts, ""), last
}

func (s Snapshot) autosaveFile(rows string, _, disconnected int) string {
	header := fmt.Sprintf("%s - %s\n", autosaveOwn, s.Time.Local().Format(autosaveDate))
	if disconnected > 0 {
		header += fmt.Sprintf("! %d channel(s) not connected\n", disconnected)
	}
	header += fold(authorComment+oneLine(s.Author)) + "\n" + fold(remarkComment+oneLine(s.Comment)) + "\n"
	return header + rows + autosaveEnd + "\n"
}

func autosaveRow(e Entry) (line string, whole bool) {
	name := e.Channel
	if name == "" || strings.ContainsFunc(name, unicode.IsSpace) || strings.ContainsAny(name[:1], "#!<") ||
		strings.Contains(name, "$(") || strings.Contains(name, "${") {
		return "", false
	}
	if e.Disconnected {
		return "#" + name + " not connected", true
	}
	value, whole := autosaveValue(e)
	if e.Invalid {
		line = invalidComment
	}
	if e.ReadOnly || e.Unselected {
		line += readOnlyComment
	}
	return fold(line + name + " " + value), whole
}

func autosaveValue(e Entry) (text string, whole bool) {
	v := e.Saved
	// Autosave wants text for a name that ends in $, and numbers for any other array of bytes.
	if other := e.info.OtherForm(v); !other.IsZero() && strings.HasSuffix(e.Channel, "$") == (other.Kind == channel.KindText) {
		v = other
	}
	texts, array, whole := items(v)
	switch {
	case !whole:
		return "", false
	case v.Kind == channel.KindEnum:
		return channel.FormatNumber(v.Number), true
	case array:
		for i, item := range texts {
			texts[i] = `"` + quoteEscaper.Replace(item) + `"`
		}
		return strings.Join(slices.Concat([]string{autosaveArray, "{"}, texts, []string{"}"}), " "), true
	}
	raw, whole := e.info.Charset.Encode(texts[0])
	var escaped strings.Builder
	for _, c := range []byte(raw) {
		if c < ' ' || c > '~' || c == '\\' || c == '@' && strings.Contains(raw, autosaveArray) {
			escaped.WriteString(`\x` + strconv.FormatUint(uint64(c)|0x100, 16)[1:])
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String(), whole
}
