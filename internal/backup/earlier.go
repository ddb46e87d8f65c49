package backup

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"slices"
)

// mark is the comment in an archive's gzip header.
const mark = "Tandem backup"

// isBackup tells an archive of Write's by its content, whatever it is called. One of format 1 has no mark:
// it holds only plain files, with no owner, and the last of them is the store. What cannot be read is no backup.
func isBackup(path string, storeNames ...string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	if plain.Comment == mark {
		return true
	}
	archive, last := tar.NewReader(plain), ""
	for {
		header, err := archive.Next()
		if err != nil {
			return errors.Is(err, io.EOF) && slices.Contains(storeNames, last)
		}
		if header.Typeflag != tar.TypeReg || header.Uname != "" {
			return false
		}
		last = header.Name
	}
}
