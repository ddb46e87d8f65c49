package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// turnkeyName is how this executable knows that it was started to lock itself in and become a confined program.
	turnkeyName = "/.tandem-turnkey"
	// entered is what the turnkey says once every restriction is in place.
	entered = "entered\n"
)

// A cell is the turnkey's orders.
type cell struct {
	Backend  string
	Argv     []string
	Env      []string
	Work     string
	Readable []string
	Limits   Limits
	Loopback bool
	Pipes    int // that follow the program's three streams
	User     int // to become, in place of root; 0 if it is not root
}

// Most of the restrictions bind one thread, which is the one that then becomes the program.
func init() {
	if len(os.Args) != 2 || os.Args[0] != turnkeyName {
		return
	}
	runtime.LockOSThread()
	debug.SetGCPercent(-1) // once memory is limited, this process must ask for no more
	var orders cell
	err := json.Unmarshal([]byte(os.Args[1]), &orders)
	if err == nil {
		err = orders.lock()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	fmt.Fprint(os.Stderr, entered)
	err = orders.become()
	fmt.Fprintf(os.Stderr, "%s cannot be run in the sandbox: %v\n", orders.Argv[0], err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		os.Exit(127)
	}
	os.Exit(126)
}

func (c cell) lock() error {
	processes := uint64(c.Limits.Processes)
	if c.Backend == Landlock && c.User == 0 {
		processes += ownThreads() // without a namespace, the kernel counts all of the user's
	}
	// If the host runs out of memory between two looks at the total, the kernel ends this program and not Tandem.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	steps := []func() error{
		c.dropRoot,
		func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) },
		func() error { return os.Chdir(c.Work) },
		func() error {
			return cmp.Or(limit(unix.RLIMIT_NPROC, processes), limit(unix.RLIMIT_FSIZE, uint64(c.Limits.FileMB)<<20), limit(unix.RLIMIT_CORE, 0))
		},
		c.restrict,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func limit(resource int, most uint64) error {
	var now unix.Rlimit
	if err := unix.Getrlimit(resource, &now); err != nil {
		return err
	}
	most = min(most, now.Max)
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
}

func ownThreads() (count uint64) {
	entries, _ := os.ReadDir("/proc") // with none counted, the limit is only stricter
	for _, entry := range entries {
		var tasks unix.Stat_t
		if unix.Stat("/proc/"+entry.Name()+"/task", &tasks) == nil && int(tasks.Uid) == os.Getuid() && tasks.Nlink > 2 {
			count += uint64(tasks.Nlink) - 2 //nolint:unconvert // its type differs between processors
		}
	}
	return count
}

// dropRoot becomes an unprivileged user. It keeps one power, to read whatever is in view,
// since what root has installed or measured often lies in folders that only root may enter.
func (c cell) dropRoot() error {
	if c.User == 0 {
		return nil
	}
	const noRoot, noSetuidFixup = 0b11, 0b1100 // each with its lock
	header, powers := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	err := cmp.Or(unix.Capget(&header, &powers[0]), unix.Prctl(unix.PR_SET_SECUREBITS, noRoot|noSetuidFixup, 0, 0, 0))
	user := uintptr(c.User)
	for _, call := range [][2]uintptr{{unix.SYS_SETGROUPS, 0}, {unix.SYS_SETRESGID, user}, {unix.SYS_SETRESUID, user}} {
		if _, _, errno := unix.RawSyscall(call[0], call[1], call[1], call[1]); errno != 0 {
			err = cmp.Or(err, error(errno))
		}
	}
	kept := powers[0].Permitted & (1 << unix.CAP_DAC_READ_SEARCH)
	powers = [2]unix.CapUserData{{Effective: kept, Permitted: kept, Inheritable: kept}}
	if err = cmp.Or(err, unix.Capset(&header, &powers[0])); err == nil && kept != 0 {
		err = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_DAC_READ_SEARCH, 0, 0)
	}
	if err != nil {
		return fmt.Errorf("root cannot be given up: %w", err)
	}
	return nil
}

// become takes over the program's streams, closes all else, and executes it. It returns only on failure.
func (c cell) become() error {
	const firstExtra = 3
	kept := firstExtra + c.Pipes
	for stream := range kept {
		if err := unix.Dup3(firstExtra+stream, stream, 0); err != nil {
			return err
		}
	}
	if unix.CloseRange(uint(kept), ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) != nil { // Linux before 5.11
		for fd := kept; fd < 1<<16; fd++ {
			unix.CloseOnExec(fd)
		}
	}
	// Not a step of lock: earlier code decides what lies here, and a failure there leads on to a weaker back end.
	_ = os.Mkdir(".tmp", 0o755)
	env := append([]string{"HOME=" + c.Work, "TMPDIR=" + c.Work + "/.tmp"}, c.Env...)
	if i := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }); i >= 0 {
		_ = os.Setenv("PATH", strings.TrimPrefix(env[i], "PATH=")) // the name is valid
	}
	path, err := exec.LookPath(c.Argv[0])
	if err != nil {
		return err
	}
	return execWithin(uint64(c.Limits.MemoryMB)<<20, path, c.Argv, env)
}

// execWithin is syscall.Exec under a limit on memory. That function allocates, which this process
// may not once it is limited: the Go runtime alone reserves more than most limits allow.
func execWithin(memory uint64, path string, argv, env []string) error {
	program, pathErr := syscall.BytePtrFromString(path)
	arguments, argvErr := syscall.SlicePtrFromStrings(argv)
	variables, envErr := syscall.SlicePtrFromStrings(env)
	if err := cmp.Or(pathErr, argvErr, envErr); err != nil {
		return err
	}
	_ = syscall.Exec("", nil, nil) // it fails, but first restores the limit on open files that the runtime raised
	if err := limit(unix.RLIMIT_AS, memory); err != nil {
		return err
	}
	_, _, errno := unix.RawSyscall(unix.SYS_EXECVE,
		uintptr(unsafe.Pointer(program)), uintptr(unsafe.Pointer(&arguments[0])), uintptr(unsafe.Pointer(&variables[0])))
	return errno
}
