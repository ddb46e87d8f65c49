package sim

import (
	_ "embed"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"tandem/internal/machine/channel"
)

// BeamCurrent is the channel that reads the stored current in mA: 0 once the beam is lost.
const BeamCurrent = "SR-DI-DCCT-01:SIGNAL"

const (
	verticalEmit = "SR-DI-EMIT-01:VEMIT"
	frequencySet = "LI-RF-MOSC-01:FREQ_SET"
	voltageSet   = "SR-RF-CAV-01:VOLT_SET"
	feedbackMode = "SR-CS-FOFB-01:MODE"
	inject       = "SR-CS-FILL-01:INJECT"
	fillPattern  = "SR-CS-FILL-01:PATTERN"
	message      = "SR-CS-MSG-01:TEXT"
	shutter      = "SHUTTER:CMD"

	trains    = 8
	leakyCell = 11
)

// A point is one channel: a setting, which has an initial value, or else a measurement.
type point struct {
	channel.Info
	description, subsystem string
	position               *float64 // in metres round the ring; nil for what belongs to no one place

	initial   channel.Value
	measure   func(r *ring, now instant) channel.Value
	needsBeam bool

	high, highHigh float64 // alarm limits; 0 for none
	stagedOnly     bool    // only a ring with a scenario has it
}

// An instant is when a reading is taken, with its source of noise: normal deviates.
type instant struct {
	time.Time
	deviate func() float64
}

func live() instant { return instant{time.Now(), rand.NormFloat64} }

// A register holds every channel.
type register struct {
	all     []*point
	byName  map[string]*point
	bpms    [2][cells]string
	magnets struct { // the names of their setpoints
		q1, q2     [cells]string
		correctors [2][cells]string
		skews      [skewCount]string
	}
}

var inventory = sync.OnceValue(func() *register {
	g := &register{byName: map[string]*point{}}
	g.addBeam()
	g.addControls()
	for cell := range cells {
		g.addCell(cell)
	}
	for i := range skewCount {
		g.magnets.skews[i] = g.magnet("SQUAD", "Skew quadrupole", skewCell(i), 0, -10, 10)
	}
	g.addCavity()
	return g
})

func (g *register) add(name, description, subsystem, units string, kind channel.Kind) *point {
	p := &point{Info: channel.Info{Canonical: name, Kind: kind, Units: units}, description: description, subsystem: subsystem}
	g.all, g.byName[name] = append(g.all, p), p
	return p
}

func (g *register) setting(name, description, subsystem, units string, initial channel.Value) *point {
	p := g.add(name, description, subsystem, units, initial.Kind)
	p.initial = initial
	return p
}

func (g *register) choice(name, description, subsystem string, labels ...string) *point {
	p := g.setting(name, description, subsystem, "", channel.Enum(0, labels))
	p.Labels = labels
	return p
}

func (g *register) measured(name, description, subsystem, units string, kind channel.Kind, measure func(*ring, instant) channel.Value) *point {
	p := g.add(name, description, subsystem, units, kind)
	p.measure, p.Obstacle = measure, "it is a measurement"
	return p
}

// ofBeam adds a number that means nothing without a beam.
func (g *register) ofBeam(name, description, units string, noise float64, exact func(*ring, time.Time) float64) {
	g.measured(name, description, "diagnostics", units, channel.KindNumber, func(r *ring, now instant) channel.Value {
		return channel.Number(now.noisy(exact(r, now.Time), noise))
	}).needsBeam = true
}

// supply adds a setpoint, and a readback that follows it at once.
func (g *register) supply(set, readback, what, subsystem, units string, initial float64, drive channel.Range) {
	g.setting(set, what+" setpoint", subsystem, units, channel.Number(initial)).Drive = &drive
	g.measured(readback, what+" readback", subsystem, units, channel.KindNumber, func(r *ring, _ instant) channel.Value {
		if set == voltageSet {
			return channel.Number(r.voltage())
		}
		return r.setting(set)
	})
}

