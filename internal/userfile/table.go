package userfile

import (
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"tandem/internal/fault"
)

// BadTable is the fault of a table that cannot be read in just one way.
var BadTable = fault.Define("file.bad_table", fault.Invalid, "Correct that line, or save the sheet again as CSV.")

// headerWithin is how many rows may stand above a header.
const headerWithin = 50

// A Column is one that a reader wants. Headings match whatever their letter case,
// spacing and punctuation, and whatever follows in brackets: "Max. value (A)" is max_value.
type Column struct {
	Name     string
	Synonyms []string // used only if no heading is Name itself
	Required bool
	// Accepts, if set, takes the place of the names. It helps to find the header, and may accept several
	// headings: the reader chooses among them, so Row.Text does not know the column.
	Accepts func(heading string) bool
}

// A Table is a spreadsheet's CSV as people save it: separated by commas, semicolons,
// tabs or bars, perhaps with a "sep=" line, titles, empty rows, short rows and # comments.
type Table struct {
	Header []string // as written, with the columns that nobody asked for
	Rows   []Row
	Others []string // the headings that match no Column

	name      string
	separator rune
	places    map[string]int
	surveyed  sync.Once
	marks     string // the decimal marks in use
}

// A Row is one row below the header.
type Row struct {
	Line  int
	Cells []string // trimmed; may be fewer than the headings
	table *Table
}

// Has reports whether the header has the column.
func (t *Table) Has(column string) bool {
	_, has := t.places[column]
	return has
}

// Text is the row's cell in a column, or "".
func (r Row) Text(column string) string {
	if at, has := r.table.places[column]; has && at < len(r.Cells) {
		return r.Cells[at]
	}
	return ""
}

// ParseTable takes as the header the early row that names the most columns, and
// reads the rows below it. Messages call the text name.
func ParseTable(text, name string, columns ...Column) (*Table, error) {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	t := &Table{name: name}
	start, above := t.findHeader(text, columns)
	if t.Header == nil {
		var wanted []string
		for _, c := range columns {
			if c.Required {
				wanted = append(wanted, strings.Join(append([]string{c.Name}, c.Synonyms[:min(3, len(c.Synonyms))]...), " or "))
			}
		}
		return nil, BadTable.New("%s has no header: none of its first %d rows has a column called %s", name, headerWithin, strings.Join(wanted, ", and one called ")).
			WithHint("Add a row that names the columns, separated by commas, semicolons or tabs.")
	}
	if err := t.placeColumns(columns, above); err != nil {
		return nil, err
	}
	return t, t.readRows(text[start:], above)
}

func cellsOf(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return reader
}

// findHeader returns where the rows start, and how many lines stand above them.
func (t *Table) findHeader(text string, columns []Column) (start, above int) {
	separators := []rune{',', ';', '\t', '|'}
	first, _, _ := strings.Cut(text, "\n")
	if stated, ok := strings.CutPrefix(strings.ToLower(strings.TrimPrefix(first, `"`)), "sep="); ok && stated != "" && stated[0] != '"' {
		separators = []rune(stated)[:1]
	}
	best := 0
	for _, separator := range separators {
		reader := cellsOf(text, separator)
		for range headerWithin {
			cells, err := reader.Read()
			if err != nil {
				break
			}
			end := int(reader.InputOffset())
			// A one-word title can name a column too, but a header is wider.
			if score := named(cells, columns); score > best || score == best && score > 0 && filled(t.Header) == 1 && filled(cells) > 1 && !slices.Contains(cells[1:], "") {
				best, start, t.Header, t.separator = score, end, trimmed(cells), separator
			}
		}
	}
	return start, strings.Count(strings.TrimSuffix(text[:start], "\n"), "\n") + 1
}

// named counts the columns that a row names, and is 0 if it lacks a required one.
func named(cells []string, columns []Column) (count int) {
	for _, c := range columns {
		if len(c.among(cells)) > 0 {
			count++
		} else if c.Required {
			return 0
		}
	}
	return count
}

func (c Column) among(headings []string) (places []int) {
	if c.Accepts != nil {
		for i, heading := range headings {
			if c.Accepts(strings.TrimSpace(heading)) {
				places = append(places, i)
			}
		}
		return places
	}
	for _, names := range [][]string{{c.Name}, c.Synonyms} {
		for i, heading := range headings {
			if isAmong(heading, names) {
				places = append(places, i)
			}
		}
		if places != nil {
			break
		}
	}
	return places
}

