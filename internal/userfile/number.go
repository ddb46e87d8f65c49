package userfile

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	decimalShape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$`) })
	groupedShape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`) })
)

// Number is the row's cell as a finite number; given is false for an empty cell.
// A decimal comma is read as a point. Thousands separators, units, NaN and hexadecimal
// are refused, and so are 1,234 and 1.234 wherever the mark might separate thousands.
func (r Row) Number(column string) (number float64, given bool, err error) {
	typed := r.Text(column)
	if typed == "" {
		return 0, false, nil
	}
	plain := strings.Replace(typed, "−", "-", 1)
	number, err = strconv.ParseFloat(strings.Replace(plain, ",", ".", 1), 64)
	if err != nil || !decimalShape().MatchString(plain) {
		return 0, false, BadTable.New("%s line %d: %s is %q, which is not a plain number", r.table.name, r.Line, column, typed).
			WithHint("Write it with no units and no thousands separators, such as 1234.5.")
	}
	if groupedShape().MatchString(plain) && !r.table.marksDecimals(plain[len(plain)-4:len(plain)-3]) {
		whole := plain[:len(plain)-4] + plain[len(plain)-3:]
		return 0, false, BadTable.New("%s line %d: %s is %q, which could mean %g or %s", r.table.name, r.Line, column, typed, number, whole).
			WithHint("Write %s0 or %s.", typed, whole)
	}
	return number, true, nil
}

// marksDecimals reports whether the table's unambiguous numbers all use this decimal mark.
// With none to go by, only a point is trusted, and not among semicolons.
func (t *Table) marksDecimals(mark string) bool {
	t.surveyed.Do(func() {
		for _, row := range t.Rows {
			for _, cell := range row.Cells {
				cell = strings.Replace(cell, "−", "-", 1)
				if at := strings.IndexAny(cell, ".,"); at >= 0 && !strings.Contains(t.marks, cell[at:at+1]) && decimalShape().MatchString(cell) && !groupedShape().MatchString(cell) {
					t.marks += cell[at : at+1]
				}
			}
		}
	})
	return t.marks == mark || t.marks == "" && mark == "." && t.separator != ';'
}
