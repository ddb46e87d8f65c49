package remote

import (
	"context"
	"time"

	"tandem/internal/machine/channel"
)

// watchPeriod keeps a watcher well within a server's limit on requests.
const watchPeriod = 500 * time.Millisecond

// Watch implements ops.Server, by reading again and again.
func (c wire) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	out := make(chan channel.Reading)
	go func() {
		defer close(out)
		for again := true; again; again = pause(ctx, watchPeriod) {
			readings, err := c.Get(ctx, names)
			for i := 0; i < len(names) && err != nil && ctx.Err() == nil; i++ {
				readings = append(readings, channel.Failure(names[i], err))
			}
			for _, reading := range readings {
				select {
				case out <- reading:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return out
}
