package giop

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/charmap"

	"tandem/internal/machine/channel"
)

// ErrMalformed is the cause of every failure to decode.
var ErrMalformed = errors.New("the server sent a malformed message")

// ErrAlphabet is the cause of every failure to encode.
var ErrAlphabet = errors.New("a character outside Latin-1")

// An Encoder writes CDR, aligned from the start of Bytes. The zero Encoder is big-endian.
type Encoder struct {
	Bytes  []byte
	Little bool
	Err    error // the first text that could not be written
}

// Align pads to a multiple of size.
func (e *Encoder) Align(size int) {
	for len(e.Bytes)%size != 0 {
		e.Bytes = append(e.Bytes, 0)
	}
}

// Uint writes the low size bytes of x: 1, 2, 4 or 8.
func (e *Encoder) Uint(size int, x uint64) {
	e.Align(size)
	var all [8]byte
	if e.Little {
		e.Bytes = append(e.Bytes, binary.LittleEndian.AppendUint64(all[:0], x)[:size]...)
	} else {
		e.Bytes = append(e.Bytes, binary.BigEndian.AppendUint64(all[:0], x)[8-size:]...)
	}
}

// Longs writes 32-bit integers, which is what counts and enums are too.
func (e *Encoder) Longs(xs ...int) {
	for _, x := range xs {
		e.Uint(4, uint64(x))
	}
}

// Octets writes a sequence of bytes.
func (e *Encoder) Octets(b []byte) {
	e.Longs(len(b))
	e.Bytes = append(e.Bytes, b...)
}

// Text writes a string in Latin-1, CORBA's character set where no other is negotiated.
func (e *Encoder) Text(s string) {
	latin, err := charmap.ISO8859_1.NewEncoder().String(s)
	if err != nil && e.Err == nil {
		e.Err = fmt.Errorf("%.60q has %w", s, ErrAlphabet)
	}
	e.Longs(len(latin) + 1)
	e.Bytes = append(append(e.Bytes, latin...), 0)
}

// Texts writes a sequence of strings.
func (e *Encoder) Texts(ss []string) {
	e.Longs(len(ss))
	for _, s := range ss {
		e.Text(s)
	}
}

// A Decoder reads CDR. After its first failure it gives zero values, and Err says why.
type Decoder struct {
	data   []byte
	at     int
	little bool
	err    error
}

// NewDecoder reads data, which is aligned from its start.
func NewDecoder(data []byte, little bool) *Decoder { return &Decoder{data: data, little: little} }

// Err is the first failure.
func (d *Decoder) Err() error { return d.err }

// Fail records that what was read makes no sense.
func (d *Decoder) Fail(why string) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", ErrMalformed, why)
	}
	d.at = len(d.data)
}

func (d *Decoder) align(size int) { d.at = min(len(d.data), (d.at+size-1)&^(size-1)) }

func (d *Decoder) take(n int) []byte {
	if n > len(d.data)-d.at {
		d.Fail("it ends early")
		return nil
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

// Uint reads an unsigned integer of size bytes: 1, 2, 4 or 8.
func (d *Decoder) Uint(size int) uint64 {
	d.align(size)
	var all [8]byte
	if d.little {
		copy(all[:], d.take(size))
		return binary.LittleEndian.Uint64(all[:])
	}
	copy(all[8-size:], d.take(size))
	return binary.BigEndian.Uint64(all[:])
}

// Long reads a signed 32-bit integer or an enum.
func (d *Decoder) Long() int { return int(int32(d.Uint(4))) }

// Count reads the length of a sequence whose items take at least size bytes each. It
// fails if they cannot all be there, so a false length never sizes an allocation.
func (d *Decoder) Count(size int) int {
	n := d.Uint(4)
	if n > uint64((len(d.data)-d.at)/size) {
		d.Fail("a sequence is longer than its message")
		return 0
	}
	return int(n)
}

// Octets reads a sequence of bytes, without copying them.
func (d *Decoder) Octets() []byte { return d.take(d.Count(1)) }

func (d *Decoder) terminated() []byte {
	b := d.Octets()
	if len(b) == 0 || b[len(b)-1] != 0 {
		d.Fail("a string has no end")
		return nil
	}
	return b[:len(b)-1]
}

// Text reads a Latin-1 string. Writing it back gives the same bytes, whatever they were.
func (d *Decoder) Text() string {
	text, _ := charmap.ISO8859_1.NewDecoder().Bytes(d.terminated()) // every byte is a character
	return string(text)
}

// TextIn reads a string that is only ever shown.
func (d *Decoder) TextIn(charset channel.Charset) string {
	return charset.Decode(string(d.terminated()))
}

// Texts reads a sequence of strings.
func (d *Decoder) Texts() []string {
	ss := make([]string, d.Count(5))
	for i := range ss {
		ss[i] = d.Text()
	}
	return ss
}

// SkipTexts passes over n strings.
func (d *Decoder) SkipTexts(n int) {
	for range n {
		d.Octets()
	}
}

// encapsulated reads bytes that begin with their own byte order.
func encapsulated(data []byte) *Decoder {
	d := NewDecoder(data, false)
	d.little = d.Uint(1)&1 != 0
	return d
}
