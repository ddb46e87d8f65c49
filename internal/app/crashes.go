package app

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/gofrs/flock"

	"tandem/internal/fault"
	"tandem/internal/run"
)

// mostCrashBytes bounds what is read of the crashes since the last look.
const mostCrashBytes = 1 << 20

// RememberCrashes records the panics that have ended earlier processes of this workspace, and has
// Go write this process's to the same file. Where that file cannot be written, as before a
// workspace has any state, they go only to standard error.
func (a *App) RememberCrashes(ctx context.Context) {
	path := filepath.Join(a.Runs.State, "crashes.log")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o660)
	if err != nil {
		return
	}
	defer file.Close()
	_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // it keeps a descriptor of its own
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o660))
	defer lock.Close()
	if alone, _ := lock.TryLock(); !alone { // another process is recording them
		return
	}
	printed, err := io.ReadAll(io.LimitReader(file, mostCrashBytes))
	if err != nil || file.Truncate(0) != nil {
		return
	}
	for _, raised := range fault.ReadPanics(string(printed)) {
		a.remember(ctx, run.Tandem.Name, "crash", fault.Panicked.New("%s", raised).WithException(raised), "")
	}
}
