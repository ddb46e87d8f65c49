package measure

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"tandem/internal/machine/channel"
)

// A form is the type and the shape that all arrays of one file share.
type form struct {
	item  channel.Item
	shape []int
}

func (f form) items() int {
	items := 1
	for _, size := range f.shape {
		items *= size
	}
	return items
}

func (f form) bytes() int64 { return int64(f.items()) * int64(f.item.Size()) }

func (f form) String() string { return fmt.Sprint(f.item, f.shape) }

// npyMagic begins version 1.0 of numpy's format.
const npyMagic = "\x93NUMPY\x01\x00"

// header describes a file of count arrays. Its length does not depend on the count, so it can be rewritten in place.
func (f form) header(count int) []byte {
	const widestCount, alignment = 10, 64
	var shape strings.Builder
	for _, size := range f.shape {
		fmt.Fprintf(&shape, ", %d", size)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%*d%s), }", f.item, widestCount, count, shape.String())
	text += strings.Repeat(" ", alignment-1-(len(npyMagic)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic), uint16(len(text))), text...)
}

var headerText = regexp.MustCompile(
	`^\{'descr': '<([iu][1248]|f[48])', 'fortran_order': False, 'shape': \( *\d+((?:, [1-9]\d{0,8})+)\), \} *\n$`)

// readHeader reads the start of a file that Tandem wrote.
func readHeader(from io.Reader) (f form, err error) {
	start := make([]byte, len(npyMagic)+2)
	if _, err := io.ReadFull(from, start); err != nil {
		return f, err
	}
	text := make([]byte, binary.LittleEndian.Uint16(start[len(npyMagic):]))
	if _, err := io.ReadFull(from, text); err != nil {
		return f, err
	}
	parts := headerText.FindStringSubmatch(string(text))
	if parts == nil || string(start[:len(npyMagic)]) != npyMagic {
		return f, fmt.Errorf("its header is not one that Tandem writes: %.100q", text)
	}
	f.item = channel.Item(parts[1])
	for _, digits := range strings.Split(parts[2], ", ")[1:] {
		size, _ := strconv.Atoi(digits) // the pattern lets only numbers through
		f.shape = append(f.shape, size)
	}
	return f, nil
}

// An npyFile grows by one array at a time. Its header counts an array only once all of it
// is written, so numpy can open the file at any moment, and after a kill.
type npyFile struct {
	form
	name, path string
	count      int
	file       *os.File // nil while it is closed
	location   string   // by which it is opened again
}

func (n *npyFile) open() (err error) {
	if n.file == nil {
		n.file, err = os.OpenFile(n.location, os.O_RDWR, 0)
	}
	return err
}

func (n *npyFile) close() (err error) {
	if n.file != nil {
		err, n.file = n.file.Close(), nil
	}
	return err
}

func (n *npyFile) offset(index int) int64 { return int64(len(n.header(0))) + int64(index)*n.bytes() }

// keep makes the file hold just its first arrays.
func (n *npyFile) keep(count int) error {
	if err := n.open(); err != nil {
		return err
	}
	if _, err := n.file.WriteAt(n.header(count), 0); err != nil {
		return err
	}
	n.count = count
	return n.file.Truncate(n.offset(count))
}

// append adds an array. If it cannot, the file is as it was.
func (n *npyFile) append(numbers []float64) error {
	if err := n.open(); err != nil {
		return err
	}
	const chunkItems = 1 << 15
	size, at := n.item.Size(), n.offset(n.count)
	buffer := make([]byte, min(len(numbers), chunkItems)*size)
	for from := 0; from < len(numbers); from += chunkItems {
		chunk := numbers[from:min(from+chunkItems, len(numbers))]
		n.item.Encode(buffer, chunk)
		if _, err := n.file.WriteAt(buffer[:len(chunk)*size], at+int64(from*size)); err != nil {
			_ = n.file.Truncate(at) // numpy ignores what the header does not count
			return err
		}
	}
	return n.keep(n.count + 1)
}

// read returns some items of one array.
func (n *npyFile) read(index, from, to int) ([]float64, error) {
	if err := n.open(); err != nil {
		return nil, err
	}
	data := make([]byte, (to-from)*n.item.Size())
	_, err := n.file.ReadAt(data, n.offset(index)+int64(from*n.item.Size()))
	return n.item.Decode(data, false), err
}
