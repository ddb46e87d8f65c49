package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// journalFile holds the state in which a staged ring began, and then every write, as JSON lines.
const journalFile = "sim-journal.jsonl"

// A Write is one put that reached the ring.
type Write struct {
	Time    time.Time     `json:"time"`
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
}

// A Script is a ring's past.
type Script struct {
	Began    time.Time                // when it was filled
	Settings map[string]channel.Value // as they were then, where they differ from a fresh ring's
	Flaws    Flaws
	Writes   []Write // in any order
	Log      []Entry // besides what the ring says itself
}

// Stage makes a ring in stateDir that has been through a script. It refuses a folder that has a ring.
func Stage(ctx context.Context, stateDir string, script Script) error {
	for _, name := range []string{stateFile, logFile} {
		if _, err := os.Stat(filepath.Join(stateDir, name)); err == nil {
			return BadState.New("%s already holds a simulated ring", stateDir).WithHint("Choose an empty folder.")
		}
	}
	start := newRing(state{Settings: script.Settings, Filled: script.Began, Began: script.Began, Flaws: script.Flaws})
	start.Cavity.Since = script.Began
	for i := range Circuits {
		start.Cavity.Temperatures[i] = start.equilibrium(i)
	}
	err := os.MkdirAll(stateDir, 0o770)
	if err == nil {
		start.Journal, err = appendJournal(stateDir, 0, []state{start.state})
	}
	if err != nil {
		return BadState.New("cannot start the simulator: %w", err)
	}
	u := update{ring: start, log: slices.Clone(script.Log)}
	for _, w := range slices.SortedStableFunc(slices.Values(script.Writes), func(a, b Write) int { return a.Time.Compare(b.Time) }) {
		p, missing := find(start, w.Channel)
		if missing != nil {
			return missing
		}
		if w.Value, err = p.Fit(w.Channel, w.Value); err != nil {
			return err
		}
		u.apply(w)
	}
	return (&store{dir: stateDir}).change(ctx, func(_ *ring, now time.Time) update {
		u.advance(now)
		slices.SortStableFunc(u.log, func(a, b Entry) int { return a.Time.Compare(b.Time) })
		return u
	})
}

// IsStaged reports whether Stage made the ring in stateDir. Only such a ring has a history.
func IsStaged(stateDir string) bool {
	if _, err := os.Stat(filepath.Join(stateDir, journalFile)); err != nil {
		return false
	}
	r, err := (&store{dir: stateDir}).saved(context.Background())
	return err == nil && r.staged()
}

// appendJournal writes lines after the first length bytes, and returns the new length. The state file names
// that length, so what a killed writer left beyond it is never read, and is written over.
func appendJournal[T any](dir string, length int64, lines []T) (int64, error) {
	var text bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&text).Encode(line); err != nil {
			return 0, err
		}
	}
	file, err := os.OpenFile(filepath.Join(dir, journalFile), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return 0, err
	}
	written, err := file.WriteAt(text.Bytes(), length)
	return length + int64(written), errors.Join(err, file.Close())
}

// readJournal returns the ring in stateDir as it began, and every write since.
func readJournal(ctx context.Context, stateDir string) (start *ring, writes []Write, err error) {
	present, err := (&store{dir: stateDir}).present(ctx)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(filepath.Join(stateDir, journalFile))
	if err == nil {
		start, writes, err = decodeJournal(io.LimitReader(file, present.Journal))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, nil, BadState.New("cannot read the simulator's past from %s: %w", filepath.Join(stateDir, journalFile), err)
	}
	return start, writes, nil
}

func decodeJournal(from io.Reader) (start *ring, writes []Write, err error) {
	decoder := json.NewDecoder(from)
	var first json.RawMessage
	if err := decoder.Decode(&first); err != nil {
		return nil, nil, err
	}
	began, err := decode(first)
	if err != nil {
		return nil, nil, err
	}
	start = newRing(began)
	for decoder.More() {
		var w Write
		if err := decoder.Decode(&w); err != nil {
			return nil, nil, err
		}
		p, missing := find(start, w.Channel)
		if missing != nil {
			return nil, nil, missing
		}
		if w.Value, err = p.Fit(w.Channel, w.Value); err != nil {
			return nil, nil, err
		}
		writes = append(writes, w)
	}
	return start, writes, nil
}

// Writes lists every put that has reached the staged ring in stateDir, oldest first.
func Writes(ctx context.Context, stateDir string) ([]Write, error) {
	_, writes, err := readJournal(ctx, stateDir)
	return writes, err
}

// Exact gives every channel of the ring in stateDir as it is now, with no noise and no lag.
func Exact(ctx context.Context, stateDir string) (map[string]channel.Value, error) {
	r, err := (&store{dir: stateDir}).present(ctx)
	if err != nil {
		return nil, err
	}
	r.Trail = nil // the store, and so the ring, is this call's own
	values, now := map[string]channel.Value{}, instant{time.Now(), func() float64 { return 0 }}
	for _, p := range r.channels.all {
		if r.staged() || !p.stagedOnly {
			values[p.Canonical] = p.read(r, now).Value
		}
	}
	return values, nil
}
