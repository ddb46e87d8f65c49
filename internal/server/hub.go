package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/run"
	"tandem/internal/store"
)

// Bounds on the hub's memory of recent events, and on one read of the store.
const (
	recentEvents = 4096
	recentBytes  = 16 << 20
	eventPage    = 200
)

// gatherFor lets events collect between two reads, so that each client is woken once for several.
const gatherFor = 10 * time.Millisecond

// The hub sees this process's commits at once, and must poll for those of others. It polls less while nothing happens.
const (
	pollWhenBusy  = 25 * time.Millisecond
	pollWhenQuiet = 100 * time.Millisecond
	quietAfter    = 2 * time.Second
)

// A frame is an event, encoded once for every client.
type frame struct {
	seq        int64
	root, kind string
	text       []byte
}

func readFrames(from store.Reader, root string, after int64) ([]frame, error) {
	events, err := run.Events(from, run.EventFilter{Root: root, After: after, Limit: eventPage})
	frames := make([]frame, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		frames[i] = frame{seq: events[i].Seq, root: events[i].Root, kind: events[i].Type}
		frames[i].text, err = json.Marshal(events[i])
	}
	return frames, err
}

// A hub reads the event table once for all clients. It never waits for one, and keeps
// nothing for one: each has its own place, and one that falls behind reads the store.
type hub struct {
	runs    *run.Runs
	clients sync.WaitGroup
	count   atomic.Int64

	mu     sync.Mutex
	floor  int64   // recent holds every event after this one
	recent []frame // its elements never change
	bytes  int
	grown  chan struct{}
}

func newHub(ctx context.Context, runs *run.Runs) (*hub, error) {
	last, err := run.LastEvent(runs.DB.Read(ctx))
	return &hub{runs: runs, floor: last, grown: make(chan struct{})}, err
}

// poll feeds the hub until ctx ends, and outlasts a store that fails.
func (h *hub) poll(ctx context.Context, log *slog.Logger) {
	var lastNews time.Time
	for head, failing := h.floor, false; ctx.Err() == nil; {
		changed := h.runs.DB.Changed()
		frames, err := readFrames(h.runs.DB.Read(ctx), "", head)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("events cannot be read", "error", err)
		}
		if failing = err != nil; !failing && len(frames) > 0 {
			h.add(frames)
			head, lastNews = lastOf(frames, head), time.Now()
		}
		if !failing && len(frames) == eventPage {
			continue
		}
		period := pollWhenBusy
		if failing || time.Since(lastNews) > quietAfter {
			period = pollWhenQuiet
		}
		select {
		case <-changed:
			time.Sleep(time.Until(lastNews.Add(gatherFor)))
		case <-time.After(period):
		case <-ctx.Done():
		}
	}
}

func (h *hub) add(frames []frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recent = append(h.recent, frames...)
	for _, f := range frames {
		h.bytes += len(f.text)
	}
	for len(h.recent) > recentEvents || h.bytes > recentBytes {
		h.floor, h.bytes, h.recent = h.recent[0].seq, h.bytes-len(h.recent[0].text), h.recent[1:]
	}
	close(h.grown)
	h.grown = make(chan struct{})
}

// next returns some of the events after a place, of one tree or of all, and the place that they reach.
// If there are none yet, grown is closed when there may be.
func (h *hub) next(ctx context.Context, root string, after int64) (frames []frame, reached int64, grown <-chan struct{}, err error) {
	h.mu.Lock()
	floor, recent, grown := h.floor, h.recent, h.grown
	h.mu.Unlock()
	if after < floor {
		if frames, err = readFrames(h.runs.DB.Read(ctx), root, after); len(frames) > 0 || err != nil {
			return frames, lastOf(frames, after), grown, err
		}
		after = floor
	}
	for _, f := range recent[sort.Search(len(recent), func(i int) bool { return recent[i].seq > after }):] {
		if after = f.seq; root == "" || f.root == root {
			frames = append(frames, f)
		}
		if len(frames) == eventPage {
			break
		}
	}
	return frames, after, grown, nil
}

func lastOf(frames []frame, otherwise int64) int64 {
	if len(frames) == 0 {
		return otherwise
	}
	return frames[len(frames)-1].seq
}
