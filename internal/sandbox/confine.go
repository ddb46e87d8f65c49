package sandbox

import (
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"tandem/internal/fault"
)

// The ways in which the operating system can confine a program.
const (
	Bubblewrap = "bubblewrap"
	Landlock   = "landlock"
)

// Faults of confined programs.
var (
	NoSandbox = fault.Define("sandbox.unavailable", fault.Refused,
		"Install bubblewrap and allow user namespaces, or use Linux 6.2 or later with Landlock switched on.")
	Exposed   = fault.Define("sandbox.exposed", fault.Refused, "Name a folder that holds neither the workspace's settings and state nor your home folder.")
	OverLimit = fault.Define("sandbox.over_limit", fault.Failed, "Do less at a time, or raise the limit in tandem.toml's [sandbox] table.")
	OverDisk  = fault.Define("sandbox.over_disk", fault.Failed, "Write less, delete files that are no longer needed, or raise disk_mb in tandem.toml.")
)

// Limits bound a confined program. It is ended when it passes one.
type Limits struct {
	Timeout   time.Duration
	MemoryMB  int // that its processes hold together, and the address space of each
	Processes int // threads count too
	FileMB    int // for each file
	DiskMB    int // for all that is in its folder
	OutputMB  int
}

// Confined is a program that nobody has vouched for. It gets no network, and no environment
// but Env. It sees the system's programs and libraries and ReadOnly, and can change only Work.
type Confined struct {
	Argv     []string
	Work     string   // a folder that exists; it starts there
	ReadOnly []string // those that do not exist are left out
	Private  []string // paths that must stay out of view; a folder in view that holds one is refused
	Env      []string
	Limits   Limits
	Backend  string // "" for the first that works
	// Loopback lets its processes reach one another by TCP and UDP, where the back end can give them a network of their own.
	Loopback bool

	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer // never written to at the same time
	// Pipes become its descriptors 3, 4 and so on. The caller closes them.
	Pipes []*os.File
}

// User is the id that the program gets in place of root's, since no limit on processes binds root, or else 0.
// These ids are ones that no distribution hands out.
func (c Confined) User() int {
	if os.Geteuid() != 0 {
		return 0
	}
	return 60578 + int(crc32.ChecksumIEEE([]byte(c.Work))%600)
}

// Exit is how a confined program ended by itself.
type Exit struct {
	Status  int // 128 plus the number of a signal that killed it
	Backend string
}

// system is what programs need in order to start. It is nothing of a user's.
var system = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache",
	"/etc/localtime", "/etc/matplotlibrc", "/sys/devices/system/cpu"}

// inView lists what exists of the readable paths, and refuses any that holds something private.
func (c Confined) inView() (paths []string, err error) {
	for _, path := range slices.Concat(system, c.ReadOnly) {
		resolved, missing := filepath.EvalSymlinks(path)
		if missing != nil || slices.Contains(paths, path) {
			continue
		}
		for _, private := range c.Private {
			hidden, missing := filepath.EvalSymlinks(private)
			if below, err := filepath.Rel(resolved, hidden); missing == nil && err == nil && filepath.IsLocal(below) {
				return nil, Exposed.New("%s cannot be shown to confined code, because it holds %s", path, private)
			}
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// A ration passes output on, one write at a time, until there has been too much.
type ration struct {
	mu   sync.Mutex
	left int64
	over func()
}

type rationed struct {
	*ration
	to io.Writer
}

func (r rationed) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	allowed := p[:min(int64(len(p)), r.left)]
	if r.left -= int64(len(allowed)); len(allowed) < len(p) {
		r.over()
	}
	_, err := r.to.Write(allowed)
	return len(p), err
}
