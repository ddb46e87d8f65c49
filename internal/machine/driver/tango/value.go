package tango

import (
	"errors"
	"os"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// fromDevice is the DevSource that passes by the server's polling cache.
const fromDevice = 0

// identify writes a ClntIdent, which a server compares with the holder of a device's lock.
func identify(e *giop.Encoder) { e.Longs(0, os.Getpid()) }

// A sample is an AttributeValue_4.
type sample struct {
	name       string
	branch     int
	numbers    []float64 // what was read, and then what is set
	texts      []string
	quality    int
	stamp      time.Time
	read, set  int // how many items each has
	rows       int // of an image that was read
	complaints failure
}

func readSample(d *giop.Decoder) (s sample) {
	s.branch = d.Long()
	switch t := findNumeric(func(t numeric) bool { return t.branch == s.branch }); {
	case t != nil:
		s.numbers = make([]float64, d.Count(t.size))
		for i := range s.numbers {
			s.numbers[i] = t.read(d)
		}
	case s.branch == branchString:
		s.texts = d.Texts()
	case s.branch == branchDeviceState:
		s.numbers = []float64{float64(d.Long())}
	case s.branch == branchEncoded:
		d.SkipTexts(2 * d.Count(8))
	case s.branch == branchNoData:
		d.Uint(1)
	default:
		d.Fail("a value has an unknown type")
	}
	s.quality = d.Long()
	d.Long() // data_format
	seconds, microseconds, _ := d.Uint(4), d.Long(), d.Long()
	if seconds != 0 {
		s.stamp = time.Unix(int64(seconds), int64(microseconds)*1000)
	}
	s.name = d.Text()
	columns, rows := d.Long(), d.Long()
	s.read, s.rows = columns*max(rows, 1), rows
	s.set, s.complaints = d.Long()*max(d.Long(), 1), readFailure(d)
	return s
}

var errChanged = errors.New("its value does not agree with the type and size that the device declares")

// reading interprets a sample of the attribute.
func (m *member) reading(s sample) (channel.Reading, error) {
	r := channel.Reading{Units: m.info.Units, Time: s.stamp, Precision: m.precision}
	switch s.quality {
	case 0:
		r.Severity = channel.NoAlarm
	case 2:
		r.Severity, r.Status = channel.Major, "ALARM"
	case 3:
		r.Severity, r.Status = channel.NoAlarm, "CHANGING"
	case 4:
		r.Severity, r.Status = channel.Minor, "WARNING"
	default:
		r.Severity, r.Status = channel.Invalid, "INVALID"
	}
	total := len(s.numbers) + len(s.texts)
	switch {
	case len(s.complaints) > 0:
		return r, s.complaints
	case r.Severity == channel.Invalid && total == 0:
		return r, nil // TANGO sends no value with this quality
	case m.numeric == nil && s.branch != branchString,
		m.numeric != nil && s.branch != m.numeric.branch && (m.numeric.code != devState || s.branch != branchDeviceState):
		return r, errChanged
	case m.access == readOnly || m.access == writeOnly && total != s.read+s.set:
		s.read, s.set = total, total // the one value is sent once
	case s.read < 0 || s.set < 0 || s.read+s.set != total:
		return r, errChanged
	}
	if m.format == scalar && (s.read != 1 || s.set != 1) {
		return r, errChanged
	}
	r.Value = m.value(s, 0, s.read)
	if r.Value.Kind == channel.KindNumbers {
		r.Item = m.numeric.item()
		if s.rows > 0 && s.read > 0 && s.read%s.rows == 0 {
			r.Shape = []int{s.rows, s.read / s.rows}
		}
	}
	if m.access != readOnly {
		r.Set = m.value(s, total-s.set, total)
		r.Unset = m.isPlaceholder(r.Set) && (m.access == writeOnly || !r.Set.Equal(r.Value))
	}
	return r, nil
}

func (m *member) value(s sample, from, to int) channel.Value {
	switch m.info.Kind {
	case channel.KindNumber:
		return channel.Number(s.numbers[from])
	case channel.KindEnum:
		return channel.Enum(int(s.numbers[from]), m.info.Labels)
	case channel.KindText:
		return channel.Text(s.texts[from])
	case channel.KindTexts:
		return channel.Texts(s.texts[from:to:to])
	default:
		return channel.Numbers(s.numbers[from:to:to])
	}
}

// writeAttribute writes the arguments of write_attributes_4 for a value that fits.
func (m *member) writeAttribute(e *giop.Encoder, v channel.Value) {
	numbers, texts := v.Numbers, v.Texts
	switch v.Kind {
	case channel.KindNumber, channel.KindEnum:
		numbers = []float64{v.Number}
	case channel.KindText:
		texts = []string{v.Text}
	}
	e.Longs(1)
	if m.numeric == nil {
		e.Longs(branchString)
		e.Texts(texts)
	} else {
		e.Longs(m.numeric.branch, len(numbers))
		for _, x := range numbers {
			m.numeric.write(e, x)
		}
	}
	e.Longs(0, m.format, 0, 0, 0) // VALID, and no time
	e.Text(m.name)
	items := len(numbers) + len(texts)
	e.Longs(items, 0, items, 0, 0) // r_dim, w_dim and no errors
	identify(e)
}

// writeCommand writes the arguments of command_inout_4 for a value that fits.
func (m *member) writeCommand(e *giop.Encoder, v channel.Value) {
	e.Text(m.name)
	switch {
	case v.IsZero():
		e.Longs(kindNull)
	case m.numeric == nil:
		e.Longs(kindString, 0) // unbounded
		e.Text(v.Text)
	default:
		e.Longs(m.numeric.kind)
		if m.numeric.kind == kindEnum {
			state := giop.Encoder{Bytes: []byte{0}} // an encapsulation starts with its byte order
			state.Text("IDL:Tango/DevState:1.0")
			state.Text("DevState")
			state.Texts(states)
			e.Octets(state.Bytes)
		}
		m.numeric.write(e, v.Number)
	}
	e.Longs(fromDevice)
	identify(e)
}

// isPlaceholder reports whether a set value is the one that a server gives until the first write,
// whatever the hardware is set to.
func (m *member) isPlaceholder(set channel.Value) bool {
	switch {
	case set.IsZero():
		return false
	case m.numeric == nil:
		return set.Text == "Not initialised" || slices.Equal(set.Texts, []string{"Not initialised"})
	}
	placeholder := 0.0
	switch m.numeric.code {
	case devBoolean:
		placeholder = 1
	case devState:
		placeholder = float64(slices.Index(states, "UNKNOWN"))
	}
	if set.Kind == channel.KindNumbers {
		return len(set.Numbers) == 0 || slices.Equal(set.Numbers, []float64{placeholder})
	}
	return set.Number == placeholder
}