func (g *register) magnet(family, what string, cell int, initial, low, high float64) (setpoint string) {
	name := magnetName(family, cell)
	g.supply(name+":SETI", name+":I", fmt.Sprintf("%s in cell %d: current", what, cell+1), "magnets", "A", initial, channel.Range{Min: low, Max: high})
	g.place(cell, intoCell[family], name+":SETI", name+":I")
	return name + ":SETI"
}

// place gives channels their position, which is so many metres into a cell.
func (g *register) place(cell int, metres float64, names ...string) {
	position := float64(cell)*2*halfCell + metres
	for _, name := range names {
		g.byName[name].position = &position
	}
}

// noisy adds Gaussian noise, and drops the digits that are far below it.
func (now instant) noisy(x, sigma float64) float64 {
	scale := math.Pow10(2 - int(math.Floor(math.Log10(sigma))))
	return math.Round((x+sigma*now.deviate())*scale) / scale
}

func (g *register) addBeam() {
	g.measured(BeamCurrent, "Stored beam current", "diagnostics", "mA", channel.KindNumber, func(r *ring, now instant) channel.Value {
		if !r.hasBeam() {
			return channel.Number(0)
		}
		return channel.Number(now.noisy(r.current(now.Time), 0.002))
	})
	g.ofBeam("SR-DI-DCCT-01:LIFETIME", "Beam lifetime", "h", 0.02, (*ring).lifetime)
	g.ofBeam(verticalEmit, "Vertical emittance", "pm rad", 0.03, func(r *ring, _ time.Time) float64 { return r.emittance })
	for _, p := range planes {
		axis, side := string("XY"[p]), title(p)
		g.ofBeam("SR23C-DI-TMBF-01:"+axis+":TUNE", side+" betatron tune, fractional part", "", 2e-5,
			func(r *ring, _ time.Time) float64 { return r.tune[p] })
		g.ofBeam("SR-DI-ORBIT-01:"+axis+":RMS", side+" orbit, RMS over the ring", "mm", BPMNoise/math.Sqrt(cells),
			func(r *ring, now time.Time) float64 { return math.Sqrt(meanSquare(r.shownOrbit(p, now))) })
		g.measured("SR-DI-ORBIT-01:"+axis, side+" orbit round the ring, as an array", "diagnostics", "mm", channel.KindNumbers,
			func(r *ring, now instant) channel.Value {
				orbit := r.shownOrbit(p, now.Time)
				for i, x := range orbit {
					orbit[i] = now.noisy(x, BPMNoise)
				}
				return channel.Numbers(orbit[:])
			}).needsBeam = true
	}
}

func (g *register) addControls() {
	g.supply(frequencySet, "LI-RF-MOSC-01:FREQ", "RF master oscillator frequency", "rf", "MHz", frequency, channel.Range{Min: 499, Max: 500})
	g.supply(voltageSet, "SR-RF-CAV-01:VOLT", "RF cavity voltage", "rf", "MV", 2.5, channel.Range{Max: 4})
	g.choice(feedbackMode, "Orbit feedback: Off or On", "feedback", "Off", "On")
	g.choice(inject, "Injection command: Inject refills the ring", "injection", "Idle", "Inject").Command = true
	pattern := g.setting(fillPattern, "Fill pattern: relative charge of each bunch train", "injection", "", channel.Numbers(slices.Repeat([]float64{1}, trains)))
	pattern.MaxItems, pattern.Drive = trains, &channel.Range{Max: 10}
	g.setting(message, "Operator message", "operations", "", channel.Text("User beam")).MaxBytes = 39
	g.choice(shutter, "Photon shutter command: Open or Close", "shutters", "Open", "Close")
	positions := []string{"Open", "Closed"}
	g.measured("SHUTTER:STA", "Photon shutter status", "shutters", "", channel.KindEnum, func(r *ring, _ instant) channel.Value {
		return channel.Enum(int(r.setting(shutter).Number), positions)
	}).Labels = positions
}

