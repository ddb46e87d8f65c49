//go:build !linux

package run

import "time"

// uptime reads the wall clock, the only portable one that counts a suspended system's sleep.
func uptime() time.Duration { return time.Duration(time.Now().UnixNano()) }
