package ca

import (
	"errors"
	"math"
	"strconv"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// A dbr is one of the protocol's seven plain types.
type dbr uint16

const (
	dbrString dbr = iota
	dbrShort
	dbrFloat
	dbrEnum
	dbrChar
	dbrLong
	dbrDouble
)

// Adding these to a plain type asks for the value with its alarm and time, or with its limits and labels.
const (
	withTime    = 14
	withControl = 28
)

const (
	stringSize = 40
	unitsSize  = 8
	labelSize  = 26
	mostLabels = 16
)

// size is that of one item.
func (t dbr) size() int { return [...]int{stringSize, 2, 4, 2, 1, 4, 8}[t] }

// item is the type of an array's numbers.
func (t dbr) item() channel.Item {
	return [...]channel.Item{"", channel.Int16, channel.Float32, channel.Uint16, channel.Uint8, channel.Int32, channel.Float64}[t]
}

// valueOffset is where the items start in a reply withTime, after the padding of db_access.h.
func (t dbr) valueOffset() int { return [...]int{12, 14, 12, 14, 15, 12, 16}[t] }

func (t dbr) number(data []byte) float64 {
	switch t {
	case dbrShort:
		return float64(int16(wire.Uint16(data)))
	case dbrFloat:
		return channel.Shorten32(math.Float32frombits(wire.Uint32(data)))
	case dbrEnum:
		return float64(wire.Uint16(data))
	case dbrChar:
		return float64(data[0])
	case dbrLong:
		return float64(int32(wire.Uint32(data)))
	}
	return math.Float64frombits(wire.Uint64(data))
}

func (t dbr) putNumber(data []byte, x float64) {
	switch t {
	case dbrShort, dbrEnum:
		wire.PutUint16(data, uint16(int32(x)))
	case dbrFloat:
		wire.PutUint32(data, math.Float32bits(float32(x)))
	case dbrChar:
		data[0] = byte(x)
	case dbrLong:
		wire.PutUint32(data, uint32(int32(x)))
	default:
		wire.PutUint64(data, math.Float64bits(x))
	}
}

// A shape is a channel's type, which is fixed while it is connected, and its metadata.
type shape struct {
	native   dbr
	capacity uint32
	long     bool // the name ends in $

	units            string
	precision        int
	labels           []string
	control, display channel.Range
}

func (s *shape) kind() channel.Kind {
	switch array := s.capacity != 1; {
	case s.native == dbrString && array:
		return channel.KindTexts
	case s.native == dbrString, s.native == dbrChar && s.long && array:
		return channel.KindText
	case array:
		return channel.KindNumbers
	case s.native == dbrEnum:
		return channel.KindEnum
	}
	return channel.KindNumber
}

func (s *shape) describe() epics.Description {
	info := channel.Info{Kind: s.kind(), Units: s.units, Single: s.native == dbrFloat}
	switch {
	case s.native == dbrString:
		info.MaxBytes = stringSize - 1
	case info.Kind == channel.KindText:
		info.MaxBytes = int(s.capacity) - 1
	case info.Kind == channel.KindEnum:
		info.Labels = s.labels
	case s.native != dbrFloat && s.native != dbrDouble:
		info.Integer = epics.Whole(8*s.native.size(), s.native == dbrShort || s.native == dbrLong)
	}
	if info.Kind == channel.KindNumbers || info.Kind == channel.KindTexts {
		info.MaxItems, info.Chars = int(s.capacity), s.native == dbrChar
	}
	return epics.Description{Info: info, Control: s.control, Display: s.display}
}

var errShortReply = errors.New("the server's reply is too short for its type")

// learn takes the metadata from a reply withControl.
func (s *shape) learn(payload []byte) error {
	if s.native == dbrEnum {
		if len(payload) < 6+mostLabels*labelSize {
			return errShortReply
		}
		s.labels = make([]string, min(wire.Uint16(payload[4:]), mostLabels))
		for i := range s.labels {
			s.labels[i] = cString(payload[6+i*labelSize:][:labelSize])
		}
		return nil
	}
	start, size := 4, s.native.size()
	if s.native == dbrFloat || s.native == dbrDouble {
		start += 4 // the precision
	}
	if len(payload) < start+unitsSize+8*size {
		return errShortReply
	}
	limit := func(i int) float64 { return s.native.number(payload[start+unitsSize+i*size:]) }
	if start > 4 {
		s.precision = channel.Places(dbrShort.number(payload[4:]))
	}
	s.units = cString(payload[start:][:unitsSize])
	s.display, s.control = channel.Range{Max: limit(0), Min: limit(1)}, channel.Range{Max: limit(6), Min: limit(7)}
	return nil
}

// reading decodes a reply withTime.
func (s *shape) reading(count uint32, payload []byte) (channel.Reading, error) {
	if len(payload) < 12 {
		return channel.Reading{}, errShortReply
	}
	value, err := s.value(count, payload[min(s.native.valueOffset(), len(payload)):])
	status := alarmStatus(wire.Uint16(payload))
	reading := channel.Reading{
		Value: value, Units: s.units, Severity: epics.Severity(int(wire.Uint16(payload[2:]))),
		Status: status, Disabled: status == "DISABLE", Precision: s.precision,
	}
	if value.Kind == channel.KindNumbers {
		reading.Item = s.native.item()
	}
	if seconds, nanos := wire.Uint32(payload[4:]), wire.Uint32(payload[8:]); seconds != 0 || nanos != 0 {
		reading.Time = time.Unix(epics.Epoch+int64(seconds), int64(nanos))
	}
	return reading, err
}

func (s *shape) value(count uint32, data []byte) (channel.Value, error) {
	kind, size := s.kind(), s.native.size()
	switch {
	case s.capacity == 1 && count == 0 && s.native == dbrChar: // caproto trims a NUL, as if it were text
		return channel.Number(0), nil
	case s.capacity == 1 && count == 0:
		return channel.Numbers(nil), nil // an array with room for one item
	case s.capacity == 1 && s.native == dbrString: // a server may leave out what follows the NUL
		return channel.Text(cString(data[:min(size, len(data))])), nil
	case uint64(count)*uint64(size) > uint64(len(data)):
		return channel.Value{}, errShortReply
	}
	switch kind {
	case channel.KindNumber:
		return channel.Number(s.native.number(data)), nil
	case channel.KindEnum:
		return channel.Enum(int(s.native.number(data)), s.labels), nil
	case channel.KindText:
		return channel.Text(cString(data[:count])), nil
	case channel.KindTexts:
		texts := make([]string, count)
		for i := range texts {
			texts[i] = cString(data[i*size:][:size])
		}
		return channel.Texts(texts), nil
	}
	return channel.Numbers(s.native.item().Decode(data[:int(count)*size], true)), nil
}

// appendWrite encodes a value that fits the shape. It is in the native type, so the server converts nothing.
func (s *shape) appendWrite(out []byte, h header, v channel.Value) []byte {
	count, size := 1, s.native.size()
	switch {
	case v.Kind == channel.KindText && s.native == dbrChar:
		count = len(v.Text) + 1
	case v.Kind == channel.KindNumbers || v.Kind == channel.KindTexts:
		count = len(v.Numbers) + len(v.Texts)
	}
	h.dataType, h.count = uint16(s.native), uint32(count)
	room := max(count, 1) * size // an IOC looks at one item even of an empty array
	out = h.append(out, room)
	data := out[len(out)-padded(room):]
	switch v.Kind {
	case channel.KindText:
		copy(data, v.Text)
	case channel.KindTexts:
		for i, text := range v.Texts {
			copy(data[i*size:], text)
		}
	case channel.KindNumbers:
		for i, x := range v.Numbers {
			s.native.putNumber(data[i*size:], x)
		}
	default:
		s.native.putNumber(data, v.Number)
	}
	return out
}

var alarmStatuses = [...]string{
	"", "READ", "WRITE", "HIHI", "HIGH", "LOLO", "LOW", "STATE", "COS", "COMM", "TIMEOUT", "HWLIMIT",
	"CALC", "SCAN", "LINK", "SOFT", "BAD_SUB", "UDF", "DISABLE", "SIMM", "READ_ACCESS", "WRITE_ACCESS",
}

func alarmStatus(status uint16) string {
	if int(status) < len(alarmStatuses) {
		return alarmStatuses[status]
	}
	return strconv.Itoa(int(status))
}
