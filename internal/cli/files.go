package cli

import (
	"errors"
	"io/fs"
	"os"

	"tandem/internal/fault"
)

var cannotWrite = fault.Define("file.unwritable", fault.Failed, "Check the path, the folder's permissions and its free space.")

// createFile writes a new file, and replaces one that exists only with --force. A pipe or a device has nothing to lose.
func createFile(path string, content []byte, force bool) error {
	existing := os.O_EXCL
	if info, err := os.Stat(path); force || err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
		existing = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|existing, 0o664)
	if errors.Is(err, fs.ErrExist) {
		return fault.Usage.New("%w", err).WithHint("Choose another name, or add --force to replace it.")
	}
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return cannotWrite.New("%w", err)
	}
	return nil
}
