package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	lookEvery = 20 * time.Millisecond
	// smallWrite is what a program may add even to a disk that is nearly full.
	smallWrite = 1 << 20
)

// totals holds a program's processes and files, taken together, to its limits. The kernel can
// do that only with a cgroup and a quota, which an ordinary user lacks, so it is done by looking.
type totals struct {
	work        string
	limits      Limits
	filesBefore int64
	roomBefore  int64
	grown       atomic.Int64 // how much the files had grown at the last look
}

func newTotals(work string, limits Limits) (*totals, error) {
	t := &totals{work: work, limits: limits}
	var err error
	if t.work, err = filepath.EvalSymlinks(work); err == nil {
		t.roomBefore, err = Room(t.work)
	}
	if err != nil {
		return nil, NoSandbox.New("the work folder's disk cannot be measured: %w", err)
	}
	t.filesBefore, _ = SizeOf(t.work) // checkRoom bounds what is hidden from this
	return t, nil
}

// watch calls end when a process group passes a limit, until ctx ends. Files are counted apart,
// so that a large folder does not delay the look at memory.
func (t *totals) watch(ctx context.Context, group int, end func(error)) {
	go keepChecking(ctx, group, end, t.checkFiles)
	go keepChecking(ctx, group, end, func(processes []procfs.Proc) error {
		if holdMore(processes, int64(t.limits.MemoryMB)<<20) {
			return OverLimit.New("its processes together held more than memory_mb, which is %d MB", t.limits.MemoryMB)
		}
		return t.checkRoom()
	})
}

// keepChecking rests for several times as long as a check took, so that it never takes a core.
func keepChecking(ctx context.Context, group int, end func(error), check func([]procfs.Proc) error) {
	processes := family{group: group}
	for rest := lookEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		members, err := processes.members()
		if err != nil {
			end(NoSandbox.New("its processes cannot be watched: %w", err))
			return
		}
		if err := check(members); err != nil {
			end(err)
			return
		}
		rest = min(max(lookEvery, 4*time.Since(began)), time.Second)
	}
}

// checkFiles lets a folder that began above the limit stay there, so that code can clear it.
func (t *totals) checkFiles(processes []procfs.Proc) error {
	size, _ := SizeOf(t.work) // checkRoom bounds what is hidden from this
	size += unnamedFiles(processes)
	t.grown.Store(size - t.filesBefore)
	if size > max(int64(t.limits.DiskMB)<<20, t.filesBefore+smallWrite) {
		return OverDisk.New("its files together took more than disk_mb, which is %d MB", t.limits.DiskMB)
	}
	return t.checkRoom()
}

// checkRoom also leaves room for one copy of the new files, which is how they become artifacts.
func (t *totals) checkRoom() error {
	room, err := Room(t.work)
	if err != nil {
		return NoSandbox.New("the work folder's disk cannot be measured: %w", err)
	}
	grown := max(0, t.grown.Load())
	if room < grown && max(grown, t.roomBefore-room) > smallWrite {
		return OverDisk.New("it was ended because the disk of its work folder is nearly full").WithHint("Write less, or make room: `tandem doctor store` says what takes it.")
	}
	return nil
}

// unnamedFiles adds up the files that are open but in no folder, as temporary ones often are.
func unnamedFiles(processes []procfs.Proc) (bytes int64) {
	counted := map[uint64]bool{}
	for _, process := range processes {
		descriptors, _ := process.FileDescriptors() // it may have ended
		for _, fd := range descriptors {
			info, err := os.Stat("/proc/" + strconv.Itoa(process.PID) + "/fd/" + strconv.Itoa(int(fd)))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			if stat := info.Sys().(*syscall.Stat_t); stat.Nlink == 0 && !counted[stat.Ino] {
				counted[stat.Ino] = true
				bytes += info.Size()
			}
		}
	}
	return bytes
}
