package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tandem/internal/machine/channel"
)

// What sddscasr saves for a channel that it could not read.
const (
	sddsNoConnection = "_NoConnection_"
	sddsNoValue      = "_NoValueAvailable_"
)

// parseSDDS reads the snapshots of burtrb, sddscasr and sddssnapshot.
func parseSDDS(lines []string) (s Snapshot, err error) {
	t, err := openSDDS(lines)
	if err != nil {
		return s, err
	}
	if !slices.Contains(t.columns, "controlname") || !slices.Contains(t.columns, "valuestring") && !slices.Contains(t.columns, "value") {
		return s, errors.New("is an SDDS file without the columns ControlName and ValueString, so it is no snapshot")
	}
	pages := map[string]int{} // by channel
	for page := 1; t.more(); page++ {
		at := t.next
		rows, err := t.page()
		if err != nil {
			return s, err
		}
		noWrite, err := readType(t.values["snaptype"])
		if err != nil {
			return s, faultAt(at, "%v", err)
		}
		if page == 1 {
			s.Time, _ = time.ParseInLocation(time.ANSIC, strings.TrimSpace(t.values["timestamp"]), time.Local) // it only informs
			s.Author, s.Comment = t.values["loginid"], t.values["burtcomments"]
		}
		keywords, byBURT := t.values["burtkeywords"]
		for _, row := range rows {
			e, err := sddsEntry(t.columns, row.cells, byBURT && keywords != ownMark)
			if err != nil {
				return s, faultAt(row.at, "%v", err)
			}
			if earlier := pages[e.Channel]; earlier != 0 && earlier != page {
				return s, faultAt(row.at, "%s is on pages %d and %d, so the file holds several snapshots; keep one with `sddsconvert -keepPages`",
					e.Channel, earlier, page)
			}
			e.Line, e.ReadOnly, pages[e.Channel] = row.at+1, e.ReadOnly || noWrite, page
			s.Entries = append(s.Entries, e)
		}
	}
	return s, nil
}

func sddsEntry(columns, cells []string, byBURT bool) (e Entry, err error) {
	cell := func(column string) string {
		if at := slices.Index(columns, column); at >= 0 {
			return cells[at]
		}
		return ""
	}
	word := func(column string) string {
		return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(cell(column))), "-")
	}
	isYes := func(column string) bool { return slices.Contains([]string{"y", "yes", "1"}, word(column)) }
	if e.Channel = strings.TrimSpace(cell("controlname")); e.Channel == "" {
		return e, errors.New("the row has no ControlName")
	}
	mode := word("controlmode")
	if mode != "" && !isTag(mode) {
		return e, fmt.Errorf("the ControlMode of %s is %.20q, but must be RO, RON, WO or -", e.Channel, cell("controlmode"))
	}
	e.ReadOnly = mode == "ro" || mode == "ron" || isYes("isreadonly") || isYes("isprotected")
	e.Invalid = word("severity") == "invalid"

	value := cmp.Or(cell("valuestring"), cell("value"))
	switch {
	case isYes("caerror") || value == sddsNoConnection || value == sddsNoValue:
		e.Disconnected = true
	case word("indirectname") != "":
		e.Disconnected, e.absence = true, "its array is kept in another file"
	case word("controltype") == "dev":
		e.Disconnected, e.absence = true, "it is a device, and not a channel"
	default:
		err = e.readSDDS(cmp.Or(cell("count"), "1"), value, byBURT)
	}
	return e, err
}

func (e *Entry) readSDDS(written, value string, byBURT bool) error {
	count, err := strconv.Atoi(written)
	switch {
	case err != nil || count < 0:
		return fmt.Errorf("the Count of %s is %.20q", e.Channel, written)
	case count != 1:
		return dialect{own: !byBURT}.readValues(e, count, value)
	case len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"':
		value, e.isText = value[1:len(value)-1], true
	case value == burtNull:
		value = ""
	case byBURT:
		e.characters = dialect{}.characters(count, value)
	}
	e.Saved, e.isEncoded = channel.Text(value), !utf8.ValidString(value)
	return nil
}

// sddsQuoted escapes an exclamation mark too, which would start a comment.
func sddsQuoted(text string) string {
	return `"` + strings.ReplaceAll(quoteEscaper.Replace(text), "!", `\!`) + `"`
}

func (s Snapshot) sddsFile(rows string, count, _ int) string {
	parameters := [][2]string{
		{"TimeStamp", s.Time.Local().Format(time.ANSIC)}, {"LoginID", oneLine(s.Author)},
		{"BurtKeywords", ownMark}, {"BurtComments", oneLine(s.Comment)}, {"SnapType", "Absolute"},
	}
	header, values := "SDDS1\n", ""
	for _, parameter := range parameters {
		header += "&parameter name=" + parameter[0] + ", type=string &end\n"
		values += sddsQuoted(parameter[1]) + "\n"
	}
	for _, column := range []string{"ControlName", "ControlType", "Lineage", "ControlMode", "Severity", "CAError", "Count", "ValueString"} {
		kind := cmp.Or(map[string]string{"CAError": "character", "Count": "long"}[column], "string")
		header += "&column name=" + column + ", type=" + kind + " &end\n"
	}
	return header + "&data mode=ascii &end\n" + values + strconv.Itoa(count) + "\n" + rows
}

func sddsRowOf(e Entry) (line string, whole bool) {
	if e.Channel == "" || e.Channel != oneLine(e.Channel) {
		return "", false
	}
	texts, whole := burtValues(e)
	mode, severity, failed := "-", "-", "n"
	if e.Obstacle() != "" {
		mode = "RO"
	}
	if e.Invalid {
		severity = "INVALID"
	}
	switch {
	case e.Disconnected:
		texts, failed, whole = []string{sddsNoConnection}, "y", true
	case slices.Equal(texts, []string{burtNull}): // sddscasr would restore the mark itself
		texts[0] = ""
	case slices.Equal(texts, []string{sddsNoConnection}) || slices.Equal(texts, []string{sddsNoValue}):
		texts[0] = `"` + texts[0] + `"`
	}
	value := sddsQuoted(strings.Join(texts, " "))
	return fmt.Sprintf("%s pv - %s %s %s %d %s", sddsQuoted(e.Channel), mode, severity, failed, len(texts), value), whole
}
