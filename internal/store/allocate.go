package store

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
)

// allocate lengthens a file with blocks that are really its own.
func allocate(path string, length int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if err = preallocate(file, length); errors.Is(err, errors.ErrUnsupported) {
		var held int64
		if held, err = file.Seek(0, io.SeekEnd); err == nil {
			_, err = io.CopyN(file, rand.Reader, length-held) // a file system may compress zeros to nothing
		}
	}
	return errors.Join(err, file.Close())
}
