package sandbox

import (
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// A family is the processes of one confined program.
//
// Under Landlock none can leave the process group. Under bubblewrap one can, but an orphan
// is then adopted inside the namespace. So a process belongs if its group or its parent does.
type family struct {
	group   int
	belongs map[int]bool // every process that the last look could place
}

// members lists the family as it is now. Only processes that are new since the last look are read.
func (f *family) members() ([]procfs.Proc, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	earlier := f.belongs
	f.belongs = map[int]bool{0: false}
	var members []procfs.Proc
	for _, process := range all {
		if belongs, _ := f.place(process.PID, earlier); belongs {
			members = append(members, process)
		}
	}
	return members, nil
}

// place is not sure if the process or an ancestor has just ended. The next look then tries again.
func (f *family) place(pid int, earlier map[int]bool) (belongs, sure bool) {
	if belongs, sure = f.belongs[pid]; sure {
		return belongs, true
	}
	if belongs, sure = earlier[pid]; !sure {
		belongs, sure = f.trace(pid, earlier)
	}
	if sure {
		f.belongs[pid] = belongs
	}
	return belongs, sure
}

func (f *family) trace(pid int, earlier map[int]bool) (belongs, sure bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false, false
	}
	stat, err := process.Stat()
	if err != nil {
		return false, false
	}
	if stat.PGRP == f.group {
		return true, true
	}
	return f.place(stat.PPID, earlier)
}

// holdMore reports whether processes hold more than a limit of memory together, in RAM or swap.
// Pages of files do not count, since the system can take them back.
func holdMore(processes []procfs.Proc, limit int64) bool {
	held := make([]int64, len(processes))
	var sum int64
	for i, process := range processes {
		held[i], _ = kilobytes(process.PID, "status", "RssAnon:", "RssShmem:", "VmSwap:") // one that has ended holds nothing
		sum += held[i]
	}
	// That sum counts a page once for each fork that shares it. The exact figure is slow to get, so it only confirms.
	for i := 0; i < len(processes) && sum > limit; i++ {
		if share, known := kilobytes(processes[i].PID, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); known {
			sum -= held[i] - share
		} else if still, _ := kilobytes(processes[i].PID, "status", "RssAnon:"); still == 0 {
			sum -= held[i]
		}
	}
	return sum > limit
}

// kilobytes adds up some lines of a process's file, and gives bytes. known is false unless all are there.
func kilobytes(pid int, file string, keys ...string) (bytes int64, known bool) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	known = err == nil
	for _, key := range keys {
		_, rest, _ := strings.Cut(string(text), "\n"+key)
		number, _, _ := strings.Cut(rest, "kB")
		n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
		bytes, known = bytes+n<<10, known && err == nil
	}
	return bytes, known
}
