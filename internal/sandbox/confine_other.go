//go:build !linux

package sandbox

import (
	"context"
	"runtime"
)

// Run refuses: only Linux can confine a program as Confined promises.
func (Confined) Run(context.Context) (Exit, error) {
	return Exit{}, NoSandbox.New("code cannot be confined on %s", runtime.GOOS).WithHint("Run it with a Tandem on Linux.")
}
