package snapshot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	burtStart = "--- Start BURT header"
	burtEnd   = "--- End BURT header"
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
	flags := slices.ContainsFunc(lines, showsFlag)
	hasNUL := slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "\x00") })
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeftFunc(lines[i], unicode.IsSpace)
		if startsHeader(line) {
			if header, i, err = s.readHeader(lines, i); err != nil {
				return s, err
			}
			continue
		}
		if name, ok := strings.CutPrefix(line, disconnectedMark); ok && header.own {
			s.Entries = append(s.Entries, Entry{Channel: strings.TrimSpace(name), Line: i + 1, Disconnected: true})
			continue
		}
		entry, invalid := strings.CutPrefix(line, invalidMark)
		if invalid = invalid && header.own; invalid {
			line = entry
		}
		if isComment(line) {
			continue
		}
		e, err := burtEntry(line, dialect{own: header.own, comments: true, flags: flags && !header.own})
		switch {
		case i < first && (err != nil || e.onlyCharacters): // a title
			continue
		case err != nil && first < 0:
			return s, faultAt(i, "%v, and the file has neither a BURT header nor autosave's, SDDS's, or Phoebus's columns PV and VALUE", err)
		case err != nil:
			return s, faultAt(i, "%v", err)
		case i < first:
			return s, faultAt(i, "an entry stands above the header")
		}
		e.Line, e.Invalid, e.ReadOnly, e.digitsAreBytes = i+1, invalid, e.ReadOnly || header.noWrite, hasNUL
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
			if header.noWrite, err = readType(value); err != nil {
				return header, i, faultAt(i, "%v", err)
			}
		}
	}
	return header, 0, faultAt(start, "the header has no %q", burtEnd)
}

// readType accepts the types of snapshot whose values are those of the channels.
func readType(kind string) (noWrite bool, err error) {
	noWrite = strings.EqualFold(kind, "nowrite")
	if kind != "" && !noWrite && !strings.EqualFold(kind, "absolute") {
		return false, fmt.Errorf("the snapshot's type is %.40q, but only an Absolute one holds values to go back to", kind)
	}
	return noWrite, nil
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

// cutEntry splits "[RO|RON|WO] NAME COUNT VALUE...". It keeps the spaces around the values, which may be characters.
func cutEntry(line string) (e Entry, count int, values string, err error) {
	name, rest := cutWord(strings.TrimSpace(line))
	if isTag(name) {
		e.ReadOnly = !strings.EqualFold(name, "WO")
		name, rest = cutWord(rest)
	}
	written, _ := cutWord(rest)
	values = line[len(strings.TrimRightFunc(line, unicode.IsSpace))-len(rest)+len(written):]
	if count, err = strconv.Atoi(written); err != nil || count < 0 {
		return e, 0, "", fmt.Errorf("%.60q is not NAME COUNT VALUE", strings.TrimSpace(line))
	}
	e.Channel = name
	return e, count, strings.TrimPrefix(values, " "), nil
}

func burtEntry(line string, d dialect) (Entry, error) {
	e, count, values, err := cutEntry(line)
	if err == nil {
		err = d.readValues(&e, count, values)
	}
	return e, err
}

// showsFlag reports whether a line has a flag that cannot be the end of a text, since it follows a number or a closing quote.
func showsFlag(line string) bool {
	_, count, values, err := cutEntry(line)
	if err != nil || count != 1 || isComment(line) {
		return false
	}
	values = dialect{comments: true}.withoutComment(values)
	at := strings.LastIndexAny(values, " \t")
	if at < 0 || !isFlag(values[at+1:]) {
		return false
	}
	value := strings.TrimSpace(values[:at])
	return isNumber(value) || len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"'
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '%' || line[0] == '#'
}

func (s Snapshot) burtFile(rows string, _, _ int) string {
	return strings.Join([]string{
		burtStart, "Time:     " + s.Time.Local().Format(time.ANSIC), "Login ID: " + oneLine(s.Author), "Eff  UID:", "Group ID:",
		"Keywords: " + ownMark, "Comments: " + oneLine(s.Comment), "Type:     Absolute", "Directory", "Req File:", burtEnd, rows,
	}, "\n")
}

func burtRow(e Entry) (line string, whole bool) {
	if e.Channel == "" || isTag(e.Channel) || strings.ContainsFunc(e.Channel, unicode.IsSpace) || isComment(e.Channel) {
		return "", false
	}
	if e.Disconnected {
		return disconnectedMark + e.Channel, true
	}
	texts, whole := burtValues(e)
	if e.Invalid {
		line = invalidMark
	}
	if e.ReadOnly || e.Unselected {
		line += "RO "
	}
	return line + strings.Join(append([]string{e.Channel, strconv.Itoa(len(texts))}, texts...), " "), whole
}
