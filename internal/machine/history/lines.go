package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// entry reads one line. Whole means that it cannot be the continuation of another.
func (f *logFile) entry(line string) (e Entry, whole bool, err error) {
	if e, isPut, err := f.putEntry(line); isPut {
		return e, true, err
	}
	if f.json {
		if fields, ok := fieldsOf(line); ok {
			e, err = f.jsonEntry(fields)
			return e, true, err
		}
	}
	e.Message = line
	if s, ok := stampIn(line); ok {
		e.Time, err = f.timeOf(s, line)
		if !e.Time.IsZero() {
			before, after := strings.TrimRight(line[:s.start], "[(< \t"), strings.TrimLeft(line[s.end:], "])>:,;| \t")
			e.Message = strings.TrimSpace(before + " " + strings.TrimPrefix(after, "- "))
		}
	}
	e.Level = levelIn(e.Message)
	return e, !e.Time.IsZero(), err
}

func indented(line string) bool { return line[0] == ' ' || line[0] == '\t' }

func stampIn(line string) (stamp, bool) {
	const reach = 128 // bytes from the start of the line
	head := line[:min(reach, len(line))]
	if !strings.Contains(head, ":") {
		return stamp{}, false
	}
	return findStamp(head, inLine())
}

// timeOf is zero for a stamp that only looked like one.
func (f *logFile) timeOf(s stamp, text string) (time.Time, error) {
	t, err := s.time(f.modified, f.order)
	if errors.Is(err, errAmbiguous) {
		return t, fmt.Errorf("%q %w", text[s.start:s.end], err)
	}
	return t, nil
}

// levelIn finds a level among a message's first words. One that is not in capitals must be
// the very first, or be marked as in "[warn]", "error:" or "sevr=major", to tell it from prose.
func levelIn(message string) string {
	words := 0
	for word := range strings.FieldsFuncSeq(message, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("|,;", c) }) {
		bare := strings.Trim(word[strings.LastIndexByte(word, '=')+1:], `[]()<>:"`)
		bare, _, _ = strings.Cut(bare, ":")
		if upper := strings.ToUpper(bare); rank(upper) > 0 && (words == 0 || bare == upper || bare != word) {
			return upper
		}
		if words++; words == 6 {
			break
		}
	}
	return ""
}

var timeFields = []string{"time", "timestamp", "@timestamp", "ts", "datetime", "asctime", "date"}

func fieldsOf(line string) (fields map[string]json.RawMessage, ok bool) {
	err := json.Unmarshal([]byte(line), &fields)
	return fields, err == nil && fields != nil
}

// takeField removes the first of names that is there, in any letter case, and returns it as text.
func takeField(fields map[string]json.RawMessage, names ...string) string {
	for _, name := range names {
		found := ""
		for key := range fields {
			if strings.EqualFold(key, name) && key > found {
				found = key
			}
		}
		if found != "" {
			defer delete(fields, found)
			return textOf(fields[found])
		}
	}
	return ""
}

func textOf(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// jsonEntry keeps every field: those it does not know follow the message as key=value.
func (f *logFile) jsonEntry(fields map[string]json.RawMessage) (e Entry, err error) {
	when := takeField(fields, timeFields...)
	if t, ok := epochTime(when); ok {
		e.Time = t
	} else if s, ok := findStamp(strings.TrimSpace(when), alone()); ok {
		e.Time, err = f.timeOf(s, strings.TrimSpace(when))
	}
	e.Level = takeField(fields, "level", "levelname", "severity", "log.level")
	var parts []string
	if source := takeField(fields, "source", "logger"); source != "" {
		parts = append(parts, source+":")
	}
	parts = append(parts, takeField(fields, "message", "msg", "text", "event"))
	if e.Time.IsZero() && when != "" {
		parts = append(parts, "time="+when)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, key+"="+textOf(fields[key]))
	}
	e.Message = strings.TrimSpace(plain(strings.Join(parts, " ")))
	return e, err
}
