package channel

import (
	"context"
	"sync"
	"time"
)

const (
	pollPeriod  = 200 * time.Millisecond
	pollTimeout = 3 * time.Second
)

// Poll is Driver.Watch for a system that has to be asked. Names with the same device are
// read together, and a device that does not answer delays no other.
func Poll(ctx context.Context, d Driver, names []string, device func(name string) string) <-chan Reading {
	groups := map[string][]string{}
	for _, name := range names {
		groups[device(name)] = append(groups[device(name)], name)
	}
	out := make(chan Reading)
	var polling sync.WaitGroup
	for _, names := range groups {
		polling.Go(func() { poll(ctx, d, names, out) })
	}
	go func() {
		<-ctx.Done()
		polling.Wait()
		close(out)
	}()
	return out
}

// poll waits for a slow receiver, and so asks the device no more often than is of use.
func poll(ctx context.Context, d Driver, names []string, out chan<- Reading) {
	sent := make([]Reading, len(names))
	for {
		bounded, cancel := context.WithTimeout(ctx, pollTimeout)
		readings := d.Read(bounded, names)
		cancel()
		for i, reading := range readings {
			if ctx.Err() != nil || alike(reading, sent[i]) {
				continue
			}
			select {
			case out <- reading:
				sent[i] = reading
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(pollPeriod):
		case <-ctx.Done():
			return
		}
	}
}

// alike ignores the time, which may be new in every reading.
func alike(a, b Reading) bool {
	if a.Err != nil || b.Err != nil {
		return a.Err != nil && b.Err != nil && a.Err.Code == b.Err.Code
	}
	return a.Severity == b.Severity && a.Status == b.Status && a.Units == b.Units && a.Value.Equal(b.Value) && a.Set.Equal(b.Set)
}

// Sleep waits, unless ctx ends first. It returns the cause if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
