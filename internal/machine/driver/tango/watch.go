package tango

import (
	"context"
	"path"
	"strings"
	"sync"
	"time"

	"tandem/internal/machine/channel"
)

const (
	pollPeriod = 200 * time.Millisecond
	// deviceTimeout is that of TANGO's own clients.
	deviceTimeout = 3 * time.Second
)

// Watch polls, since a device sends events only where it has been set up to.
func (d *driver) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	byDevice := map[string][]string{}
	for _, text := range names {
		device := strings.ToLower(text)
		if n, err := parseName(text); err == nil && n.device != "" {
			device = path.Dir(device)
		}
		byDevice[device] = append(byDevice[device], text)
	}
	out := make(chan channel.Reading)
	var polling sync.WaitGroup
	for _, names := range byDevice {
		polling.Go(func() { d.poll(ctx, names, out) })
	}
	go func() {
		<-ctx.Done()
		polling.Wait()
		close(out)
	}()
	return out
}

// poll waits for a slow receiver, and so asks the device no more often than is of use.
func (d *driver) poll(ctx context.Context, names []string, out chan<- channel.Reading) {
	sent := make([]channel.Reading, len(names))
	for {
		bounded, cancel := context.WithTimeout(ctx, deviceTimeout)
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

// alike ignores the time, which is new in every reading.
func alike(a, b channel.Reading) bool {
	if a.Err != nil || b.Err != nil {
		return a.Err != nil && b.Err != nil && a.Err.Code == b.Err.Code
	}
	return a.Severity == b.Severity && a.Status == b.Status && a.Units == b.Units && a.Value.Equal(b.Value) && a.Set.Equal(b.Set)
}
