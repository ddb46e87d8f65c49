package channel

import (
	"encoding/binary"
	"math"
)

// An Item is the type in which a server keeps the numbers of an array, as numpy spells it.
type Item string

// The types of item. A driver that cannot tell leaves it empty.
const (
	Int8    Item = "i1"
	Int16   Item = "i2"
	Int32   Item = "i4"
	Int64   Item = "i8"
	Uint8   Item = "u1"
	Uint16  Item = "u2"
	Uint32  Item = "u4"
	Uint64  Item = "u8"
	Float32 Item = "f4"
	Float64 Item = "f8"
)

// WholeItem is the type of whole numbers that are a given number of bytes wide.
func WholeItem(size int, signed bool) Item {
	if signed {
		return Item([]byte{'i', byte('0' + size)})
	}
	return Item([]byte{'u', byte('0' + size)})
}

// Size is the number of bytes that one item takes.
func (item Item) Size() int { return int(item[1] - '0') }

// Decode reads an array from its bytes. A camera sends millions of items, so each type has a loop of its own.
func (item Item) Decode(data []byte, bigEndian bool) []float64 {
	numbers := make([]float64, len(data)/item.Size())
	switch item {
	case Int8:
		decode8[int8](numbers, data)
	case Uint8:
		decode8[uint8](numbers, data)
	case Int16:
		decode16[int16](numbers, data, bigEndian)
	case Uint16:
		decode16[uint16](numbers, data, bigEndian)
	case Int32:
		for i := range numbers {
			numbers[i] = float64(int32(bits32(data[4*i:], bigEndian)))
		}
	case Uint32:
		for i := range numbers {
			numbers[i] = float64(bits32(data[4*i:], bigEndian))
		}
	case Float32:
		for i := range numbers {
			numbers[i] = Shorten32(math.Float32frombits(bits32(data[4*i:], bigEndian)))
		}
	case Int64:
		for i := range numbers {
			numbers[i] = float64(int64(bits64(data[8*i:], bigEndian)))
		}
	case Uint64:
		for i := range numbers {
			numbers[i] = float64(bits64(data[8*i:], bigEndian))
		}
	case Float64:
		for i := range numbers {
			numbers[i] = math.Float64frombits(bits64(data[8*i:], bigEndian))
		}
	}
	return numbers
}

func decode8[T int8 | uint8](numbers []float64, data []byte) {
	for i, b := range data[:len(numbers)] {
		numbers[i] = float64(T(b))
	}
}

func decode16[T int16 | uint16](numbers []float64, data []byte, bigEndian bool) {
	for i := range numbers {
		bits := binary.LittleEndian.Uint16(data[2*i:])
		if bigEndian {
			bits = bits<<8 | bits>>8
		}
		numbers[i] = float64(T(bits))
	}
}

func bits32(data []byte, bigEndian bool) uint32 {
	if bigEndian {
		return binary.BigEndian.Uint32(data)
	}
	return binary.LittleEndian.Uint32(data)
}

func bits64(data []byte, bigEndian bool) uint64 {
	if bigEndian {
		return binary.BigEndian.Uint64(data)
	}
	return binary.LittleEndian.Uint64(data)
}

// Encode fills data with numbers that the type holds, lowest byte first.
func (item Item) Encode(data []byte, numbers []float64) {
	switch item {
	case Int8, Uint8:
		data = data[:len(numbers)]
		for i, x := range numbers {
			data[i] = byte(int32(x))
		}
	case Int16, Uint16:
		for i, x := range numbers {
			binary.LittleEndian.PutUint16(data[2*i:], uint16(int32(x)))
		}
	case Int32, Uint32:
		for i, x := range numbers {
			binary.LittleEndian.PutUint32(data[4*i:], uint32(int64(x)))
		}
	case Float32:
		for i, x := range numbers {
			binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(float32(x)))
		}
	case Int64: // the largest whole numbers were rounded up, out of their type
		for i, x := range numbers {
			binary.LittleEndian.PutUint64(data[8*i:], uint64(int64(min(x, math.Nextafter(1<<63, 0)))))
		}
	case Uint64:
		for i, x := range numbers {
			binary.LittleEndian.PutUint64(data[8*i:], uint64(min(x, math.Nextafter(1<<64, 0))))
		}
	case Float64:
		for i, x := range numbers {
			binary.LittleEndian.PutUint64(data[8*i:], math.Float64bits(x))
		}
	}
}
