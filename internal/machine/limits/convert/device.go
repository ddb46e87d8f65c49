package convert

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/machine/channel"
)

// The roles of a channel. One of which nothing is known has "".
const (
	Setting = "setting"
	Reading = "reading"
)

// A Device is what the catalog and a channel's server say of it.
type Device struct {
	Channel  string       `json:"channel"`
	Pattern  string       `json:"pattern,omitempty" doc:"The pattern that it was found by."`
	Role     string       `json:"role,omitempty" enum:"setting,reading" doc:"Absent if nothing says which it is."`
	Readback string       `json:"readback,omitempty"`
	Info     channel.Info `json:"info"`
}

// Survey looks channels and patterns up. It leaves out a pattern that matches nothing.
type Survey func(names []string) ([]Device, error)

// RoleOfRecord is the role that an EPICS record's type gives its value. A waveform or a calcout can have either.
func RoleOfRecord(recordType string) string {
	switch recordType {
	case "ao", "aao", "bo", "int64out", "longout", "lso", "mbbo", "mbboDirect", "motor", "stringout":
		return Setting
	case "ai", "aai", "bi", "calc", "compress", "histogram", "int64in", "longin", "lsi", "mbbi", "mbbiDirect", "sel", "stringin", "subArray":
		return Reading
	}
	return ""
}

// namedAsReading finds the usual endings of a readback's name.
var namedAsReading = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)[-_:.](rbv?|rdbk|readback|mon)$`) })

// ReadbackNames lists what a setpoint's readback would be called, by the usual conventions.
func ReadbackNames(setpoint string) (names []string) {
	for _, endings := range [][2]string{{"", "_RBV"}, {"SETI", "I"}, {"SP", "RB"}, {"SP", "I"}, {"_SET", ""}, {"SET", "GET"}} {
		if stem, fits := strings.CutSuffix(setpoint, endings[0]); fits {
			names = append(names, stem+endings[1])
		}
	}
	return names
}

// keepSettings closes the tables of readings, and gives each setting its readback.
//
// A list that holds readings was not written as a list of permissions. In such a list, a table stays open
// only if something says that its channel is a setting.
func (o *output) keepSettings(survey Survey) error {
	found, err := o.lookUp(survey)
	if err != nil {
		return err
	}
	named := o.rolesByName()
	var unknown []*draft
	for _, d := range o.drafts {
		if d.has("writable") || d.closed != "" {
			continue
		}
		devices := o.closeMatchedReadings(found[d.name])
		known := roleOf(devices)
		switch isReading := known == Reading || named[d.name] == Reading; {
		case isReading && d.permitted:
			o.note("the file says that it may be written, though it seems to be a reading", d.name)
		case isReading:
			o.closeReading(d)
			o.holdsReadings = true
		case known == Setting:
			o.pair(d, devices)
		case !o.permissions && !d.permitted:
			unknown = append(unknown, d)
		}
	}
	for _, d := range unknown {
		if o.holdsReadings && named[d.name] != Setting {
			d.close("the file lists readings too, and neither the catalog nor the device says that this is a setting")
		} else {
			o.note("writable on the file's word alone: neither the catalog nor the device says that it is a setting", d.name)
		}
	}
	return nil
}

// rolesByName is what the file itself shows: a setpoint is listed with its readback, and a readback is named like one.
func (o *output) rolesByName() map[string]string {
	roles := map[string]string{}
	var readings []string
	for _, d := range o.drafts {
		readbacks := slices.DeleteFunc(ReadbackNames(d.name), func(name string) bool { return o.byName[name] == nil })
		if d.readback != "" && d.readback != d.name {
			readbacks = append(readbacks, d.readback)
		}
		if readings = append(readings, readbacks...); len(readbacks) > 0 || d.has("allowed") {
			roles[d.name] = Setting
		}
		if namedAsReading().MatchString(d.name) {
			readings = append(readings, d.name)
		}
	}
	for _, name := range readings {
		roles[name] = Reading
	}
	return roles
}

func (o *output) closeReading(d *draft) {
	d.keys = []string{"writable = false # a reading"}
	o.note("not writable, because it is a reading", d.name)
}

// closeMatchedReadings adds a table for each reading that a pattern would open, and returns the other devices.
func (o *output) closeMatchedReadings(devices []Device) (others []Device) {
	for _, device := range devices {
		isReading := device.Role == Reading || namedAsReading().MatchString(device.Channel)
		if d := (&draft{name: channel.Literal(device.Channel)}); device.Pattern == "" || !isReading {
			others = append(others, device)
		} else if o.byName[d.name] == nil {
			o.closeReading(d)
			o.add(d)
		}
	}
	return others
}

// lookUp gives the devices behind each table that is open.
func (o *output) lookUp(survey Survey) (map[string][]Device, error) {
	var names []string
	for _, d := range o.drafts {
		if !d.has("writable") && d.closed == "" {
			names = append(names, d.name)
		}
	}
	found := map[string][]Device{}
	if survey == nil || len(names) == 0 {
		return found, nil
	}
	devices, err := survey(names)
	for _, device := range devices {
		name := cmp.Or(device.Pattern, device.Channel)
		found[name] = append(found[name], device)
	}
	return found, err
}

// roleOf is Reading if any of the devices is one, and Setting if all are.
func roleOf(devices []Device) string {
	if slices.ContainsFunc(devices, func(d Device) bool { return d.Role == Reading }) {
		return Reading
	}
	if len(devices) == 0 || slices.ContainsFunc(devices, func(d Device) bool { return d.Role != Setting }) {
		return ""
	}
	return Setting
}

func (o *output) pair(d *draft, devices []Device) {
	switch first := devices[0]; {
	case d.has("readback") || first.Info.ReadsBack || first.Info.Motor != nil:
	case first.Pattern == "" && first.Readback != "" && !strings.ContainsAny(first.Readback, "*?"):
		d.set("readback", quote(first.Readback))
	default:
		o.note("it has no readback, so a write is confirmed only by the setpoint itself", d.name)
	}
}
