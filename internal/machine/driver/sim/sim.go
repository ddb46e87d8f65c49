// Package sim is a driver for a simulated storage ring with linear optics.
//
// Every process that opens the same folder sees the same ring. A write takes effect
// at once; one that puts the orbit outside the aperture, or makes a tune unstable,
// loses the beam until the setting is mended and the ring is injected again.
//
// Stage makes a ring with flaws and a past. Its history is its journal, played through the
// same model that gives the present readings, so the two cannot disagree.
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
	return s.change(ctx, func(r *ring, now time.Time) update {
		u := update{ring: r, log: []Entry{{now, "WARNING", "orbit", "The horizontal orbit is distorted"}}}
		for name, current := range kicks {
			u.apply(Write{now, name, channel.Number(current)})
		}
		return u
	})
}

// Copy returns a twin, in memory, of the ring in stateDir as it is now.
// Nothing done to the twin touches a file or the ring itself. Like any model of a
// machine, it has the BPMs and the correctors as they were designed, without their flaws.
func Copy(stateDir string) (channel.Driver, error) {
	if stateDir == "" {
		return Open(channel.Setup{})
	}
	r, err := (&store{dir: stateDir}).load()
	if err != nil {
		return nil, err
	}
	s := r.state
	s.Flaws, s.Trail = Flaws{Burst: s.Flaws.Burst, Blockage: s.Flaws.Blockage}, nil
	return &driver{&store{ring: newRing(s)}}, nil
}

// LogPath is the ring's log: JSON lines with time, level, source and message.
// The file exists once the ring has been opened in stateDir.
func LogPath(stateDir string) string { return filepath.Join(stateDir, logFile) }

// find looks a channel up. r is nil if the ring cannot be read.
func find(r *ring, name string) (*point, *fault.Error) {
	if p := inventory().byName[channel.Normalize("epics", name)]; p != nil && (!p.stagedOnly || r != nil && r.staged()) {
		return p, nil
	}
	return nil, channel.Unreachable.New("the simulator has no channel %s", name).WithHint("Look the name up with `tandem find`.")
}

func (d *driver) Read(ctx context.Context, names []string) []channel.Reading {
	r, err := d.store.present(ctx)
	now := live()
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		switch p, missing := find(r, name); {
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

func (d *driver) Resolve(ctx context.Context, names []string) []channel.Info {
	r, _ := d.store.saved(ctx) // a read reports what is wrong with it
	infos := make([]channel.Info, len(names))
	for i, name := range names {
		if p, missing := find(r, name); missing != nil {
			infos[i].Err = missing
		} else {
			infos[i] = p.Info
		}
	}
	return infos
}

func (d *driver) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	r, _ := d.store.saved(ctx) // the change reports what is wrong with it
	p, missing := find(r, name)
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
		err := d.store.change(ctx, func(r *ring, now time.Time) update {
			u := update{ring: r}
			u.apply(Write{now, p.Canonical, value})
			return u
		})
		if err != nil {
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

// IsSetting reports whether a name is that of a channel that can be written.
func IsSetting(name string) bool {
	p := inventory().byName[name]
	return p != nil && p.measure == nil
}
