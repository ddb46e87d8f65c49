package epics

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
)

// longestString is what an IOC carries of a text that is not asked for with $.
const longestString = 39

// A record is what was learnt about a channel and the fields beside it. An IOC reports
// success for writes that it clamps, cuts or ignores, so these rules must find them first.
type record struct {
	spelling
	described Description
	actual    string           // from NAME; "" if the server has no record fields
	fields    map[string]field // the companions
}

// companions lists the fields that bear on a write, apart from NAME. Those that every record has come first,
// since a refusal of one of them shows a gateway.
func (r record) companions() []string {
	names := []string{"DISP", "DISA", "DISV"}
	kind := r.described.Kind
	if kind == channel.KindText && !r.long {
		names = append(names, r.field+"$")
	}
	if r.field != "VAL" && slices.Contains(motorDrives, r.field) {
		return append(names, "RTYP", "OMSL")
	}
	if r.field != "VAL" {
		return names
	}
	if kind == channel.KindNumber {
		names = append(names, "RTYP")
	}
	names = append(names, "OMSL", "SIMM")
	switch kind {
	case channel.KindNumber:
		return append(names, "DRVL", "DRVH", "OROC", "FTVL")
	case channel.KindNumbers, channel.KindTexts:
		return append(names, "NELM", "FTVL")
	case channel.KindText:
		return append(names, "SIZV")
	}
	return names
}

func (r record) number(name string) float64 { return r.fields[name].Value.Number }
func (r record) text(name string) string    { return r.fields[name].Value.Text }

func (r record) judge() channel.Info {
	info := r.described.Info
	info.Canonical, info.Labels = r.canonical(r.actual), slices.Clone(info.Labels)
	info.Obstacle, info.Caveat = cmp.Or(info.Obstacle, r.obstacle()), r.caveat()
	if info.Kind == channel.KindNumber || info.Kind == channel.KindNumbers {
		info.Drive, info.Integer = r.drive(), r.integer()
	}
	if info.MaxItems == 0 {
		info.MaxItems = int(r.number("NELM"))
	}
	if info.Kind == channel.KindText || info.Kind == channel.KindTexts {
		info.MaxBytes = r.maxBytes()
	}
	if r.isMotor() {
		r.describeMotor(&info)
	}
	return info
}

func (r record) obstacle() string {
	switchesRecord := slices.Contains([]string{"DISP", "DISA", "DISV", "SDIS"}, r.field)
	switch {
	case r.filtered:
		return "its name has a channel filter, which can hide what a write changes"
	case r.number("DISP") != 0 && r.field != "DISP":
		return "its record has writes switched off (DISP is set)"
	case r.fields["DISA"].exists() && r.fields["DISV"].exists() && r.number("DISA") == r.number("DISV") && !switchesRecord:
		return "its record is disabled (DISA equals DISV), so a write would not reach the device"
	case r.text("OMSL") == "closed_loop":
		return "its record takes its value from another channel (OMSL is closed_loop)"
	case len(r.text(r.field+"$")) > max(r.maxBytes(), longestString):
		return fmt.Sprintf("its text is longer than the %d bytes that can be written to it this way, and could not be put back", r.maxBytes())
	}
	return ""
}

func (r record) caveat() string {
	var caveats []string
	if r.actual == "" {
		caveats = append(caveats, "its server shows no record fields, so it may be an alias, disabled or rate-limited without Tandem knowing")
	}
	if step := r.number("OROC"); step != 0 {
		caveats = append(caveats, "its output moves by at most "+channel.FormatNumber(step)+" each time the record processes (OROC), so it can lag the setpoint")
	}
	if r.number("SIMM") != 0 {
		caveats = append(caveats, "its record is in simulation mode (SIMM), so a write does not reach the device")
	}
	return strings.Join(caveats, "; ")
}

// drive trusts only DRVL and DRVH on a record: for want of them, an IOC gives the display
// range or the type's as control limits. Elsewhere control limits count if they are no such copy.
func (r record) drive() *channel.Range {
	limits := channel.Range{Min: r.number("DRVL"), Max: r.number("DRVH")}
	if r.actual == "" && !r.fields["DRVH"].exists() && r.described.Control != r.described.Display {
		limits = r.described.Control
	}
	if limits.Min < limits.Max {
		// An infinite limit could not be stored as JSON.
		return &channel.Range{Min: max(limits.Min, -math.MaxFloat64), Max: min(limits.Max, math.MaxFloat64)}
	}
	return nil
}

// integer uncovers the types that Channel Access presents as wider ones.
func (r record) integer() *channel.Range {
	var stored *channel.Range
	switch cmp.Or(r.text("FTVL"), r.text("RTYP")) {
	case "CHAR":
		stored = Whole(8, true)
	case "USHORT", "mbbo", "mbbi":
		stored = Whole(16, false)
	case "ULONG":
		stored = Whole(32, false)
	case "INT64", "int64out", "int64in":
		stored = Whole(64, true)
	case "UINT64":
		stored = Whole(64, false)
	}
	if carried := r.described.Integer; carried != nil && stored != nil {
		return &channel.Range{Min: max(carried.Min, stored.Min), Max: min(carried.Max, stored.Max)}
	}
	return cmp.Or(stored, r.described.Integer)
}

func (r record) maxBytes() int {
	limits := []int{r.described.MaxBytes, r.fields[r.field+"$"].maxBytes, int(r.number("SIZV")) - 1}
	whole := r.fields[r.field+"$"]
	if whole.exists() { // longer text is written under that name
		limits = limits[1:]
	}
	if sized := slices.Max(limits) > 0; r.actual != "" && (!r.long && !whole.exists() || !sized) {
		limits = append(limits, longestString)
	}
	if limits = slices.DeleteFunc(limits, func(n int) bool { return n <= 0 }); len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}
