package snapshot

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

const (
	phoebusColumns = "PV,SELECTED,TIMESTAMP,STATUS,SEVERITY,VALUE_TYPE,VALUE,READBACK,READBACK_VALUE,DELTA,READ_ONLY"
	phoebusDate    = "2006-01-02 15:04:05.000"

	// Phoebus would restore the apostrophe that disarms a formula as part of the value. So to other programs such an
	// entry is disconnected, and its READBACK_VALUE is this mark, the type, a colon and the percent-encoded value.
	asideMark = "tandem:"
)

// cellsOf splits one line. Phoebus leaves quotes within a value as they are, and never breaks a line in one.
func cellsOf(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := reader.Read() // with lazy quotes, only an empty line fails
	return cells
}

func columnsOf(line string) (columns []string, separator rune) {
	if !strings.Contains(strings.ToUpper(line), "VALUE") {
		return nil, 0
	}
	for _, separator := range ",;\t|" {
		columns = cellsOf(line, separator)
		for i, name := range columns {
			columns[i] = columnOf(name)
		}
		if slices.Contains(columns, "PV") && slices.Contains(columns, "VALUE") && columns[0] != "#" {
			return columns, separator
		}
	}
	return nil, 0
}

// columnOf gives Phoebus's spelling of a heading such as "Read-only", which must not pass for a column of no meaning.
func columnOf(heading string) string {
	heading = strings.ToUpper(strings.TrimSpace(heading))
	for known := range strings.SplitSeq(phoebusColumns, ",") {
		// "Value (mA)" is not VALUE: its units may not be the channel's.
		if userfile.Heading(known) == userfile.Heading(heading) && heading[0] != '#' && (known != "VALUE" || heading == known) {
			return known
		}
	}
	return heading
}

func isPhoebusHeader(line string) bool {
	columns, _ := columnsOf(line)
	return columns != nil && !strings.HasPrefix(line, "#")
}

func parsePhoebus(lines []string) (s Snapshot, err error) {
	top := slices.IndexFunc(lines, isPhoebusHeader)
	columns, separator := columnsOf(lines[top])
	for i, name := range columns {
		if name != "" && slices.Contains(columns[:i], name) {
			return s, faultAt(top, "there are two %s columns", name)
		}
	}
	s.readComments(lines[:top], separator)
	for i := top + 1; i < len(lines); i++ {
		cells := cellsOf(lines[i], separator)
		if blank(cells) || strings.HasPrefix(cells[0], "#") || lines[i] == lines[top] {
			continue
		}
		if len(cells) < len(columns) && !blank(columns[len(cells):]) || len(cells) > len(columns) && !blank(cells[len(columns):]) {
			return s, faultAt(i, "the row has %d cells, but the header has %d", len(cells), len(columns))
		}
		e, err := phoebusEntry(func(name string) string {
			if at := slices.Index(columns, name); at >= 0 {
				return cells[at]
			}
			return ""
		})
		if err != nil {
			return s, faultAt(i, "%v", err)
		}
		e.Line = i + 1
		s.Entries = append(s.Entries, e)
	}
	return s, nil
}

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }

// readComments reads "# Date:" and the like, whose values are on the line after them.
func (s *Snapshot) readComments(lines []string, separator rune) {
	text := func(i int) string {
		return strings.TrimRight(strings.TrimLeft(lines[i], `"# `), `" `+string(separator))
	}
	for i := 1; i < len(lines); i++ {
		switch strings.ToLower(text(i - 1)) {
		case "date:":
			s.Time, _ = time.ParseInLocation(time.DateTime, text(i), time.Local) // it only informs
		case "snapshot name:":
			s.Name = text(i)
		case "creator:":
			s.Author = text(i)
		case "description:":
			s.Comment = text(i)
		}
	}
}