// Matches reports whether a heading or a key is the column's name, or one of its synonyms.
func (c Column) Matches(heading string) bool { return c.among([]string{heading}) != nil }

func isAmong(heading string, names []string) bool {
	heading = Heading(heading)
	return slices.ContainsFunc(names, func(name string) bool { return Heading(name) == heading })
}

// Heading reduces a heading or a key to the letters and digits by which it is matched.
func Heading(s string) string {
	if at := strings.IndexAny(s, "(["); at > 0 {
		s = s[:at]
	}
	if before, counts := strings.CutSuffix(strings.TrimSpace(s), "#"); counts && before != "" {
		s = before + "number" // "PV #" counts the rows, and does not name them
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
}

func (t *Table) placeColumns(columns []Column, line int) error {
	t.places = map[string]int{}
	taken := map[int]bool{}
	for _, c := range columns {
		places := c.among(t.Header)
		if c.Accepts != nil {
			for _, at := range places {
				taken[at] = true
			}
			continue
		}
		if len(places) > 1 {
			return BadTable.New("%s line %d: both %q and %q could be the column %s", t.name, line, t.Header[places[0]], t.Header[places[1]], c.Name).
				WithHint("Call the right one %q, and only that one.", c.Name)
		}
		if len(places) == 1 {
			t.places[c.Name], taken[places[0]] = places[0], true
		}
	}
	for i, heading := range t.Header {
		if !taken[i] && heading != "" {
			t.Others = append(t.Others, heading)
		}
	}
	return nil
}

func (t *Table) readRows(text string, above int) error {
	reader := cellsOf(text, t.separator)
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return BadTable.New("%s: %w", t.name, err)
		}
		line, _ := reader.FieldPos(0)
		line += above
		// Lazy quotes let 5" through, but must not let an unclosed quote swallow the rows below.
		if typed := strings.Trim(text[start:reader.InputOffset()], "\n"); strings.Contains(typed, "\n") {
			strict := cellsOf(typed, t.separator)
			strict.LazyQuotes = false
			if _, err := strict.Read(); err != nil {
				return BadTable.New("%s line %d: a quotation mark is not closed", t.name, line)
			}
		}
		cells = trimmed(cells)
		if filled(cells) == 0 || cells[0] == "```" || slices.Equal(cells, t.Header) || t.isComment(cells) {
			continue
		}
		if filled(cells[min(len(cells), len(t.Header)):]) > 0 {
			return BadTable.New("%s line %d has %d cells, but the header has %d", t.name, line, len(cells), len(t.Header)).
				WithHint("Put quotation marks around a cell that holds %q, or name the further column.", t.separator)
		}
		t.Rows = append(t.Rows, Row{line, cells, t})
	}
}

// hashValue is a row's number, or a spreadsheet's error such as #N/A or #REF!.
var hashValue = regexp.MustCompile(`^#(\d+|N/A|[A-Z/0]+[!?])$`)

// isComment is true of a row that begins with #, unless that may be a value of a column that only its reader knows.
func (t *Table) isComment(cells []string) bool {
	switch {
	case !strings.HasPrefix(cells[0], "#"):
		return false
	case filled(cells) == 1:
		return true
	case hashValue.MatchString(cells[0]):
		return slices.Contains(slices.Collect(maps.Values(t.places)), 0)
	}
	return !slices.Contains(t.Others, t.Header[0])
}

// trimmed also drops what cannot be seen, such as the zero-width space that comes with a name copied from a web page.
func trimmed(cells []string) []string {
	unseen := func(r rune) bool { return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) }
	for i := range cells {
		cells[i] = strings.TrimFunc(cells[i], unseen)
	}
	return cells
}

// IsPlaceholder is true of an empty cell, and of what people type in one to say that it is empty.
func IsPlaceholder(cell string) bool {
	if len(cell) > 4 {
		return false
	}
	return strings.Trim(cell, "-–—?") == "" || slices.Contains([]string{"n/a", "na", "none", "null", "tbd"}, strings.ToLower(cell))
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}
