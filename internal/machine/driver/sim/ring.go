package sim

import (
	"fmt"
	"maps"
	"math"
	"time"

	"tandem/internal/machine/channel"
)

// state is all that lasts of the ring. Its JSON is the state file.
type state struct {
	Settings map[string]channel.Value `json:"settings"` // those that were ever written
	Filled   time.Time                `json:"filled"`   // zero while there is no beam

	// The rest is zero unless Stage has made the ring.
	Flaws   Flaws      `json:"flaws,omitzero"`
	Cavity  cavity     `json:"cavity,omitzero"`
	Trail   []position `json:"trail,omitempty"`   // of the beam at a lagging BPM, oldest first
	Began   time.Time  `json:"began,omitzero"`    // when its past starts
	Journal int64      `json:"journal,omitempty"` // how many bytes of the journal lead to this state
}

func (s *state) staged() bool { return !s.Began.IsZero() }

// A ring is a state with its optics solved. It never changes.
type ring struct {
	state
	optics
	channels *register
}

const (
	fullCurrent = 300.0 // mA
	topUpEvery  = 10 * time.Minute
)

func newRing(s state) *ring {
	r := &ring{state: s, channels: inventory()}
	number := func(name string) float64 { return r.setting(name).Number }
	m := magnets{frequency: number(frequencySet), voltage: r.voltage(), feedback: r.setting(feedbackMode).Text == "On"}
	names := r.channels.magnets
	for cell := range cells {
		m.q1[cell], m.q2[cell] = number(names.q1[cell]), number(names.q2[cell])
		for _, p := range planes {
			m.correctors[p][cell] = number(names.correctors[p][cell]) * s.Flaws.strengthOf(names.correctors[p][cell])
		}
	}
	for i, name := range names.skews {
		m.skews[i] = number(name)
	}
	r.optics = m.solve()
	return r
}

func (r *ring) setting(name string) channel.Value {
	if v, written := r.Settings[name]; written {
		return v
	}
	return r.channels.byName[name].initial
}

func (r *ring) hasBeam() bool { return !r.Filled.IsZero() }

// lifetime, in hours, combines gas scattering with Touschek scattering, which is
// worse for a flatter beam, a lower RF voltage and a less even fill.
func (r *ring) lifetime(now time.Time) float64 {
	var sum, squares float64
	for _, share := range r.setting(fillPattern).Numbers {
		sum, squares = sum+share, squares+share*share
	}
	evenness := 1.0 / trains
	if squares > 0 {
		evenness = sum * sum / squares / trains
	}
	touschek := 14 * evenness * math.Sqrt(r.emittance/leastEmit*(r.setting(voltageSet).Number-leastVoltage))
	return 1 / (1/touschek + r.gasLoad(now)/60)
}

// current decays between top-ups, which go on by themselves while there is a beam.
func (r *ring) current(now time.Time) float64 {
	if !r.hasBeam() {
		return 0
	}
	return fullCurrent * math.Exp(-(now.Sub(r.Filled).Abs()%topUpEvery).Hours()/r.lifetime(now))
}

// after returns the ring once name is set to value, and what that adds to the log.
func (r *ring) after(name string, value channel.Value, now time.Time) (*ring, []Entry) {
	s := r.stateAt(now)
	s.Settings = map[string]channel.Value{}
	maps.Copy(s.Settings, r.Settings)
	s.Settings[name] = value
	resets := name == cavityReset && value.Text == "Reset" && s.Cavity.Tripped
	if resets && s.Cavity.isCool() {
		s.Cavity.Tripped = false
	}
	next := newRing(s)
	next.Trail = next.trailAfter(r, now)

	var log []Entry
	note := func(level, source, format string, args ...any) {
		log = append(log, Entry{now, level, source, fmt.Sprintf(format, args...)})
	}
	changed := !value.Equal(r.setting(name))
	switch {
	case name == inject && value.Text == "Inject" && next.unfit != "":
		note("ERROR", "injection", "Injection failed: %s", next.unfit)
	case name == inject && value.Text == "Inject":
		next.Filled = now
		note("INFO", "injection", "Injected from %.1f mA to %.1f mA", r.current(now), fullCurrent)
	case resets && next.Cavity.Tripped:
		note("ERROR", "rf", "The cavity cannot be reset: an interlock still holds")
	case resets:
		note("INFO", "rf", "The cavity was reset and holds %g MV", next.voltage())
	case name == feedbackMode && changed:
		note("INFO", "feedback", "Orbit feedback is %s (%s)", value, name)
	case name == shutter && changed:
		note("INFO", "shutter", "The shutter was told to %s (%s)", value, name)
	case name == message && changed:
		note("INFO", "operator", "%s", value)
	}
	if next.hasBeam() && next.unfit != "" {
		next.Filled = time.Time{}
		note("ERROR", "beam", "Beam lost from %.1f mA after %s was set to %s: %s", r.current(now), name, value, next.unfit)
	}
	return next, log
}

// An Entry is one line of the ring's log.
type Entry struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Source  string    `json:"source"`
	Message string    `json:"message"`
}

// startUp is the log of a ring that came into being, filled, at now.
func startUp(now time.Time) []Entry {
	ago := func(minutes time.Duration) time.Time { return now.Add(-minutes * time.Minute) }
	return []Entry{
		{ago(50), "INFO", "control", "The simulated ring is starting up"},
		{ago(45), "INFO", "magnets", "Quadrupoles cycled and set to their design currents"},
		{ago(38), "WARNING", "vacuum", "Pressure at " + gaugeName(leakyCell) + " is three times that of the other cells"},
		{ago(30), "ERROR", "rf", "The cavity tripped on reflected power (" + voltageSet + ")"},
		{ago(24), "INFO", "rf", "The cavity was reset and holds 2.5 MV"},
		{ago(10), "WARNING", "optics", "Coupling is not corrected: the skew quadrupoles are at 0 A (" + verticalEmit + ")"},
		{now, "INFO", "injection", fmt.Sprintf("Injected from 0.0 mA to %.1f mA", fullCurrent)},
	}
}
