package sim

import (
	"math"
	"slices"
	"strings"
	"time"
)

// Flaws are what is wrong with a ring's hardware. No channel states them: they only act on the readings.
type Flaws struct {
	ReversedBPM string `json:"reversed_bpm,omitempty"` // a channel that reads with the wrong sign

	WeakCorrector string  `json:"weak_corrector,omitempty"` // a setpoint, whose readback is right
	Strength      float64 `json:"strength,omitempty"`       // the share of its kick that is left

	LaggingBPM string        `json:"lagging_bpm,omitempty"` // a channel that shows where the beam was
	Lag        time.Duration `json:"lag,omitempty"`

	Burst    Burst    `json:"burst,omitzero"`
	Blockage Blockage `json:"blockage,omitzero"`
}

// A Burst is gas that is let into one cell. Most is pumped away, and a leak remains.
type Burst struct {
	Time time.Time `json:"time"`
	Cell int       `json:"cell"` // from 1
	Peak float64   `json:"peak"` // mbar
}

func (f *Flaws) strengthOf(corrector string) float64 {
	if corrector == f.WeakCorrector {
		return f.Strength
	}
	return 1
}

// A position is where the beam was at the lagging BPM, in mm, until a time.
type position struct {
	Until time.Time `json:"until"`
	X     float64   `json:"x"`
}

// lags reports whether a channel shows the lagging BPM, alone or among the others.
func (r *ring) lags(name string) bool {
	bpm := r.Flaws.LaggingBPM
	return bpm != "" && (name == bpm || strings.HasPrefix(name, "SR-DI-ORBIT-01:"+bpm[len(bpm)-1:]))
}

// trailAfter is the trail of a ring that took the place of before at now.
func (r *ring) trailAfter(before *ring, now time.Time) []position {
	for _, p := range planes {
		if cell := slices.Index(r.channels.bpms[p][:], r.Flaws.LaggingBPM); cell >= 0 {
			trail := append(slices.Clone(before.Trail), position{now, before.orbit[p][cell]})
			return slices.DeleteFunc(trail, func(old position) bool { return now.Sub(old.Until) > r.Flaws.Lag })
		}
	}
	return nil
}

// shownPosition is what a BPM reads, without its noise.
func (r *ring) shownPosition(p plane, cell int, now time.Time) float64 {
	switch r.channels.bpms[p][cell] {
	case r.Flaws.ReversedBPM:
		return -r.orbit[p][cell]
	case r.Flaws.LaggingBPM:
		for _, old := range r.Trail {
			if now.Sub(old.Until) < r.Flaws.Lag {
				return old.X
			}
		}
	}
	return r.orbit[p][cell]
}

func (r *ring) shownOrbit(p plane, now time.Time) (orbit [cells]float64) {
	for cell := range orbit {
		orbit[cell] = r.shownPosition(p, cell, now)
	}
	return orbit
}

const (
	highPressure = 1e-8 // mbar: a gauge's alarm
	burstRise    = 20 * time.Second
	burstDecay   = 15 * time.Minute
	burstLeak    = 0.15 // the share of the peak that stays
	burstSpread  = 0.3  // the share that gets past the pumps into the next cell
)

// basePressure is a cell's pressure with no beam, in mbar. Synchrotron light doubles it at full current.
func basePressure(cell int) float64 {
	if cell == leakyCell {
		return 12e-10
	}
	return 1e-10 * (4 + math.Sin(float64(cell)))
}

// pressure is in mbar.
func (r *ring) pressure(cell int, now time.Time) float64 {
	return basePressure(cell)*(1+r.current(now)/fullCurrent) + r.Flaws.Burst.adds(cell, now)
}

// adds is what the burst adds to a cell's pressure.
func (b Burst) adds(cell int, now time.Time) float64 {
	if b.Peak == 0 || now.Before(b.Time) {
		return 0
	}
	age := now.Sub(b.Time).Seconds()
	rise := 1 - math.Exp(-age/burstRise.Seconds())
	left := burstLeak + (1-burstLeak)*math.Exp(-age/burstDecay.Seconds())
	ahead := (cell - (b.Cell - 1) + cells) % cells
	return b.Peak * rise * left * math.Pow(burstSpread, float64(min(ahead, cells-ahead)))
}

// gasLoad is the ring's mean pressure at full current, as a multiple of what is usual.
func (r *ring) gasLoad(now time.Time) float64 {
	if r.Flaws.Burst.Peak == 0 {
		return 1
	}
	var usual, added float64
	for cell := range cells {
		usual += 2 * basePressure(cell)
		added += r.Flaws.Burst.adds(cell, now)
	}
	return 1 + added/usual
}
