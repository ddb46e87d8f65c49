package pva

import (
	"errors"
	"math"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// A sample is what Tandem uses of a normative type. Messages may carry only the
// fields that changed, so one sample lasts as long as its operation.
type sample struct {
	value            channel.Value // of a scalar or an array
	boolean          bool
	parts            []channel.Column // of a value that is a structure: an enum or a table
	labels           []string         // a table's headings
	severity         float64
	precision        int
	message, units   string
	seconds, nanos   float64
	control, display channel.Range
	frame
}

// A place is where in a normative type the decoder is.
type place uint8

const (
	elsewhere place = iota
	atTop
	inValue
	inAlarm
	inTimeStamp
	inDisplay
	inControl
	inCodec
	inDimension
)

func (p place) enter(name string) place {
	if p != atTop {
		return elsewhere
	}
	switch name {
	case "value":
		return inValue
	case "alarm":
		return inAlarm
	case "timeStamp":
		return inTimeStamp
	case "display":
		return inDisplay
	case "control":
		return inControl
	case "codec":
		return inCodec
	}
	return elsewhere
}

// keep stores a field if it is one of those that are used.
func (s *sample) keep(in place, name string, v channel.Value) {
	switch {
	case in == atTop && name == "value":
		s.value = v
	case in == atTop && name == "labels":
		s.labels = v.Texts
	case in == inValue:
		if at := slices.IndexFunc(s.parts, func(c channel.Column) bool { return c.Name == name }); at >= 0 {
			s.parts[at].Values = v
		}
	case in == inAlarm && name == "severity":
		s.severity = v.Number
	case in == inAlarm && name == "message":
		s.message = v.Text
	case in == inTimeStamp && name == "secondsPastEpoch":
		s.seconds = v.Number
	case in == inTimeStamp && (name == "nanoseconds" || name == "nanoSeconds"):
		s.nanos = v.Number
	case in == inDisplay && name == "units":
		s.units = v.Text
	case in == inDisplay && name == "precision":
		s.precision = channel.Places(v.Number)
	case in == inDisplay && name == "limitLow":
		s.display.Min = v.Number
	case in == inDisplay && name == "limitHigh":
		s.display.Max = v.Number
	case in == inControl && name == "limitLow":
		s.control.Min = v.Number
	case in == inControl && name == "limitHigh":
		s.control.Max = v.Number
	case in == inCodec && name == "name":
		s.codec = v.Text
	case in == inDimension && name == "size":
		s.sizes = append(s.sizes, v.Number)
	}
}

// newSample has the zero value in each field, which is what a server means by never sending it.
func newSample(top *node) *sample {
	s := &sample{}
	dimension, _ := top.find("dimension")
	s.isFrame = dimension != nil && dimension.element != nil
	if value, _ := top.find("value"); value != nil {
		s.value, s.boolean = channel.Value{Kind: value.kind()}, value.code == codeBoolean
		if value.code == codeStruct {
			for _, m := range value.members {
				s.parts = append(s.parts, channel.Column{Name: m.name, Values: channel.Value{Kind: m.kind()}})
			}
		}
	}
	return s
}

// kind is that of a scalar or an array of them, and otherwise none.
func (n *node) kind() channel.Kind {
	switch text := n.code.item() == codeString; {
	case text && n.code.isArray():
		return channel.KindTexts
	case text:
		return channel.KindText
	case !n.code.isNumeric():
		return ""
	case n.code.isArray():
		return channel.KindNumbers
	}
	return channel.KindNumber
}

// A decoder reads the fields of one message.
type decoder struct {
	*reader
	cache   typeCache
	changed bitSet
	into    *sample
	item    channel.Item // of the last array of numbers
	steps   int          // left; empty structures take no bytes, so the message's length bounds nothing
}

func (s *sample) decode(r *reader, top *node, cache typeCache) {
	d := decoder{reader: r, cache: cache, changed: r.bitSet(), into: s, steps: heaviestType + 16*len(r.data)}
	d.structure(top, atTop, 0, d.changed.has(0), 0)
}

func (d *decoder) structure(n *node, in place, bit int, whole bool, depth int) {
	bit++
	for _, m := range n.members {
		if d.steps--; d.steps < 0 {
			d.fail(errComplexType)
			return
		}
		if sent := whole || d.changed.has(bit); m.code == codeStruct {
			d.structure(m.node, in.enter(m.name), bit, sent, depth+1)
		} else if sent && in == atTop && m.name == "dimension" && m.code == codeStruct|formVariable {
			d.dimensions(m.element, depth+1)
		} else if sent {
			d.into.keep(in, m.name, d.field(m.node, in != elsewhere, depth+1))
			if in == atTop && m.name == "value" {
				d.into.item = d.item
			}
		}
		bit += m.bits
	}
}

// field reads all of a field. It returns a value only if one is wanted and there is one to give.
func (d *decoder) field(n *node, wanted bool, depth int) channel.Value {
	switch {
	case d.err != nil || n == nil:
	case depth > 2*tallestType:
		d.fail(errComplexType)
	case n.code == codeStruct:
		d.structure(n, elsewhere, 0, true, depth)
	case n.code == codeAny:
		return d.field(d.cache.read(d.reader, 0), wanted, depth+1)
	case n.code == codeUnion:
		if choice := d.size(); choice >= len(n.members) {
			d.fail(errors.New("a union has no such member"))
		} else if choice >= 0 {
			return d.field(n.members[choice].node, wanted, depth+1)
		}
	case n.element != nil:
		for range d.count(1) {
			if d.byte() != 0 {
				d.field(n.element, false, depth+1)
			}
		}
	case n.code.isArray():
		return d.array(n, wanted)
	case n.code == codeString && !wanted:
		d.rawText()
	case n.code == codeString:
		return channel.Text(d.text())
	default:
		return channel.Number(d.number(n.code))
	}
	return channel.Value{}
}

func (d *decoder) array(n *node, wanted bool) channel.Value {
	count := n.bound
	if n.code&formMask != formFixed {
		count = max(d.size(), 0)
	}
	item := n.code.item()
	count = d.fits(count, item.width()) // a string's code has the width 1, which is its least
	switch {
	case item == codeString && !wanted:
		for range count {
			d.rawText()
		}
	case item == codeString:
		texts := make([]string, count)
		for i := range texts {
			texts[i] = d.text()
		}
		return channel.Texts(texts)
	case !wanted:
		d.take(count * item.width())
	default:
		d.item = item.arrayItem()
		numbers := d.item.Decode(d.take(count*item.width()), d.big)
		for i := 0; item == codeBoolean && i < count; i++ {
			numbers[i] = min(numbers[i], 1)
		}
		return channel.Numbers(numbers)
	}
	return channel.Value{}
}

func (r *reader) number(c code) float64 {
	switch raw := r.uint(c.width()); {
	case c == codeDouble:
		return math.Float64frombits(raw)
	case c == codeFloat:
		return channel.Shorten32(math.Float32frombits(uint32(raw)))
	case c == codeBoolean:
		return float64(min(raw, 1))
	case c.isSigned():
		spare := 64 - 8*c.width()
		return float64(int64(raw<<spare) >> spare)
	default:
		return float64(raw)
	}
}

func (s *sample) part(name string) channel.Value {
	for _, part := range s.parts {
		if part.Name == name {
			return part.Values
		}
	}
	return channel.Value{}
}

// states returns the labels of an enum or a boolean.
func (s *sample) states() (labels []string, isEnum bool) {
	if s.boolean {
		return []string{"false", "true"}, true
	}
	choices := s.part("choices")
	return choices.Texts, choices.Kind == channel.KindTexts && s.part("index").Kind == channel.KindNumber
}

// current returns the value. With long, an array of bytes is text.
func (s *sample) current(long bool) channel.Value {
	notColumn := func(c channel.Column) bool {
		return c.Values.Kind != channel.KindNumbers && c.Values.Kind != channel.KindTexts
	}
	switch labels, isEnum := s.states(); {
	case isEnum && s.boolean:
		return channel.Enum(int(s.value.Number), labels)
	case isEnum:
		return channel.Enum(int(s.part("index").Number), labels)
	case len(s.parts) > 0 && !slices.ContainsFunc(s.parts, notColumn):
		columns := slices.Clone(s.parts)
		for i := range columns {
			if len(s.labels) == len(columns) && s.labels[i] != "" {
				columns[i].Name = s.labels[i]
			}
		}
		return channel.Value{Kind: channel.KindTable, Columns: columns}
	case long && s.value.Kind == channel.KindNumbers:
		var text []byte
		for i := 0; i < len(s.value.Numbers) && s.value.Numbers[i] != 0; i++ {
			text = append(text, byte(int(s.value.Numbers[i])))
		}
		return channel.Text(string(text))
	}
	return s.value
}

func (s *sample) reading(long bool) (channel.Reading, error) {
	reading := channel.Reading{
		Value: s.current(long), Units: s.units, Severity: epics.Severity(int(s.severity)), Disabled: s.message == "DISABLE",
		Precision: s.precision,
	}
	if reading.Value.IsZero() && s.isFrame { // a camera that has taken no frame yet
		reading.Value = channel.Numbers(nil)
	}
	if reading.Value.IsZero() {
		return channel.Reading{}, errors.New("it has no value field that is a scalar, an array, an enum or a table")
	}
	if err := s.describe(&reading); err != nil {
		return channel.Reading{}, err
	}
	if s.message != "NO_ALARM" {
		reading.Status = s.message
	}
	const year9999 = 253370764800 // later stamps cannot be written as JSON
	if never := s.nanos == 0 && s.seconds == epics.Epoch; !never && s.seconds > 0 && s.seconds < year9999 && math.Abs(s.nanos) < 1<<32 {
		reading.Time = time.Unix(int64(s.seconds), int64(s.nanos))
	}
	return reading, nil
}
