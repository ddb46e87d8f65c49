package tango

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// AttrWriteType and AttrDataFormat.
const (
	readOnly, readWithWrite, writeOnly, readWrite = 0, 1, 2, 3
	scalar, spectrum                              = 0, 1
)

// A member is what a device says about one of its attributes or commands. It never changes.
type member struct {
	name        string // as the device spells it
	description string
	root        string // the attribute that this one forwards to, if any
	access      int
	format      int
	numeric     *numeric // nil for text, and for a command without an argument
	unreadable  bool
	precision   int
	info        channel.Info // without Canonical and Server
	asked       time.Time
}

// specified drops the words that TANGO puts where a property has no value.
func specified(property string) string {
	switch strings.ToLower(property) {
	case "not specified", "no unit", "no description", "none":
		return ""
	}
	return property
}

// precisionOf reads the decimal places from a format such as %8.3f. TANGO gives %6.2f to every
// floating-point attribute that sets none, so that one says nothing.
func precisionOf(format string) int {
	_, ending, _ := strings.Cut(format, ".")
	digits, fixed := strings.CutSuffix(ending, "f")
	places, err := strconv.Atoi(digits)
	if err != nil || !fixed || format == "%6.2f" {
		return 0
	}
	return channel.Places(float64(places))
}

// readAttributes reads an AttributeConfigList_5, or else an AttributeConfigList_3.
func readAttributes(d *giop.Decoder, version5 bool, charset channel.Charset) []*member {
	members := make([]*member, d.Count(64))
	skipTexts := func(single, lists int) {
		d.SkipTexts(single)
		for range lists {
			d.SkipTexts(d.Count(5))
		}
	}
	for i := range members {
		m := &member{name: d.Text(), access: d.Long(), format: d.Long(), asked: time.Now()}
		code := d.Long()
		if version5 {
			d.Uint(2) // memorized and mem_init
		}
		capacity, _ := d.Long(), d.Long()
		m.description = specified(d.TextIn(charset))
		d.SkipTexts(1) // label
		m.info.Units = specified(d.TextIn(charset))
		d.SkipTexts(2) // standard_unit and display_unit
		m.precision = precisionOf(d.Text())
		low, high, partner := specified(d.Text()), specified(d.Text()), d.Text()
		d.Long() // level
		var labels []string
		if version5 {
			m.root = specified(d.Text())
			for range d.Count(5) {
				labels = append(labels, d.TextIn(charset))
			}
		}
		skipTexts(6, 1) // alarms
		skipTexts(2, 1) // change events
		skipTexts(1, 1) // periodic events
		skipTexts(3, 3) // archive events, extensions and sys_extensions

		m.unreadable = !m.setType(code, labels)
		m.setDrive(low, high)
		if m.format == spectrum {
			m.info.MaxItems = capacity
		}
		switch {
		case m.unreadable:
			m.info.Obstacle = "its TANGO type (number " + strconv.Itoa(code) + ") is not supported"
		case m.access == readWithWrite:
			m.info.Obstacle = "it is read-only, and its setpoint is the attribute " + partner
		case m.access != writeOnly && m.access != readWrite:
			m.info.Obstacle = "it is read-only"
		case m.format != scalar && m.format != spectrum:
			m.info.Obstacle = "it is an image, which Tandem does not write"
		}
		members[i] = m
	}
	return members
}

// readCommand reads a DevCmdInfo.
func readCommand(d *giop.Decoder) *member {
	m := &member{name: d.Text(), asked: time.Now(), info: channel.Info{Command: true}}
	d.Long() // cmd_tag
	// A command's enum comes without labels, so nobody could approve its meaning.
	if code := d.Long(); code != devVoid && (code == devEnum || !m.setType(code, nil)) {
		m.info.Kind, m.info.Obstacle = channel.KindNumbers, "its argument is not a single number, text, boolean or state"
	}
	return m
}

// setType reports whether the type is one that Tandem knows.
func (m *member) setType(code int, labels []string) bool {
	switch code {
	case devBoolean:
		labels = booleans
	case devState:
		labels = states
	case devEnum:
	default:
		labels = nil
	}
	m.numeric = findNumeric(func(t numeric) bool { return t.code == code })
	switch single := m.format == scalar; {
	case m.numeric == nil && single:
		m.info.Kind = channel.KindText
	case m.numeric == nil:
		m.info.Kind = channel.KindTexts
	case single && (labels != nil || code == devEnum):
		m.info.Kind, m.info.Labels = channel.KindEnum, labels
	case labels != nil:
		m.info.Kind, m.info.Integer = channel.KindNumbers, &channel.Range{Max: float64(len(labels) - 1)}
	default:
		m.info.Kind, m.info.Integer, m.info.Single = channel.KindNumbers, m.numeric.whole(), m.numeric.float && m.numeric.size == 4
		if single {
			m.info.Kind = channel.KindNumber
		}
	}
	return m.numeric != nil || code == devString || code == constDevString
}

// setDrive leaves an end that is not given at the end of the type. The server holds a
// write to its limits in any case, so one that cannot be parsed is only unknown.
func (m *member) setDrive(low, high string) {
	drive := *cmp.Or(m.info.Integer, &channel.Range{Min: -math.MaxFloat64, Max: math.MaxFloat64})
	take := func(text string, end *float64) {
		if x, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && channel.Finite(x) {
			*end, m.info.Drive = x, &drive
		}
	}
	take(low, &drive.Min)
	take(high, &drive.Max)
}