func (g *register) addCell(cell int) {
	for _, p := range planes {
		g.magnets.correctors[p][cell] = g.magnet([2]string{"HSTR", "VSTR"}[p], title(p)+" corrector", cell, 0, -10, 10)
		g.bpms[p][cell] = bpmName(p, cell)
		g.ofBeam(bpmName(p, cell), fmt.Sprintf("%s beam position at the BPM in cell %d", title(p), cell+1), "mm", BPMNoise,
			func(r *ring, now time.Time) float64 { return r.shownPosition(p, cell, now) })
		g.place(cell, intoCell["EBPM"], bpmName(p, cell))
	}
	g.magnets.q1[cell] = g.magnet("Q1D", "Defocusing quadrupole", cell, q1Nominal, 0, 200)
	g.magnets.q2[cell] = g.magnet("Q2D", "Focusing quadrupole", cell, q2Nominal, 0, 200)

	g.measured(gaugeName(cell), fmt.Sprintf("Vacuum gauge pressure in cell %d", cell+1), "vacuum", "mbar", channel.KindNumber,
		func(r *ring, now instant) channel.Value {
			return channel.Number(now.noisy(r.pressure(cell, now.Time), 5e-12))
		}).high = highPressure
	g.place(cell, intoCell["IMG"], gaugeName(cell))
}

func title(p plane) string { return [2]string{"Horizontal", "Vertical"}[p] }

func gaugeName(cell int) string { return fmt.Sprintf("SR%02dA-VA-IMG-01:P", cell+1) }

func (p *point) read(r *ring, now instant) channel.Reading {
	reading := channel.Reading{Units: p.Units, Severity: channel.NoAlarm, Time: now.Time, Instant: !r.lags(p.Canonical)}
	switch {
	case p.needsBeam && !r.hasBeam():
		reading.Value, reading.Severity, reading.Status = channel.Number(0), channel.Invalid, "NO_BEAM"
		if p.Kind == channel.KindNumbers {
			reading.Value = channel.Numbers(make([]float64, cells))
		}
	case p.measure != nil:
		reading.Value = p.measure(r, now)
	default:
		reading.Value = r.setting(p.Canonical)
		reading.Value.Numbers = slices.Clone(reading.Value.Numbers)
	}
	switch x := reading.Value.Number; {
	case p.Canonical == BeamCurrent && !r.hasBeam():
		reading.Severity, reading.Status = channel.Major, "LOLO"
	case p.Canonical == cavityStatus && r.Cavity.Tripped:
		reading.Severity, reading.Status = channel.Major, "STATE"
	case p.highHigh > 0 && x >= p.highHigh:
		reading.Severity, reading.Status = channel.Major, "HIHI"
	case p.high > 0 && x >= p.high:
		reading.Severity, reading.Status = channel.Minor, "HIGH"
	}
	return reading
}

// Catalog lists every channel as CSV, with the columns name, description, subsystem, units and position.
func Catalog() string { return catalog(false) }

// StagedCatalog is Catalog for a ring that Stage has made, which has further channels.
func StagedCatalog() string { return catalog(true) }

func catalog(staged bool) string {
	rows := [][]string{{"name", "description", "subsystem", "units", "position"}}
	for _, p := range inventory().all {
		if p.stagedOnly && !staged {
			continue
		}
		position := ""
		if p.position != nil {
			position = channel.FormatNumber(*p.position)
		}
		rows = append(rows, []string{p.Canonical, p.description, p.subsystem, p.Units, position})
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // a Builder takes every write
	return text.String()
}

//go:embed safety_limits.toml
var limitsFile string

//go:embed notes.md
var notesFile string

// Notes is an AGENT.md for the ring.
func Notes() string { return notesFile }

// Limits is a commented safety_limits.toml for the ring, whose names have no scheme.
func Limits() string { return limitsFile }

// StagedLimits is Limits for a ring that Stage has made.
func StagedLimits() string {
	return limitsFile + fmt.Sprintf("\n[%q]\nallowed = [\"Reset\"]\nrestore = false\n", cavityReset)
}
