package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func preallocate(file *os.File, length int64) error {
	for {
		if err := unix.Fallocate(int(file.Fd()), 0, 0, length); err != unix.EINTR { //nolint:errorlint // it is a bare errno
			return err
		}
	}
}
