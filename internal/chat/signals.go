package chat

import (
	"os"
	"os/signal"
	"syscall"
)

// EndSignals lists the signals that ask a command to end. A hangup is not among them under nohup,
// since listening for a signal would undo its being ignored.
func EndSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}
