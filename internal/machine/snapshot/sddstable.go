package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An sddsTable reads the ASCII form of SDDS: a header of namelists, and then pages of parameters and rows.
// It keeps the names of parameters and columns in lower case.
type sddsTable struct {
	lines []string
	next  int // the index of the line to read

	columns    []string
	parameters []string          // those whose values are on each page
	values     map[string]string // of all parameters, for the present page

	spansLines  bool // a row may take more than one line
	noRowCounts bool // a blank line ends a page
}

// An sddsRow is the cells of one row, and the index of its first line.
type sddsRow struct {
	cells []string
	at    int
}

func startsSDDS(line string) bool {
	version, found := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(line)), "SDDS")
	return found && len(version) == 1 && unicode.IsDigit(rune(version[0]))
}

// openSDDS reads the header.
func openSDDS(lines []string) (*sddsTable, error) {
	t := &sddsTable{lines: lines, next: slices.IndexFunc(lines, startsSDDS) + 1, values: map[string]string{}}
	for t.skipRemarks(); t.next < len(lines); t.skipRemarks() {
		at := t.next
		command, fields, err := t.namelist()
		if err == nil {
			err = t.define(command, fields)
		}
		if err != nil {
			return nil, faultAt(at, "%v", err)
		}
		if command == "&data" {
			return t, nil
		}
	}
	return nil, errors.New("has no &data at the end of its SDDS header")
}

func (t *sddsTable) define(command string, fields map[string]string) error {
	name := strings.ToLower(fields["name"])
	isSet := func(key string) bool { return fields[key] != "" && fields[key] != "0" }
	switch command {
	case "&description", "&associate":
	case "&parameter":
		if value, isFixed := fields["fixed_value"]; isFixed {
			t.values[name] = value
		} else {
			t.parameters = append(t.parameters, name)
		}
	case "&column":
		const mostColumns = 1000
		if len(t.columns) == mostColumns || slices.Contains(t.columns, name) {
			return fmt.Errorf("the column %.40q is there twice, or there are more than %d", fields["name"], mostColumns)
		}
		t.columns = append(t.columns, name)
	case "&data":
		if !strings.EqualFold(fields["mode"], "ascii") || isSet("column_major_order") {
			return errors.New("the data are not rows of ASCII; convert the file with `sddsconvert -ascii`")
		}
		t.spansLines = fields["lines_per_row"] != "" && fields["lines_per_row"] != "1"
		t.noRowCounts = isSet("no_row_counts")
		if isSet("additional_header_lines") {
			extra, err := strconv.ParseUint(fields["additional_header_lines"], 10, 16)
			if err != nil {
				return errors.New("additional_header_lines is not a count")
			}
			t.next = min(t.next+int(extra), len(t.lines))
		}
	default:
		return fmt.Errorf("%.40q is not something that the header of an SDDS snapshot holds", command)
	}
	return nil
}

// namelist reads "&command key=value, ... &end", which may run over several lines, also within quotes.
func (t *sddsTable) namelist() (command string, fields map[string]string, err error) {
	var words []string
	text := ""
	for {
		text = strings.TrimLeft(text, " \t,")
		if text == "" || text[0] == '!' {
			if t.next == len(t.lines) {
				return "", nil, errors.New("the header's entry has no &end")
			}
			text, t.next = t.lines[t.next], t.next+1
			continue
		}
		var word string
		if word, text, err = t.headerWord(text); err != nil {
			return "", nil, err
		}
		if strings.EqualFold(word, "&end") && len(words) > 0 {
			break
		}
		words = append(words, word)
	}
	fields = map[string]string{}
	for field := range slices.Chunk(words[1:], 3) {
		if len(field) < 3 || field[1] != "=" {
			return "", nil, fmt.Errorf("%.40q in the header is not of the form key=value", strings.Join(field, " "))
		}
		fields[strings.ToLower(field[0])] = field[2]
	}
	return strings.ToLower(words[0]), fields, nil
}

