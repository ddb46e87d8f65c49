package app

import (
	"context"
	"io/fs"
	"os"
	"sync"
	"time"

	"tandem/internal/machine/limits"
)

const (
	// A file's time is coarse, and an editor may not have finished writing it.
	limitsQuietFor  = 100 * time.Millisecond
	workerAsksEvery = 250 * time.Millisecond
)

// limitsSeen is what limitsNow last found, and the file as it was then.
type limitsSeen struct {
	mu    sync.Mutex
	set   *limits.Set
	file  fs.FileInfo // nil if the next call must read it again
	asked time.Time
}

// limitsNow is LimitsInForce for a plan that asks before every write. It reads the file again only once that has
// changed. A worker also asks the store now and then, since the limits in force are the server's.
func (a *App) limitsNow(ctx context.Context) (*limits.Set, error) {
	seen := &a.limitsSeen
	seen.mu.Lock()
	defer seen.mu.Unlock()
	file, _ := os.Stat(a.Config.Path(limits.FileName)) // a missing file is read as no limits at all
	if isUnchanged(seen.file, file) && (!a.Worker || time.Since(seen.asked) < workerAsksEvery) {
		return seen.set, nil
	}
	recent := file == nil || time.Since(file.ModTime()).Abs() < limitsQuietFor
	if recent && seen.set != nil {
		if set, _ := a.readLimits(); set != seen.set {
			time.Sleep(limitsQuietFor)
		}
	}
	set, err := a.LimitsInForce(ctx)
	seen.set, seen.file, seen.asked = set, file, time.Now()
	if recent || err != nil {
		seen.file = nil
	}
	return set, err
}

func isUnchanged(before, now fs.FileInfo) bool {
	return before != nil && now != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