func phoebusEntry(cell func(column string) string) (e Entry, err error) {
	word := func(column string) string { return strings.ToLower(strings.TrimSpace(cell(column))) }
	for _, column := range []string{"SELECTED", "READ_ONLY"} {
		flag := word(column)
		if x, err := number(flag); err == nil {
			flag = channel.FormatNumber(x)
		}
		yes, no := slices.Contains([]string{"1", "true", "yes"}, flag), slices.Contains([]string{"0", "false", "no"}, flag)
		if !yes && !no && word(column) != "" {
			return e, fmt.Errorf("%s is %q, but must be 1 or 0", column, cell(column))
		}
		e.Unselected, e.ReadOnly = e.Unselected || column == "SELECTED" && no, column == "READ_ONLY" && yes
	}
	if e.Channel = strings.TrimSpace(cell("PV")); e.Channel == "" {
		return e, fmt.Errorf("the row with the value %q has no PV", cell("VALUE"))
	}
	value, kind := cell("VALUE"), word("VALUE_TYPE")
	if aside, marked := strings.CutPrefix(cell("READBACK_VALUE"), asideMark); marked && kind == "na" && meansNoValue(value) {
		kind, aside, _ = strings.Cut(aside, ":")
		if value, err = url.PathUnescape(aside); err != nil {
			return e, fmt.Errorf("the READBACK_VALUE of %s has an %w", e.Channel, err)
		}
	}
	if e.Disconnected = kind == "na" || meansNoValue(value) || strings.TrimSpace(value) == "" && kind != "string"; e.Disconnected {
		return e, nil
	}
	e.Invalid = word("SEVERITY") == "invalid" || word("SEVERITY") == "undefined"
	if kind != "string" {
		value = strings.TrimSpace(value)
	}
	if label, _, labelled := strings.Cut(value, "~["); labelled && !strings.HasPrefix(kind, "string") {
		value, e.isLabel = label, true
	}
	e.Saved, e.isText = channel.Text(value), kind == "string"
	if list, opened := strings.CutPrefix(value, "["); opened && (kind == "" || strings.HasSuffix(kind, "_array")) {
		list, closed := strings.CutSuffix(list, "]")
		if !closed {
			return e, fmt.Errorf("the array of %s has no closing ]", e.Channel)
		}
		if e.Saved = channel.Texts(strings.Split(list, ";")); list == "" {
			e.Saved = channel.Texts([]string{})
		}
	}
	return e, nil
}

func meansNoValue(value string) bool {
	return slices.Contains([]string{"null", "disconnected", "---"}, strings.ToLower(strings.TrimSpace(value)))
}

// phoebusFile always gives a name, which Phoebus needs for the snapshot that it makes of the file.
func (s Snapshot) phoebusFile(rows string, _, _ int) string {
	date := s.Time.Local().Format(phoebusDate)
	return fmt.Sprintf("# Snapshot name:\n%s\n# Description:\n%s\n# Creator:\n%s\n# Date:\n# %s\n%s\n%s",
		remark(cmp.Or(oneLine(s.Name), date)), remark(s.Comment), remark(s.Author), date, phoebusColumns, rows)
}

// remark is a comment line, which a spreadsheet cuts into cells like any other.
func remark(text string) string {
	cells := strings.Split("# "+oneLine(text), ",")
	for i, cell := range cells {
		cells[i] = block.Cell(cell)
	}
	return strings.Join(cells, ",")
}

func (s Snapshot) phoebusRow(e Entry) (line string, whole bool) {
	kind, value, whole := phoebusValue(e)
	// Phoebus parses a READBACK_VALUE that is not empty as the row's type.
	severity, readback, selected, readOnly := "NONE", "", 1, 0
	if e.Disconnected {
		kind, value, whole = "na", "DISCONNECTED", true
	} else if numeric := e.Saved.Kind == channel.KindNumber || e.Saved.Kind == channel.KindNumbers; !numeric && block.Cell(value) != value {
		kind, value, readback = "na", "DISCONNECTED", asideMark+kind+":"+url.PathEscape(value)
	}
	if e.Invalid || e.Disconnected {
		severity = "INVALID"
	}
	if e.Unselected {
		selected = 0
	}
	if e.ReadOnly || e.Invalid { // Phoebus would restore an INVALID value
		readOnly = 1
	}
	name := e.Channel
	if name == "" || name != strings.TrimSpace(name) || name[0] == '#' || strings.ContainsAny(name, "\",\r\n") || block.Cell(name) != name {
		return "", false
	}
	return fmt.Sprintf(`%s,%d,%d.%09d,NONE,%s,%s,"%s",,"%s",,%d`, name, selected, s.Time.Unix(), s.Time.Nanosecond(), severity, kind, value, readback, readOnly), whole
}

func phoebusValue(e Entry) (kind, value string, whole bool) {
	texts, array, whole := items(e.Saved)
	kind, value = "double", strings.Join(texts, ";")
	switch integer := e.info.Integer; {
	case e.Saved.Kind == channel.KindText || e.Saved.Kind == channel.KindTexts:
		kind = "string"
	case e.Saved.Kind == channel.KindEnum && e.Saved.Text != "":
		labels := e.info.Labels
		if labels == nil {
			labels = texts
		}
		whole = whole && !strings.Contains(value, "~") && value == strings.TrimSpace(value)
		kind, value = "enum", value+"~["+strings.Join(labels, ";")+"]"
	case e.Saved.Kind == channel.KindEnum || integer != nil && integer.Max <= math.MaxInt32:
		kind = "int"
	}
	if array {
		whole = whole && !slices.Equal(texts, []string{""}) && !slices.ContainsFunc(texts, func(s string) bool { return strings.Contains(s, ";") })
		kind, value = kind+"_array", "["+value+"]"
	}
	return kind, value, whole && !strings.ContainsAny(value, "\"\r\n") && !meansNoValue(value)
}