// headerWord cuts an equals sign, a bare word or a quoted value from the start of text.
func (t *sddsTable) headerWord(text string) (word, rest string, err error) {
	switch text[0] {
	case '=':
		return "=", text[1:], nil
	case '"':
		var parts []string
		for {
			if quoted, rest, closed := cutQuoted(text); closed {
				return unescape(strings.Join(append(parts, quoted), "\n")), rest, nil
			}
			if t.next == len(t.lines) {
				return "", "", errUnclosed
			}
			parts, text, t.next = append(parts, text[1:]), `"`+t.lines[t.next], t.next+1
		}
	}
	if end := strings.IndexAny(text[1:], " \t,=&"); end >= 0 {
		return text[:end+1], text[end+1:], nil
	}
	return text, "", nil
}

func isRemark(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "!") }

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// skipRemarks passes over comments and blank lines.
func (t *sddsTable) skipRemarks() {
	for t.next < len(t.lines) && (isBlank(t.lines[t.next]) || isRemark(t.lines[t.next])) {
		t.next++
	}
}

// followsBlank reports whether a blank line stands before a line, with at most comments between them.
func (t *sddsTable) followsBlank(at int) bool {
	for at > 0 && isRemark(t.lines[at-1]) {
		at--
	}
	return at > 0 && isBlank(t.lines[at-1])
}

// more reports whether another page follows.
func (t *sddsTable) more() bool {
	t.skipRemarks()
	return t.next < len(t.lines)
}

// cells reads the next line that holds any.
func (t *sddsTable) cells() (cells []string, err error) {
	if !t.more() {
		return nil, errors.New("ends in the middle of a page, so it was cut short")
	}
	text := strings.TrimSpace(t.lines[t.next])
	for t.next++; text != "" && text[0] != '!'; text = strings.TrimSpace(text) {
		var cell string
		if text[0] == '"' {
			var closed bool
			if cell, text, closed = cutQuoted(text); !closed {
				return nil, faultAt(t.next-1, "%v", errUnclosed)
			}
		} else {
			cell, text = cutWord(text)
		}
		cells = append(cells, unescape(cell))
	}
	return cells, nil
}

// page reads the next page: its parameters into values, and its rows.
func (t *sddsTable) page() (rows []sddsRow, err error) {
	for _, name := range t.parameters {
		cells, err := t.cells()
		if err != nil {
			return nil, err
		}
		// With no count of rows to show it, a parameter that was left blank would take the first row for its value.
		if t.noRowCounts && len(cells) == len(t.columns) && t.followsBlank(t.next-1) {
			return nil, faultAt(t.next-1, `a row stands where the parameter %.40q must be; write "" for an empty value`, name)
		}
		t.values[name] = strings.Join(cells, " ")
	}
	hasRow, err := t.rowCounter()
	for err == nil && hasRow(len(rows)) {
		var row sddsRow
		row, err = t.row()
		rows = append(rows, row)
	}
	return rows, err
}

// rowCounter reads a page's count of rows, if it has one. Its result tells whether a row follows those that are read.
func (t *sddsTable) rowCounter() (hasRow func(read int) bool, err error) {
	if t.noRowCounts {
		return func(int) bool {
			for t.next < len(t.lines) && isRemark(t.lines[t.next]) {
				t.next++
			}
			return t.next < len(t.lines) && !isBlank(t.lines[t.next])
		}, nil
	}
	cells, err := t.cells()
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(strings.Join(cells, " "))
	if err != nil || count < 0 {
		return nil, faultAt(t.next-1, "%.60q stands where a page's count of rows must be", strings.Join(cells, " "))
	}
	return func(read int) bool { return read < count }, nil
}

func (t *sddsTable) row() (row sddsRow, err error) {
	t.skipRemarks()
	row.at = t.next
	for len(row.cells) == 0 || t.spansLines && len(row.cells) < len(t.columns) {
		cells, err := t.cells()
		if err != nil {
			return row, err
		}
		row.cells = append(row.cells, cells...)
	}
	if len(row.cells) != len(t.columns) {
		return row, faultAt(row.at, "the row has %d cells, but the header has %d columns", len(row.cells), len(t.columns))
	}
	return row, nil
}
