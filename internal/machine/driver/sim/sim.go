// Package sim is a driver for a simulated storage ring with linear optics.
//
// Every process that opens the same folder sees the same ring. A write takes effect
// at once; one that puts the orbit outside the aperture, or makes a tune unstable,
// loses the beam until the setting is mended and the ring is injected again.
package sim

import (
	"context"
	"path/filepath"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

type driver struct{ store *store }

// Open returns the ring kept in setup.StateDir, which it creates if there is none.
// With no StateDir the ring is new, lives in memory and keeps no log.
func Open(setup channel.Setup) (channel.Driver, error) {
	if setup.StateDir == "" {
		return &driver{&store{ring: freshRing()}}, nil
	}
	s := &store{dir: setup.StateDir}
	if err := s.create(); err != nil {
		return nil, err
	}
	return &driver{s}, nil
}

// Distort gives the ring in stateDir a horizontal orbit that is worth correcting, by kicks at a few correctors.
func Distort(ctx context.Context, stateDir string) error {
	s := &store{dir: stateDir}
	if err := s.create(); err != nil {
		return err
	}
	kicks := map[string]float64{"SR07A-PC-HSTR-01:SETI": 0.3, "SR12A-PC-HSTR-01:SETI": -0.2, "SR19A-PC-HSTR-01:SETI": 0.15}
	return s.change(ctx, func(r *ring) (*ring, []entry) {
		for name, current := range kicks {
			r, _ = r.after(name, channel.Number(current), time.Now())
		}
		return r, []entry{{time.Now(), "WARNING", "orbit", "The horizontal orbit is distorted"}}
	})
}

// Copy returns a twin, in memory, of the ring in stateDir as it is now.
// Nothing done to the twin touches a file or the ring itself.
func Copy(stateDir string) (channel.Driver, error) {
	if stateDir == "" {
		return Open(channel.Setup{})
	}
	r, err := (&store{dir: stateDir}).load()
	if err != nil {
		return nil, err
	}
	return &driver{&store{ring: r}}, nil
}

// LogPath is the ring's log: JSON lines with time, level, source and message.
// The file exists once the ring has been opened in stateDir.
func LogPath(stateDir string) string { return filepath.Join(stateDir, logFile) }

func find(name string) (*point, *fault.Error) {
	if p := inventory().byName[channel.Normalize("epics", name)]; p != nil {
		return p, nil
	}
	return nil, channel.Unreachable.New("the simulator has no channel %s", name).WithHint("Look the name up with `tandem find`.")
}

func (d *driver) Read(ctx context.Context, names []string) []channel.Reading {
	r, err := d.store.present(ctx)
	now := time.Now()
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		switch p, missing := find(name); {
		case missing != nil:
			readings[i] = channel.Failure(name, missing)
		case err != nil:
			readings[i] = channel.Failure(name, err)
		default:
			readings[i] = p.read(r, now)
			readings[i].Channel = name
		}
	}
	return readings
}

func (d *driver) Resolve(_ context.Context, names []string) []channel.Info {
	infos := make([]channel.Info, len(names))
	for i, name := range names {
		if p, missing := find(name); missing != nil {
			infos[i].Err = missing
		} else {
			infos[i] = p.Info
		}
	}
	return infos
}

func (d *driver) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	p, missing := find(name)
	if missing != nil {
		return nil, missing
	}
	answer := make(chan error, 1)
	value, err := p.Fit(name, value)
	switch {
	case p.Obstacle != "":
		answer <- channel.PutFailed.New("%s cannot be written: %s", name, p.Obstacle)
	case err != nil:
		answer <- channel.PutFailed.New("%v", err)
	default:
		if err := d.store.change(ctx, func(r *ring) (*ring, []entry) { return r.after(p.Canonical, value, time.Now()) }); err != nil {
			return nil, err
		}
		answer <- nil
	}
	return answer, nil
}

// Watch polls, since other processes change the ring too.
func (d *driver) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	return channel.Poll(ctx, d, names, func(string) string { return "ring" })
}

func (d *driver) Close() error { return nil }
