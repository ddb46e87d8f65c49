package pva

import (
	"errors"
	"fmt"
	"math"

	"tandem/internal/machine/driver/epics"
)

const (
	magic      = 0xCA
	version    = 2
	headerSize = 8

	flagControl   = 0x01
	flagFirst     = 0x10 // a middle segment has both
	flagLast      = 0x20
	flagBigEndian = 0x80
)

const (
	cmdValidation     = 0x01
	cmdEcho           = 0x02
	cmdSearch         = 0x03
	cmdSearchResponse = 0x04
	cmdCreateChannel  = 0x07
	cmdDestroyChannel = 0x08
	cmdValidated      = 0x09
	cmdGet            = 0x0A
	cmdPut            = 0x0B
	cmdMonitor        = 0x0D
	cmdDestroyRequest = 0x0F

	controlByteOrder    = 2
	controlEchoRequest  = 3
	controlEchoResponse = 4

	subInit    = 0x08
	subDestroy = 0x10
	subStart   = 0x44
)

// A message's payload is, for a control message, the header's last four bytes.
type message struct {
	flags, command byte
	payload        []byte
}

func (m message) reader() *reader { return &reader{data: m.payload, big: m.flags&flagBigEndian != 0} }

// split takes the first message from data. Its size is 0 if it has not all arrived.
func split(data []byte) (m message, size int, err error) {
	if len(data) < headerSize {
		return m, 0, nil
	}
	if data[0] != magic {
		return m, 0, errors.New("it does not speak pvAccess")
	}
	if m = (message{flags: data[2], command: data[3], payload: data[4:headerSize]}); m.flags&flagControl != 0 {
		return m, headerSize, nil
	}
	length := m.reader().uint32()
	if length > epics.LargestMessage {
		return m, 0, fmt.Errorf("it sent a message of %d bytes, and the limit is %d MiB", length, epics.LargestMessage>>20)
	}
	if size = headerSize + int(length); len(data) < size {
		return m, 0, nil
	}
	m.payload = data[headerSize:size]
	return m, size, nil
}

// A reader gives zeros after its first error, so that a message is checked once, at its end.
type reader struct {
	data []byte
	big  bool
	err  error
}

var errShort = errors.New("a message ends too soon")

func (r *reader) fail(err error) {
	if r.data = nil; r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.data) {
		r.fail(errShort)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) uint(width int) (x uint64) {
	for i, b := range r.take(width) {
		if r.big {
			i = width - 1 - i
		}
		x |= uint64(b) << (8 * i)
	}
	return x
}

func (r *reader) byte() byte     { return byte(r.uint(1)) }
func (r *reader) uint16() uint16 { return uint16(r.uint(2)) }
func (r *reader) uint32() uint32 { return uint32(r.uint(4)) }

// size is -1 for null.
func (r *reader) size() int {
	switch first := r.byte(); first {
	case 255:
		return -1
	case 254:
		return int(min(r.uint32(), math.MaxInt32))
	default:
		return int(first)
	}
}

// count is a size that the rest of the message has room for, at width bytes an item.
func (r *reader) count(width int) int { return r.fits(max(r.size(), 0), width) }

func (r *reader) fits(n, width int) int {
	if n > len(r.data)/width {
		r.fail(errShort)
		return 0
	}
	return n
}

func (r *reader) rawText() []byte { return r.take(r.count(1)) }
func (r *reader) text() string    { return string(r.rawText()) }

// status returns the server's complaint. A warning is none.
func (r *reader) status() error {
	const warning, plainOK = 1, 0xFF
	level := r.byte()
	if level == plainOK {
		return nil
	}
	complaint := r.text()
	if r.rawText(); level <= warning {
		return nil
	}
	return fmt.Errorf("the server said %.200q", complaint)
}

// A bitSet marks the fields that a message holds. Whole 64-bit words are in the
// message's byte order, and the bytes left over are lowest first.
type bitSet struct {
	data []byte
	big  bool
}

func (r *reader) bitSet() bitSet { return bitSet{r.rawText(), r.big} }

func (b bitSet) has(bit int) bool {
	at := bit / 8
	if b.big && at < len(b.data)&^7 {
		at ^= 7
	}
	return at < len(b.data) && b.data[at]&(1<<(bit%8)) != 0
}

// A writer appends to out.
type writer struct {
	out *[]byte
	big bool
}

func (w writer) bytes(data ...byte) { *w.out = append(*w.out, data...) }
func (w writer) uint16(x uint16)    { w.uint(uint64(x), 2) }
func (w writer) uint32(x uint32)    { w.uint(uint64(x), 4) }

func (w writer) uint(x uint64, width int) {
	for i := range width {
		if w.big {
			i = width - 1 - i
		}
		*w.out = append(*w.out, byte(x>>(8*i)))
	}
}

func (w writer) size(n int) {
	if n < 254 {
		w.bytes(byte(n))
		return
	}
	w.bytes(254)
	w.uint32(uint32(n))
}

func (w writer) text(s string) {
	w.size(len(s))
	*w.out = append(*w.out, s...)
}

// oneBit adds a bitSet with a single field marked.
func (w writer) oneBit(bit int) {
	data := make([]byte, bit/8+1)
	at := bit / 8
	if w.big && len(data)%8 == 0 {
		at ^= 7
	}
	data[at] = 1 << (bit % 8)
	w.size(len(data))
	w.bytes(data...)
}

func (w writer) flags() byte {
	if w.big {
		return flagBigEndian
	}
	return 0
}

// begin starts a message, and returns what end needs to fill in its length.
func (w writer) begin(command byte) (start int) {
	w.bytes(magic, version, w.flags(), command, 0, 0, 0, 0)
	return len(*w.out)
}

func (w writer) end(start int) {
	length := (*w.out)[start-4 : start-4]
	writer{&length, w.big}.uint32(uint32(len(*w.out) - start))
}
