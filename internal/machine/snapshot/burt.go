package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tandem/internal/machine/channel"
)

const (
	burtStart = "--- Start BURT header"
	burtEnd   = "--- End BURT header"
	burtNull  = `\0`     // empty text, or an array's unused item
	ownMark   = "tandem" // the keywords of a file written here, whose bytes are numbers

	// BURT has no way to mark these entries, so they are comments, which other programs pass over.
	disconnectedMark = "% DISCONNECTED "
	invalidMark      = "% INVALID "
)

func startsHeader(line string) bool { return strings.EqualFold(oneLine(line), burtStart) }

// burtHeader is what a header says about the entries below it.
type burtHeader struct{ noWrite, own bool }

func parseBURT(lines []string) (s Snapshot, err error) {
	var header burtHeader
	first := slices.IndexFunc(lines, startsHeader)
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if startsHeader(line) {
			if header, i, err = s.readHeader(lines, i); err != nil {
				return s, err
			}
			continue
		}
		if name, ok := strings.CutPrefix(line, disconnectedMark); ok && header.own {
			s.Entries = append(s.Entries, Entry{Channel: name, Line: i + 1, Disconnected: true})
			continue
		}
		entry, invalid := strings.CutPrefix(line, invalidMark)
		if invalid = invalid && header.own; invalid {
			line = entry
		}
		if line == "" || line[0] == '%' || line[0] == '#' {
			continue
		}
		e, err := burtEntry(line)
		switch {
		case err != nil && i < first: // a title
			continue
		case err != nil && first < 0:
			return s, faultAt(i, "%v, and the file has neither a BURT header nor Phoebus's columns PV and VALUE", err)
		case err != nil:
			return s, faultAt(i, "%v", err)
		case i < first:
			return s, faultAt(i, "an entry stands above the header")
		}
		e.Line, e.Invalid, e.ReadOnly, e.mayBeChar = i+1, invalid, e.ReadOnly || header.noWrite, !header.own
		s.Entries = append(s.Entries, e)
	}
	return s, nil
}

func (s *Snapshot) readHeader(lines []string, start int) (header burtHeader, end int, err error) {
	for i := start + 1; i < len(lines); i++ {
		line := oneLine(lines[i])
		if strings.EqualFold(line, burtEnd) {
			return header, i, nil
		}
		key, value, found := strings.Cut(line, ":")
		if !found {
			key, value, _ = strings.Cut(line, " ")
		}
		switch value = strings.TrimSpace(value); strings.ToLower(strings.TrimSpace(key)) {
		case "time":
			s.Time, _ = time.ParseInLocation(time.ANSIC, value, time.Local) // it only informs
		case "login id":
			s.Author = value
		case "comments":
			s.Comment = value
		case "keywords":
			header.own = value == ownMark
		case "type":
			header.noWrite = strings.EqualFold(value, "nowrite")
			if value != "" && !header.noWrite && !strings.EqualFold(value, "absolute") {
				return header, i, faultAt(i, "the snapshot's type is %q, but only an Absolute one holds values to go back to", value)
			}
		}
	}
	return header, 0, faultAt(start, "the header has no %q", burtEnd)
}

func cutWord(text string) (word, rest string) {
	if at := strings.IndexFunc(text, unicode.IsSpace); at >= 0 {
		return text[:at], strings.TrimSpace(text[at:])
	}
	return text, ""
}

func isTag(word string) bool {
	return slices.Contains([]string{"RO", "RON", "WO", "-"}, strings.ToUpper(word))
}

// burtEntry reads "[RO|RON|WO] NAME COUNT VALUE...".
func burtEntry(line string) (e Entry, err error) {
	name, rest := cutWord(line)
	if isTag(name) {
		e.ReadOnly = !strings.EqualFold(name, "WO")
		name, rest = cutWord(rest)
	}
	written, rest := cutWord(rest)
	count, err := strconv.Atoi(written)
	if e.Channel = name; err != nil || count < 0 || count > 0 && rest == "" {
		return e, fmt.Errorf("%.60q is not NAME COUNT VALUE", line)
	}
	if count == 1 { // BURT does not escape quotes, so a lone value runs to the end of the line
		switch {
		case rest == burtNull:
			rest = ""
		case len(rest) >= 2 && rest[0] == '"' && rest[len(rest)-1] == '"':
			rest, e.isText = rest[1:len(rest)-1], true
		case rest[0] == '"':
			return e, errUnclosed
		}
		e.Saved = channel.Text(rest)
		return e, nil
	}
	texts, used := []string{}, 0
	for rest != "" {
		item, after := cutWord(rest)
		switch {
		case rest[0] == '"':
			var closed bool
			if item, after, closed = strings.Cut(rest[1:], `"`); !closed {
				return e, errUnclosed
			}
			used = len(texts) + 1
		case item == burtNull:
			item = ""
		default:
			used = len(texts) + 1
		}
		texts, rest = append(texts, item), strings.TrimSpace(after)
	}
	if e.Saved = channel.Texts(texts[:used]); len(texts) != count {
		return e, fmt.Errorf("%s has %d values, but its count is %d", name, len(texts), count)
	}
	return e, nil
}

var errUnclosed = errors.New("a value's quotes are not closed")

func (s Snapshot) burtHeader() string {
	return strings.Join([]string{
		burtStart, "Time:     " + s.Time.Local().Format(time.ANSIC), "Login ID: " + oneLine(s.Author), "Eff  UID:", "Group ID:",
		"Keywords: " + ownMark, "Comments: " + oneLine(s.Comment), "Type:     Absolute", "Directory", "Req File:", burtEnd, "",
	}, "\n")
}

func burtRow(e Entry) (line string, whole bool) {
	texts, _, whole := items(e.Saved)
	if e.Channel == "" || isTag(e.Channel) || strings.ContainsFunc(e.Channel, unicode.IsSpace) || strings.ContainsAny(e.Channel[:1], "%#") {
		return "", false
	}
	if e.Disconnected {
		return disconnectedMark + e.Channel, true
	}
	for i, item := range texts {
		whole = whole && (len(texts) == 1 || !strings.Contains(item, `"`))
		if item == "" && len(texts) == 1 {
			texts[i] = burtNull
		} else if chars := e.info.Chars && e.Saved.Kind == channel.KindText; chars || item == "" || item == burtNull ||
			strings.ContainsAny(item, `"'%`) || strings.ContainsFunc(item, unicode.IsSpace) {
			texts[i] = `"` + item + `"`
		}
	}
	if e.Invalid {
		line = invalidMark
	}
	if e.ReadOnly || e.Unselected {
		line += "RO "
	}
	return line + strings.Join(append([]string{e.Channel, strconv.Itoa(len(texts))}, texts...), " "), whole
}
