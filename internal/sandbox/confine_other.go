//go:build !linux

package sandbox

import (
	"context"
	"runtime"
)

// Possible refuses: only Linux can confine a program as Confined promises.
func Possible() error {
	return NoSandbox.New("code cannot be confined on %s", runtime.GOOS).WithHint("Run it with a Tandem on Linux.")
}

// Run refuses likewise.
func (Confined) Run(context.Context) (Exit, error) { return Exit{}, Possible() }
