package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

func sheetColumns() []userfile.Column {
	column := func(name string, synonyms ...string) userfile.Column {
		return userfile.Column{Name: name, Synonyms: synonyms, Required: name == "channel"}
	}
	return []userfile.Column{
		column("channel", "pv", "name", "pv name", "channel name", "attribute", "address", "pattern"),
		column("min", "minimum", "min value", "min limit", "low", "low limit", "lower", "lower limit", "lower lim"),
		column("max", "maximum", "max value", "max limit", "high", "high limit", "upper", "upper limit", "upper lim"),
		column("drive_low", "drvl", "drive min", "drive low limit", "low drive limit"),
		column("drive_high", "drvh", "drive max", "drive high limit", "high drive limit"),
		column("units", "unit", "egu"),
		column("max_step", "maximum step", "step", "step size"),
		column("max_rate", "maximum rate", "rate", "ramp rate"),
		column("readback", "readback pv", "readback channel"),
		column("allowed", "allowed values"),
		column("writable", "writeable"),
		column("read_only"), column("tolerance"), column("timeout"), column("restore"), column("approach"), column("overshoot"),
		column("description", "desc"), column("comment", "comments", "note", "notes"),
	}
}

var numberColumns = []string{"min", "max", "max_step", "max_rate", "tolerance", "overshoot"}

func (o *output) readSheet(text, name string) error {
	columns := sheetColumns()
	table, err := userfile.ParseTable(text, name, columns...)
	if err != nil {
		return err
	}
	for _, heading := range table.Others {
		o.note(fmt.Sprintf("the column %q is not known, and nothing in it was carried over", heading))
	}
	headed := headingUnits(table, columns)
	// Two ranges for each channel are a record's fields, which readings have too.
	o.holdsReadings = table.Has("drive_high") && table.Has("max")
	for _, row := range table.Rows {
		d := &draft{name: row.Text("channel"), comment: strings.TrimSpace(row.Text("description") + " " + row.Text("comment"))}
		if d.name == "" {
			o.note(fmt.Sprintf("line %d names no channel, and was left out", row.Line))
			continue
		}
		o.readRow(d, table, row, headed)
		if len(d.keys) == 0 && d.closed == "" && strings.Contains(d.name, " ") || strings.EqualFold(d.name, "total") {
			o.note(fmt.Sprintf("line %d, %q, was taken for a heading or a total, and left out", row.Line, d.name))
			continue
		}
		o.add(d)
	}
	return nil
}

// headingUnits maps columns to the units in their headings, as in "Max (A)".
func headingUnits(table *userfile.Table, columns []userfile.Column) map[string]string {
	units := map[string]string{}
	for _, heading := range table.Header {
		at := strings.IndexAny(heading, "([")
		if at <= 0 || slices.Contains(table.Others, heading) {
			continue
		}
		for _, c := range columns {
			if c.Matches(heading) {
				units[c.Name] = strings.Trim(heading[at:], "()[] ")
			}
		}
	}
	return units
}

func (o *output) readRow(d *draft, table *userfile.Table, row userfile.Row, headed map[string]string) {
	says := func(column string, answer bool) bool {
		word := strings.ToLower(row.Text(column))
		yes, no := slices.Contains([]string{"true", "yes", "y", "1"}, word), slices.Contains([]string{"false", "no", "n", "0"}, word)
		if word != "" && !yes && !no {
			d.close("%s is %q on line %d, which is neither yes nor no", column, row.Text(column), row.Line)
		}
		return yes && answer || no && !answer
	}
	// writable = true is never written: it would open commands, and override other tables.
	if says("writable", false) || says("read_only", true) {
		d.set("writable", "false")
		return
	}
	d.permitted, d.readback = says("writable", true) || says("read_only", false), row.Text("readback")
	units := cmp.Or(row.Text("units"), headed["min"], headed["max"], headed["drive_low"], headed["drive_high"])
	numbers := readNumbers(d, row, headed, units)
	if narrowToDrive(numbers, table) {
		o.note("its range was narrowed to its drive limits", d.name)
	}
	for _, column := range numberColumns {
		if x, given := numbers[column]; given {
			d.setNumber(column, x)
		}
	}
	if units != "" && len(d.keys) > 0 { // it goes with numbers
		d.set("units", quote(units))
	}
	for _, column := range []string{"readback", "approach"} {
		if text := row.Text(column); text != "" {
			d.set(column, quote(text))
		}
	}
	if seconds, _, err := row.Number("timeout"); row.Text("timeout") != "" {
		if err != nil {
			d.set("timeout", quote(row.Text("timeout")))
		} else {
			d.set("timeout", quote(strconv.FormatFloat(seconds, 'f', -1, 64)+headed["timeout"]))
		}
	}
	if text := row.Text("allowed"); text != "" {
		readAllowed(d, text)
	}
	if says("restore", false) {
		d.set("restore", "false")
	}
}

func readNumbers(d *draft, row userfile.Row, headed map[string]string, units string) map[string]float64 {
	numbers := map[string]float64{}
	for _, column := range append([]string{"drive_low", "drive_high"}, numberColumns...) {
		x, given, err := row.Number(column)
		want := units
		if column == "max_rate" {
			want += "/s"
		}
		switch {
		case err != nil:
			d.close("%v", err)
		case given && headed[column] != "" && headed[column] != want:
			d.close("the column %s is in %q, which is not the channel's units (for a rate, a second)", column, headed[column])
		case given:
			numbers[column] = x
		}
	}
	return numbers
}

// narrowToDrive keeps min and max within the drive limits, which stand for a column that the table lacks. To EPICS, two that are equal are none.
func narrowToDrive(numbers map[string]float64, table *userfile.Table) (narrowed bool) {
	low, hasLow := numbers["drive_low"]
	high, hasHigh := numbers["drive_high"]
	if hasLow && hasHigh && low == high {
		return false
	}
	if x, given := numbers["min"]; hasLow && (!table.Has("min") || given && low > x) {
		numbers["min"], narrowed = low, given
	}
	if x, given := numbers["max"]; hasHigh && (!table.Has("max") || given && high < x) {
		numbers["max"], narrowed = high, narrowed || given
	}
	return narrowed
}

// readAllowed takes a list with |, semicolons or commas between its items. Those that look like numbers are numbers.
func readAllowed(d *draft, text string) {
	var items []string
	for _, item := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("|;,\n", c) }) {
		item = strings.TrimSpace(item)
		if x, err := strconv.ParseFloat(item, 64); err == nil && strings.Trim(item, "+-.0123456789eE") == "" {
			items = append(items, channel.FormatNumber(x))
		} else if item != "" {
			items = append(items, quote(item))
		}
	}
	for i := 1; i < len(text)-1; i++ {
		if text[i] == ',' && strings.Trim(text[i-1:i+2], "0123456789") == "," {
			d.close("a comma between digits in allowed, %q, may or may not separate two values", text)
		}
	}
	d.set("allowed", "["+strings.Join(items, ", ")+"]")
}
