package run

import (
	"time"

	"golang.org/x/sys/unix"
)

// uptime reads a clock that never jumps and, unlike Go's own, counts a suspended system's sleep.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go supports has this clock
	return time.Duration(now.Nano())
}
