package sandbox

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// restrict bars the system calls that would lead out of the cell and, with no namespaces around it, the files too.
func (c cell) restrict() error {
	barred := []string{"io_uring_setup", "open_by_handle_at", "keyctl", "add_key", "request_key", "bpf", "perf_event_open", "userfaultfd",
		"ptrace", "process_vm_readv", "process_vm_writev", "unshare", "setns", "mount", "memfd_create", "shmget"}
	var rules []seccomp.NameWithConditions
	if c.Backend == Landlock {
		version, err := c.restrictFiles()
		if err != nil {
			return err
		}
		// Landlock leaves these to us: leaving the process group, and changing another file's or process's attributes.
		barred = append(barred, "setsid", "setpgid", "chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "lchown", "fchown", "fchownat",
			"utime", "utimes", "futimesat", "utimensat", "setxattr", "lsetxattr", "fsetxattr", "setxattrat", "removexattr", "lremovexattr",
			"fremovexattr", "removexattrat", "shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl", "semget", "semop", "semtimedop", "semctl",
			"mq_open", "mq_unlink", "setpriority", "ioprio_set", "sched_setscheduler", "sched_setattr", "sched_setparam")
		if version < scopesVersion {
			barred = append(barred, "kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal")
		}
		for _, name := range []string{"prlimit64", "sched_setaffinity"} {
			rules = append(rules, seccomp.NameWithConditions{Name: name, Conditions: seccomp.ArgumentConditions{{Argument: 0, Operation: seccomp.NotEqual, Value: 0}}})
		}
	}
	// A pair of datagram sockets could still send to any named socket. Only a stream pair is safe.
	const flags = unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
	rules = append(rules, seccomp.NameWithConditions{Name: "socketpair",
		Conditions: seccomp.ArgumentConditions{{Argument: 1, Operation: seccomp.BitsSet, Value: 0xffffffff &^ (unix.SOCK_STREAM | flags)}}})
	if c.hasLoopback() {
		rules = append(rules, otherSockets()...)
	} else {
		barred = append(barred, "socket")
	}
	processor, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	barred = slices.DeleteFunc(barred, func(name string) bool { _, exists := processor.SyscallNames[name]; return !exists })
	// fallocate could take a whole disk between two looks at it. Programs write instead when it is "not supported".
	unsupported := seccomp.SyscallGroup{Action: seccomp.ActionErrno | seccomp.Action(unix.EOPNOTSUPP), Names: []string{"fallocate"}}
	err = seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{unsupported}}})
	if err != nil {
		return err
	}
	return seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{DefaultAction: seccomp.ActionAllow,
		Syscalls: []seccomp.SyscallGroup{{Action: seccomp.ActionErrno, Names: barred, NamesWithCondtions: rules}}}})
}

// The versions of Landlock that first covered truncating a file, and signals and abstract sockets.
const (
	truncateVersion = 3
	scopesVersion   = 6
)

// restrictFiles applies Landlock to this thread. Its library would apply it to all, which needs cgo or fails with it.
func (c cell) restrictFiles() (version uintptr, err error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < truncateVersion {
		return 0, fmt.Errorf("the kernel lacks Landlock %d or later", truncateVersion)
	}
	const (
		everything = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
		read       = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
		write      = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	)
	handled := unix.LandlockRulesetAttr{Handled_access_fs: everything}
	if version >= scopesVersion {
		handled.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return 0, errno
	}
	granted := map[string]uint64{"/dev/null": write, "/dev/zero": read, "/dev/urandom": read, "/proc/cpuinfo": read, "/proc/meminfo": read}
	for _, path := range c.Readable {
		granted[path] = read
	}
	granted[c.Work] = everything
	for path, access := range granted {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		if !info.IsDir() {
			access &^= unix.LANDLOCK_ACCESS_FS_READ_DIR
		}
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return 0, fmt.Errorf("%s: %w", path, errno)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return 0, errno
	}
	return version, nil
}
