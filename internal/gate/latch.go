package gate

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// latch is the manual stop as a file, which works when the store does not. The
// file's presence is the stop; its content only says who and why.
type latch struct{ state string }

func (l latch) path() string { return filepath.Join(l.state, "STOP") }

func (l latch) set(stop Stop) error {
	if err := os.MkdirAll(l.state, 0o770); err != nil {
		return err
	}
	// Renaming shows readers the whole content or none.
	draft := l.path() + "." + stop.ID
	text, _ := json.Marshal(stop) // it holds only strings and a time
	if os.WriteFile(draft, text, 0o664) == nil && os.Rename(draft, l.path()) == nil {
		return nil
	}
	_ = os.Remove(draft)
	// A full disk can usually still make an empty file.
	return os.WriteFile(l.path(), nil, 0o664)
}

// get returns the latched stop, if there is one or there is no telling.
func (l latch) get() (stop Stop, latched bool) {
	info, err := os.Stat(l.path())
	if errors.Is(err, fs.ErrNotExist) {
		return stop, false
	}
	text, unread := os.ReadFile(l.path())
	if errors.Is(unread, fs.ErrNotExist) { // released this very moment
		return stop, false
	}
	if json.Unmarshal(text, &stop) != nil || stop.ID == "" {
		stop = Stop{Operator: "someone", Reason: "the stop file exists"}
		if err == nil {
			stop.ID, stop.Time = "s"+strconv.FormatInt(info.ModTime().UnixNano(), 36), info.ModTime().UTC()
		}
	}
	stop.Scope = ScopeAll
	return stop, true
}

func (l latch) check() error {
	if stop, latched := l.get(); latched {
		return stop.refusal()
	}
	return nil
}

// clear removes the file, unless a newer stop has replaced the one that was released.
func (l latch) clear(id string) error {
	if stop, _ := l.get(); stop.ID != id {
		return nil
	}
	if err := os.Remove(l.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writers is the lock that each plan of this workspace shares for as long as it may write.
func (l latch) writers() *flock.Flock {
	return flock.New(filepath.Join(l.state, "writers.lock"), flock.SetPermissions(0o666))
}

// quiet waits until no plan of this workspace can write, and reports whether that happened.
func (l latch) quiet(ctx context.Context) bool {
	lock := l.writers()
	defer lock.Close()
	locked, _ := lock.TryLockContext(ctx, 2*time.Millisecond)
	return locked
}

// Writing marks this process as one that may write to the machine, until it calls
// the function returned. That call is its acknowledgement of a stop.
func (g *Gate) Writing() (done func(), err error) {
	lock := g.latch.writers()
	return func() { _ = lock.Close() }, lock.RLock()
}
