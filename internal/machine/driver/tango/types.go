package tango

import (
	"math"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// TANGO's numbers for the types that need more than a row in numerics.
const (
	devVoid        = 0
	devBoolean     = 1
	devString      = 8
	devState       = 19
	constDevString = 20
	devEnum        = 29
)

// The branches of AttrValUnion that hold no sequence of numbers.
const (
	branchString      = 10
	branchDeviceState = 12
	branchEncoded     = 13
	branchNoData      = 14
)

// CORBA's kinds of TypeCode.
const (
	kindNull   = 0
	kindStruct = 15
	kindEnum   = 17
	kindString = 18
	kindAlias  = 21
)

var (
	states = []string{"ON", "OFF", "CLOSE", "OPEN", "INSERT", "EXTRACT", "MOVING", "STANDBY", "FAULT", "INIT",
		"RUNNING", "ALARM", "DISABLE", "UNKNOWN"}
	booleans = []string{"false", "true"}
)

// A numeric is one of TANGO's types that travel as numbers.
type numeric struct {
	code   int // in a configuration
	branch int // of AttrValUnion
	kind   int // of its TypeCode
	size   int
	signed bool
	float  bool
}

var numerics = [...]numeric{
	{code: devBoolean, branch: 0, kind: 8, size: 1},
	{code: 2, branch: 1, kind: 2, size: 2, signed: true},
	{code: 3, branch: 2, kind: 3, size: 4, signed: true},
	{code: 23, branch: 3, kind: 23, size: 8, signed: true},
	{code: 4, branch: 4, kind: 6, size: 4, float: true},
	{code: 5, branch: 5, kind: 7, size: 8, float: true},
	{code: 22, branch: 6, kind: 10, size: 1},
	{code: 6, branch: 7, kind: 4, size: 2},
	{code: 7, branch: 8, kind: 5, size: 4},
	{code: 24, branch: 9, kind: 24, size: 8},
	{code: devState, branch: 11, kind: kindEnum, size: 4},
	{code: devEnum, branch: 1, kind: 2, size: 2, signed: true},
}

func findNumeric(wanted func(numeric) bool) *numeric {
	for i := range numerics {
		if wanted(numerics[i]) {
			return &numerics[i]
		}
	}
	return nil
}

func (t *numeric) item() channel.Item {
	switch {
	case t.float && t.size == 4:
		return channel.Float32
	case t.float:
		return channel.Float64
	}
	return channel.WholeItem(t.size, t.signed)
}

func (t *numeric) read(d *giop.Decoder) float64 {
	bits, spare := d.Uint(t.size), 64-8*t.size
	switch {
	case t.float && t.size == 4:
		return channel.Shorten32(math.Float32frombits(uint32(bits)))
	case t.float:
		return math.Float64frombits(bits)
	case t.signed:
		return float64(int64(bits<<spare) >> spare)
	}
	return float64(bits)
}

// write takes a number that fits the type.
func (t *numeric) write(e *giop.Encoder, x float64) {
	switch {
	case t.float && t.size == 4:
		e.Uint(4, uint64(math.Float32bits(float32(x))))
	case t.float:
		e.Uint(8, math.Float64bits(x))
	default:
		e.Uint(t.size, uint64(int64(x)))
	}
}

// whole is the range of integers that both the type and a float64 tell apart; nil for a float.
func (t *numeric) whole() *channel.Range {
	const exact = 1<<53 - 1
	switch span := math.Ldexp(1, 8*t.size); {
	case t.float:
		return nil
	case t.signed:
		return &channel.Range{Min: max(-span/2, -exact), Max: min(span/2-1, exact)}
	default:
		return &channel.Range{Max: min(span-1, exact)}
	}
}
