package sandbox

import (
	"io/fs"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/disk"
)

const (
	// mostLeftFree is the room that confined code leaves on a disk, or a tenth of a small one.
	mostLeftFree = 512 << 20
	// leastEntry is what an empty file or a folder counts as, so that their number is bounded too.
	leastEntry = 4 << 10
)

// Room is how many bytes confined code may still add to the disk of a folder. It is negative on one that is nearly full.
func Room(folder string) (int64, error) {
	usage, err := disk.Usage(folder)
	if err != nil {
		return 0, err
	}
	return int64(usage.Free) - int64(min(mostLeftFree, usage.Total/10)), nil
}

// SizeOf adds up what is in a folder, and follows no link. Files count at their full length, which a copy would take.
// It leaves out what cannot be listed, and returns the first such error beside the sum.
func SizeOf(folder string) (bytes int64, unread error) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error { // it is never told to stop
		if err != nil {
			if unread == nil {
				unread = err
			}
			return nil
		}
		if info, gone := entry.Info(); gone == nil {
			bytes += max(info.Size(), leastEntry)
		}
		return nil
	})
	return bytes, unread
}
