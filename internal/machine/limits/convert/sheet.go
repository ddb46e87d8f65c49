package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

// namingColumns may each name a row's channel. An earlier one is the better choice.
var namingColumns = []userfile.Column{
	{Name: "set pv", Synonyms: []string{"setpoint pv", "write pv", "sp pv", "setpoint channel"}},
	{Name: "setpoint", Synonyms: []string{"sp"}},
	{Name: "channel", Synonyms: []string{"channel name", "attribute", "pattern"}},
	{Name: "pv", Synonyms: []string{"pv name", "epics pv", "epics pv name", "process variable"}},
	{Name: "address"},
	{Name: "name"},
}

func sheetColumns() []userfile.Column {
	column := func(name string, synonyms ...string) userfile.Column {
		return userfile.Column{Name: name, Synonyms: synonyms}
	}
	anyNaming := userfile.Column{Name: "channel", Synonyms: []string{"pv", "name", "setpoint"}, Required: true, Accepts: func(heading string) bool {
		return slices.ContainsFunc(namingColumns, func(c userfile.Column) bool { return c.Matches(heading) })
	}}
	return slices.Concat(namingColumns, []userfile.Column{
		anyNaming,
		column("min", "minimum", "min value", "min limit", "low", "low limit", "lower", "lower limit", "lower lim"),
		column("max", "maximum", "max value", "max limit", "high", "high limit", "upper", "upper limit", "upper lim"),
		column("drive_low", "drvl", "drive min", "drive low limit", "low drive limit"),
		column("drive_high", "drvh", "drive max", "drive high limit", "high drive limit"),
		column("units", "unit", "egu"),
		column("max_step", "maximum step", "max step size", "step", "step size"),
		column("max_rate", "maximum rate", "rate", "ramp rate", "max ramp rate", "slew rate"),
		column("readback", "readback pv", "readback channel", "get pv", "read pv", "rbv", "rbv pv", "rb", "rb pv"),
		column("allowed", "allowed values"),
		column("writable", "writeable"),
		column("read_only"), column("tolerance"), column("timeout"), column("restore"), column("approach"), column("overshoot"),
		column("description", "desc"), column("comment", "comments", "note", "notes"),
	})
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
	naming := namingColumn(table)
	if naming == "" {
		return Bad.New("%s lists no channels: no column headed channel, pv, name or setpoint holds names", name)
	}
	headed := headingUnits(table, columns)
	// Two ranges for each channel are a record's fields, which readings have too.
	o.holdsReadings = table.Has("drive_high") && table.Has("max")
	for _, row := range table.Rows {
		d := &draft{name: row.Text(naming), comment: strings.TrimSpace(row.Text("description") + " " + row.Text("comment"))}
		if d.name == "" {
			o.note(fmt.Sprintf("line %d names no channel, and was left out", row.Line))
			continue
		}
		o.readRow(d, table, row, headed)
		if len(d.keys) == 0 && d.closed == "" && strings.Contains(d.name, " ") || strings.EqualFold(d.name, "total") {
			o.note(fmt.Sprintf("line %d, %q, was taken for a heading or a total, and left out", row.Line, d.name))
			continue
		}
		closeForUnknownColumns(d, table, row)
		o.add(d)
	}
	return nil
}

// namingColumn goes by the cells too, since "channel" may number the rows, "name" be the device's, and "setpoint" hold values.
func namingColumn(table *userfile.Table) string {
	if table.Has("set pv") { // also if it is empty, which says that no row is a setting
		return "set pv"
	}
	for _, looksRight := range []func(string) bool{isQualifiedName, isName} {
		for _, c := range namingColumns {
			filled, fitting := 0, 0
			for _, row := range table.Rows {
				if cell := row.Text(c.Name); looksRight(cell) {
					filled, fitting = filled+1, fitting+1
				} else if !userfile.IsPlaceholder(cell) {
					filled++
				}
			}
			if fitting > 0 && 2*fitting >= filled {
				return c.Name
			}
		}
	}
	return ""
}

// isName is false of a number, of an answer and of an empty cell.
func isName(cell string) bool {
	_, notNumber := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	isAnswer := slices.Contains([]string{"yes", "no", "true", "false"}, strings.ToLower(cell))
	return notNumber != nil && !isAnswer && !userfile.IsPlaceholder(cell)
}

func isQualifiedName(cell string) bool { return isName(cell) && strings.ContainsAny(cell, ":/") }

var (
	limitHeading  = regexp.MustCompile(`(?i)(^|[^a-z])(min|max|minimum|maximum|lower|upper|limits?|lim|step|slew|ramp|range)($|[^a-z])`)
	alarmHeading  = regexp.MustCompile(`(?i)alarm|warn|display`)
	readOnlyWords = []string{"r", "ro", "readonly", "readback", "reading"}
)

// closeForUnknownColumns closes a table that could be looser than its row.
func closeForUnknownColumns(d *draft, table *userfile.Table, row userfile.Row) {
	for at, cell := range row.Cells[:min(len(row.Cells), len(table.Header))] {
		switch heading := table.Header[at]; {
		case d.has("writable") || userfile.IsPlaceholder(cell) || !slices.Contains(table.Others, heading):
		case limitHeading.MatchString(heading) && !alarmHeading.MatchString(heading):
			d.close("the column %q is not known, and may be a limit", heading)
		case !d.permitted && slices.Contains(readOnlyWords, userfile.Heading(cell)):
			d.close("the column %q says %q", heading, cell)
		}
	}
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
	d.permitted = says("writable", true) || says("read_only", false)
	if readback := row.Text("readback"); isName(readback) {
		d.readback = readback
	} else if !userfile.IsPlaceholder(readback) {
		o.note("its readback is not a channel's name, and was not carried over", d.name)
	}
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
	if d.readback != "" {
		d.set("readback", quote(d.readback))
	}
	if text := row.Text("approach"); text != "" {
		d.set("approach", quote(text))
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
