package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/disk"

	"tandem/internal/fault"
)

// DiskFull is the fault of work that would use up the room that is kept for going back.
var DiskFull = fault.Define("store.disk_full", fault.Failed, "Make room: `tandem doctor store` says what takes it. An undo works meanwhile.")

// ReserveSuffix follows a SQLite store's name in that of the file which keeps room for it.
const ReserveSuffix = ".reserve"

const (
	// largestReserve is the room that is kept, or an eighth of a small disk.
	largestReserve = 64 << 20
	// reserveParts is how many parts it is given up in, so that whatever fills the disk cannot take it all at once.
	reserveParts = 16
)

// A reserve is a file that does nothing but take room beside a SQLite store. When the disk is
// full, it is shortened to let the store write. Every process shares it, and its length is all its state.
type reserve string

// measure gives the free room on the disk, and the length that the file has and should have.
func (r reserve) measure() (free, held, wanted int64, err error) {
	usage, err := disk.Usage(filepath.Dir(string(r)))
	if err != nil {
		return 0, 0, 0, err
	}
	if info, err := os.Stat(string(r)); err == nil {
		held = info.Size()
	}
	return int64(usage.Free), held, int64(min(largestReserve, usage.Total/8)), nil
}

// draw gives up one part, if less than half a part is free or if a write has just failed for want of room.
// It reports whether it did.
func (r reserve) draw(failed bool) bool {
	if r == "" {
		return false
	}
	free, held, wanted, err := r.measure()
	part := wanted / reserveParts
	if err != nil || held == 0 || part == 0 || !failed && free >= part/2 {
		return false
	}
	return os.Truncate(string(r), max(0, held-part)) == nil
}

// lacksRoom goes by SQLite's words for SQLITE_FULL, and for the SQLITE_IOERR that a full quota gives.
func lacksRoom(err error) bool {
	return errors.Is(err, Unavailable) && (strings.Contains(err.Error(), "or disk is full") || strings.Contains(err.Error(), "disk I/O error"))
}

// KeepRoom makes the reserve whole. It returns DiskFull if the disk has no room for that: what is left must then
// go to rollbacks and undos alone. Where no reserve can be kept at all, as for PostgreSQL, it returns nil.
func (db *DB) KeepRoom() error {
	if db.reserve == "" {
		return nil
	}
	free, held, wanted, err := db.reserve.measure()
	if err != nil || held >= wanted {
		return nil //nolint:nilerr // a disk that cannot be measured is not known to be full
	}
	if free >= wanted-held+2*wanted/reserveParts {
		err := allocate(string(db.reserve), wanted)
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return nil
		}
	}
	return DiskFull.New("the store's disk is full, and its last %s are kept for going back", humanize.IBytes(uint64(free+held)))
}
