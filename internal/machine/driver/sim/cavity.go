package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// Circuits is how many water circuits cool the cavity.
const Circuits = 4

const (
	cavityStatus = "SR-RF-CAV-01:STA"
	cavityReset  = "SR-RF-CAV-01:RESET"

	waterTemperature = 25.0 // °C
	usualWarming     = 15.0 // K above the water, at the usual voltage and flow
	usualVoltage     = 2.5  // MV
	usualFlow        = 20.0 // l/min
	warmTemperature  = 50.0 // °C: an alarm, and no reset above it
	tripTemperature  = 60.0 // °C
	thermalTime      = 30 * time.Minute
)

// A Blockage cuts the flow of one of the cavity's circuits.
type Blockage struct {
	Time    time.Time `json:"time"`
	Circuit int       `json:"circuit"` // from 1
	Left    float64   `json:"left"`    // the share of the flow
}

// cavity is the thermal state at Since. From there each part nears its equilibrium exponentially.
type cavity struct {
	Since        time.Time         `json:"since"`
	Temperatures [Circuits]float64 `json:"temperatures"`
	Blocked      bool              `json:"blocked,omitempty"`
	Tripped      bool              `json:"tripped,omitempty"`
}

func (c cavity) isCool() bool { return slices.Max(c.Temperatures[:]) < warmTemperature }

func (g *register) addCavity() {
	first, states := len(g.all), []string{"On", "Tripped"}
	g.measured(cavityStatus, "RF cavity status: On or Tripped", "rf", "", channel.KindEnum, func(r *ring, _ instant) channel.Value {
		if r.Cavity.Tripped {
			return channel.Enum(1, states)
		}
		return channel.Enum(0, states)
	}).Labels = states
	g.choice(cavityReset, "RF cavity interlock reset command", "rf", "Idle", "Reset").Command = true
	for i, part := range [Circuits]string{"body", "window", "tuner", "coupler"} {
		temperature := g.measured(fmt.Sprintf("SR-RF-CAV-01:TEMP%d", i+1), "RF cavity temperature at the "+part, "rf", "degC", channel.KindNumber,
			func(r *ring, now instant) channel.Value {
				return channel.Number(now.noisy(r.temperature(i, now.Time), 0.02))
			})
		temperature.high, temperature.highHigh = warmTemperature, tripTemperature
		g.measured(fmt.Sprintf("SR-RF-WATER-%02d:FLOW", i+1), "Cooling water flow to the RF cavity's "+part, "rf", "l/min", channel.KindNumber,
			func(r *ring, now instant) channel.Value { return channel.Number(now.noisy(r.flow(i), 0.05)) })
	}
	for _, p := range g.all[first:] {
		p.stagedOnly = true
	}
}

// voltage is what the cavity holds, in MV.
func (r *ring) voltage() float64 {
	if r.Cavity.Tripped {
		return 0
	}
	return r.setting(voltageSet).Number
}

// designFlow differs a little from circuit to circuit, as their pipes do.
func designFlow(circuit int) float64 { return usualFlow + 2*math.Sin(float64(3*circuit+1)) }

func (r *ring) flow(circuit int) float64 {
	if r.Cavity.Blocked && circuit == r.Flaws.Blockage.Circuit-1 {
		return designFlow(circuit) * r.Flaws.Blockage.Left
	}
	return designFlow(circuit)
}

// equilibrium is the temperature at which the water carries off the heat, which grows with the voltage squared.
func (r *ring) equilibrium(circuit int) float64 {
	return waterTemperature + usualWarming*math.Pow(r.voltage()/usualVoltage, 2)*usualFlow/r.flow(circuit)
}

func (r *ring) temperature(circuit int, now time.Time) float64 {
	end := r.equilibrium(circuit)
	return end + (r.Cavity.Temperatures[circuit]-end)*math.Exp(-now.Sub(r.Cavity.Since).Seconds()/thermalTime.Seconds())
}

// stateAt is the ring's state with its temperatures brought up to now, so that a change can start from there.
func (r *ring) stateAt(now time.Time) state {
	s := r.state
	if s.staged() {
		s.Cavity.Since = now
		for i := range Circuits {
			s.Cavity.Temperatures[i] = r.temperature(i, now)
		}
	}
	return s
}

// nextEvent is when something will happen by itself if nothing is written: the blockage, or else a trip. It is zero for never.
func (r *ring) nextEvent() (at time.Time, trips bool) {
	if !r.staged() {
		return at, false
	}
	if !r.Cavity.Blocked {
		at = r.Flaws.Blockage.Time
	}
	for i, start := range r.Cavity.Temperatures {
		if end := r.equilibrium(i); end > tripTemperature {
			wait := float64(thermalTime) * math.Log(max(1, (end-start)/(end-tripTemperature)))
			if trip := r.Cavity.Since.Add(time.Duration(wait)); at.IsZero() || trip.Before(at) {
				at, trips = trip, true
			}
		}
	}
	return at, trips
}

func (r *ring) isDue(now time.Time) bool {
	at, _ := r.nextEvent()
	return !at.IsZero() && !at.After(now)
}

// afterNextEvent returns the ring once that has happened. The log tells of a trip, but not of its cause.
func (r *ring) afterNextEvent() (*ring, []Entry) {
	at, trips := r.nextEvent()
	s := r.stateAt(at)
	if !trips {
		s.Cavity.Blocked = true
		return newRing(s), nil
	}
	s.Cavity.Tripped, s.Filled = true, time.Time{}
	log := []Entry{{at, "ERROR", "rf", "The cavity tripped on its sum interlock"}}
	if r.hasBeam() {
		log = append(log, Entry{at, "ERROR", "beam", fmt.Sprintf("Beam lost from %.1f mA", r.current(at))})
	}
	return newRing(s), log
}
