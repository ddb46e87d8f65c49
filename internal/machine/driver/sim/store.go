package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/fault"
)

// BadState is the fault of a simulator whose files cannot be read or written.
var BadState = fault.Define("sim.state", fault.Failed,
	"Check the folder's permissions and free space. Deleting sim-state.json gives a fresh ring.")

const (
	stateFile = "sim-state.json"
	lockFile  = "sim-state.lock"
	logFile   = "sim-log.jsonl"

	// lockPatience bounds the wait for a process that was suspended in the middle of a write.
	lockPatience = 10 * time.Second
)

// A store keeps the ring, in dir or, if that is "", in memory. The state file is
// replaced by renaming, so readers need no lock and a killed writer spoils nothing.
type store struct {
	dir string

	mu   sync.Mutex
	ring *ring
	text []byte // the state file's, when ring was made from it
}

func freshRing() *ring { return newRing(state{Filled: time.Now()}) }

// present returns the ring as it is now. What has happened by itself since it was saved, such as a trip, is saved first.
func (s *store) present(ctx context.Context) (*ring, error) {
	r, err := s.saved(ctx)
	if err != nil || !r.isDue(time.Now()) {
		return r, err
	}
	if err := s.change(ctx, func(r *ring, _ time.Time) update { return update{ring: r} }); err != nil {
		return nil, err
	}
	return s.saved(ctx)
}

// saved returns the ring as it was last saved.
func (s *store) saved(ctx context.Context) (*ring, error) {
	if s.dir != "" && runtime.GOOS == "windows" { // where an open file cannot be replaced
		unlock, err := s.lock(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	return s.load()
}

// load returns a fresh ring if there is no state file.
func (s *store) load() (*ring, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return s.ring, nil
	}
	path := filepath.Join(s.dir, stateFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return freshRing(), nil
	}
	if err == nil && (s.ring == nil || !bytes.Equal(text, s.text)) {
		var saved state
		if saved, err = decode(text); err == nil {
			s.ring, s.text = newRing(saved), text
		}
	}
	if err != nil {
		return nil, BadState.New("cannot read the simulator's state from %s: %w", path, err)
	}
	return s.ring, nil
}

func decode(text []byte) (saved state, err error) {
	if err := json.Unmarshal(text, &saved); err != nil {
		return saved, err
	}
	for name, value := range saved.Settings {
		if p := inventory().byName[name]; p != nil {
			if saved.Settings[name], err = p.Fit(name, value); err != nil {
				return saved, err
			}
		}
	}
	return saved, nil
}

func (s *store) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(s.dir, lockFile))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, BadState.New("cannot lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// An update is a ring after a change, with what the change adds to the log and the journal.
type update struct {
	ring   *ring
	log    []Entry
	writes []Write
}

// apply lets time pass until a write, and then makes it.
func (u *update) apply(w Write) {
	u.advance(w.Time)
	var log []Entry
	u.ring, log = u.ring.after(w.Channel, w.Value, w.Time)
	u.log, u.writes = append(u.log, log...), append(u.writes, w)
}

// advance lets all happen that is due by now.
func (u *update) advance(now time.Time) {
	for u.ring.isDue(now) {
		var log []Entry
		u.ring, log = u.ring.afterNextEvent()
		u.log = append(u.log, log...)
	}
}

// change replaces the ring with what step makes of it. With an error, nothing has changed.
func (s *store) change(ctx context.Context, step func(r *ring, now time.Time) update) error {
	stepFrom := func(r *ring) update {
		now, meanwhile := time.Now(), update{ring: r}
		meanwhile.advance(now)
		u := step(meanwhile.ring, now)
		u.log = append(meanwhile.log, u.log...)
		return u
	}
	if s.dir == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ring = stepFrom(s.ring).ring
		return nil
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := s.load()
	if err != nil {
		return err
	}
	if err := s.save(stepFrom(before)); err != nil {
		return BadState.New("cannot save the simulator's state: %w", err)
	}
	return nil
}

func (s *store) save(u update) (err error) {
	r := new(*u.ring)
	if r.staged() {
		if r.Journal, err = appendJournal(s.dir, r.Journal, u.writes); err != nil {
			return err
		}
	}
	text, err := json.Marshal(r.state)
	if err != nil {
		return err
	}
	path := filepath.Join(s.dir, stateFile)
	if err := os.WriteFile(path+".new", text, 0o666); err != nil {
		return err
	}
	if err := s.appendLog(u.log); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ring, s.text = r, text
	return os.Rename(path+".new", path)
}

func (s *store) appendLog(log []Entry) error {
	if len(log) == 0 {
		return nil
	}
	var lines bytes.Buffer
	for _, e := range log {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return fmt.Errorf("log entry: %w", err)
		}
	}
	file, err := os.OpenFile(filepath.Join(s.dir, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	return errors.Join(err, file.Close())
}

// create writes a new ring's state and first log entries, unless that has been done.
func (s *store) create() error {
	exists := func() bool {
		_, err := os.Stat(filepath.Join(s.dir, stateFile))
		return err == nil
	}
	if exists() {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o770); err != nil {
		return BadState.New("cannot start the simulator: %w", err)
	}
	return s.change(context.Background(), func(r *ring, _ time.Time) update {
		if exists() {
			return update{ring: r}
		}
		return update{ring: r, log: startUp(r.Filled)}
	})
}
