package store

import "time"

const (
	longestTurn = 500 * time.Millisecond
	// yieldFor is longer than the 100 ms for which a SQLite writer sleeps between its tries.
	yieldFor = 120 * time.Millisecond
)

// A turn keeps one process from starving the others of SQLite's write lock, which has no queue.
// It costs nothing unless the process is writing for more than half of the time.
type turn struct {
	excess time.Duration // of time with the lock over time without it
	ended  time.Time
}

// wait comes before asking for the lock.
func (t *turn) wait() {
	if t.excess = max(0, t.excess-time.Since(t.ended)); t.excess > longestTurn {
		time.Sleep(yieldFor)
		t.excess = 0
	}
}

// end comes after letting go of a lock that was taken at began.
func (t *turn) end(began time.Time) {
	t.ended = time.Now()
	t.excess += t.ended.Sub(began)
}
