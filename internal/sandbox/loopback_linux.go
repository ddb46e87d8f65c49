package sandbox

import (
	"errors"
	"os"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"
)

// loopbackHosts is /etc/hosts for a program that has a loopback. The host's own file would name other machines.
const loopbackHosts = "127.0.0.1 localhost\n::1 localhost\n"

// hasLoopback reports whether the program may open TCP and UDP sockets. Only bubblewrap gives it a
// network of its own; under Landlock, its loopback would be the host's.
func (c cell) hasLoopback() bool { return c.Loopback && c.Backend == Bubblewrap }

// hostsFile returns a pipe from which bubblewrap reads loopbackHosts.
func hostsFile() (*os.File, error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = to.WriteString(loopbackHosts)
	return from, errors.Join(err, to.Close())
}

// otherSockets match every socket but TCP and UDP. A network namespace does not contain the others:
// a Unix socket reaches any server whose file is in view, and a vsock reaches the hypervisor.
func otherSockets() []seccomp.NameWithConditions {
	const family, kind, protocol = 0, 1, 2
	const allowedKinds = unix.SOCK_STREAM | unix.SOCK_DGRAM | unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
	noneOf := func(argument uint32, values ...uint64) (conditions seccomp.ArgumentConditions) {
		for _, value := range values {
			conditions = append(conditions, seccomp.Condition{Argument: argument, Operation: seccomp.NotEqual, Value: value})
		}
		return conditions
	}
	return []seccomp.NameWithConditions{
		{Name: "socket", Conditions: noneOf(family, unix.AF_INET, unix.AF_INET6)},
		{Name: "socket", Conditions: seccomp.ArgumentConditions{{Argument: kind, Operation: seccomp.BitsSet, Value: 0xffffffff &^ allowedKinds}}},
		{Name: "socket", Conditions: noneOf(protocol, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP)},
	}
}
