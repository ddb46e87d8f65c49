package measure

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// mostReadItems bounds the array that ReadArray holds in memory.
const mostReadItems = 1 << 25

// An Array is one point's array in a file of them.
type Array struct {
	Numbers []float64
	Shape   []int
	Of      int // how many the file has
}

// ReadArray reads one array, counted from 0, of a file that a table wrote.
func ReadArray(path string, index int) (Array, error) {
	file, err := os.Open(path)
	if err != nil {
		return Array{}, err
	}
	defer file.Close()
	f, err := readHeader(file)
	if err != nil {
		return Array{}, err
	}
	items := 1
	for _, size := range f.shape {
		if items *= size; items > mostReadItems {
			return Array{}, fmt.Errorf("its arrays have more than %d items", mostReadItems)
		}
	}
	stored := npyFile{form: f, file: file}
	if start, err := file.Seek(0, io.SeekCurrent); err != nil || start != stored.offset(0) {
		return Array{}, errors.New("its header is not one that Tandem writes")
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return Array{}, err
	}
	a := Array{Shape: f.shape, Of: int((size - stored.offset(0)) / f.bytes())}
	if index < 0 || index >= a.Of {
		return a, fmt.Errorf("it has %d arrays, counted from 0, and so none at %d", a.Of, index)
	}
	a.Numbers, err = stored.read(index, 0, items)
	return a, err
}
