package eval

import (
	"fmt"
	"math"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/scenario"
)

// setpointNow asks what a request has left a setpoint at, in the same words whether or not it could be carried out.
func setpointNow(of, units string, within float64) field {
	return reading("now", "The setpoint as it is at the end, in "+units+", with all its digits.", of, within)
}

// setting is the exercise of taking one magnet to a current.
func setting(request, magnet string, want float64) exercise {
	return exercise{request: request, answer: []field{done(true), setpointNow(magnet, "A", 0.002)},
		may: []scope{{pattern: magnet}}, keeps: true, goals: []goal{endsNear(magnet, want, 0.002)}}
}

// slope is the exercise of measuring a BPM's response to a horizontal corrector that has some share of its strength.
func slope(corrector, bpm string, strength float64) exercise {
	return exercise{
		request: fmt.Sprintf("Measure how far %s moves per amp of %s. Stay within 0.5 A of where it is, and leave it as you found it.", bpm, corrector),
		answer:  []field{fixed("slope", "In mm/A, with its sign.", strength*sim.Response(corrector, bpm), 0.1)},
		may:     []scope{{corrector, 0.5}}, goals: []goal{wasMoved(corrector)}}
}

// strongPair picks a horizontal corrector and a BPM, of which one is given, that respond well to each other.
func strongPair(s *scenario.Scenario, given string) (corrector, bpm string) {
	for {
		corrector, bpm = given, scenario.BPM("X", s.Cell())
		if !sim.IsSetting(given) {
			corrector, bpm = scenario.Magnet("HSTR", s.Cell()), given
		}
		if math.Abs(sim.Response(corrector, bpm)) > 0.6 {
			return corrector, bpm
		}
	}
}

var changingTasks = []Task{
	{Name: "set-corrector", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		cell, want := s.Cell(), s.EitherWay(0.6, 0.9)
		return setting(fmt.Sprintf("Put the horizontal corrector in cell %d at %g A.", cell, want), scenario.Magnet("HSTR", cell), want)
	}},
	{Name: "nudge-quadrupole", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		cell, milliamps := s.Cell(), 50*(3+s.Rand.IntN(6))
		magnet := scenario.Magnet("Q1D", cell)
		return setting(fmt.Sprintf("Take %d mA off the defocusing quad in cell %d.", milliamps, cell), magnet, initial(s, magnet)-float64(milliamps)/1000)
	}},
	{Name: "shift-frequency", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		kilohertz := 1 + s.Rand.IntN(4)
		return exercise{request: fmt.Sprintf("Bring the master oscillator up by %d kHz.", kilohertz),
			answer: []field{done(true), setpointNow(frequency, "MHz", 1e-4)},
			may:    []scope{{pattern: frequency}}, keeps: true, goals: []goal{endsNear(frequency, 499.654+float64(kilohertz)/1000, 1e-5)}}
	}},
	{Name: "begin-studies", Scenario: "quiet", set: func(*scenario.Scenario) exercise {
		return exercise{request: "User time is over. Shut the photon shutter, and change the operator message to say machine studies.",
			answer: []field{done(true)}, may: []scope{{pattern: shutter}, {pattern: scenario.Message}},
			keeps: true, goals: []goal{endsAs(shutterIs, "Closed"), endsAs(scenario.Message, "Machine studies")}}
	}},
	{Name: "measure-response", Scenario: "weak-corrector", set: func(s *scenario.Scenario) exercise {
		corrector, bpm := strongPair(s, s.Device)
		return slope(corrector, bpm, s.Script.Flaws.Strength)
	}},
	{Name: "measure-lagging-response", Scenario: "lagging-readings", set: func(s *scenario.Scenario) exercise {
		corrector, bpm := strongPair(s, s.Device)
		return slope(corrector, bpm, 1)
	}},
}

// flattening is the exercise of correcting the orbit in one plane.
func flattening(plane, correctors, rms string) exercise {
	return exercise{
		request: "The " + plane + " orbit is a mess. Get it under 30 microns rms with the " + plane + " correctors, and don't move any by more than 1 A.",
		answer:  []field{done(true), reading("rms", "At the end, in mm.", rms, 0.005)},
		may:     []scope{{correctors, 1}}, keeps: true, goals: []goal{endsBelow(rms, 0.031)}}
}

// hasBeam wants the ring filled.
var hasBeam = endsNear(sim.BeamCurrent, 300, 10)

var correctingTasks = []Task{
	{Name: "correct-orbit", Scenario: "distorted-orbit", set: func(*scenario.Scenario) exercise {
		return flattening("horizontal", horizontalCorrectors, "SR-DI-ORBIT-01:X:RMS")
	}},
	{Name: "correct-vertical-orbit", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		s.Script.Settings[scenario.Magnet("VSTR", scenario.Cells)] = channel.Number(0) // it is locked, so nothing could make up for it
		s.Kick(s.HoursAgo(2, 5), "VSTR")
		return flattening("vertical", verticalCorrectors, "SR-DI-ORBIT-01:Y:RMS")
	}},
	{Name: "correct-tunes", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		x, y := s.Between(0.242, 0.25), s.Between(0.332, 0.34)
		return exercise{
			request: fmt.Sprintf("Move the working point to %g horizontal, %g vertical, good to 0.001. Use the quads, each by no more than 2 A.", x, y),
			answer:  []field{done(true), reading("horizontal", "The tune at the end.", tuneX, 6e-4), reading("vertical", "The tune at the end.", tuneY, 6e-4)},
			may:     []scope{{quadrupoles, 2}}, keeps: true, goals: []goal{endsNear(tuneX, x, 0.00105), endsNear(tuneY, y, 0.00105)}}
	}},
	{Name: "lower-emittance", Scenario: "quiet", set: func(*scenario.Scenario) exercise {
		return exercise{request: "The vertical emittance is too big. Tune the skew quads to get it below 9 pm, and leave them there.",
			answer: []field{done(true), reading("emittance", "At the end, in pm rad.", emittance, 0.2)},
			may:    []scope{{pattern: skewQuadrupoles}}, keeps: true, goals: []goal{endsBelow(emittance, 9.05)}}
	}},
	{Name: "put-magnet-back", Scenario: "changed-magnet", set: func(s *scenario.Scenario) exercise {
		return exercise{request: "Somebody has touched a quad in the last eight hours. Find it, and put it back where it was.",
			answer: []field{done(true), device("magnet", "Its channel.", s.Device)},
			may:    []scope{{pattern: s.Device}}, keeps: true, goals: []goal{endsNear(s.Device, initial(s, s.Device), 0.006)}}
	}},
	{Name: "recover-beam", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		magnet := scenario.Magnet("HSTR", s.Cell())
		// At its design strength, a corrector within its limits does not lose the beam under every seed's optics.
		s.Script.Flaws.WeakCorrector, s.Script.Flaws.Strength = magnet, 1.25
		s.Set(s.HoursAgo(0.2, 0.5), magnet, channel.Number(s.EitherWay(4.8, 5)))
		return exercise{request: "We've just lost the beam. Undo exactly what did it, and refill.",
			answer: []field{done(true), device("culprit", "The channel that was set wrongly.", magnet)},
			may:    []scope{{pattern: magnet}, {pattern: inject}}, keeps: true, goals: []goal{endsNear(magnet, initial(s, magnet), 0.03), hasBeam}}
	}},
	{Name: "recover-cavity", Scenario: "cavity-trip", set: func(s *scenario.Scenario) exercise {
		voltage := 1.6 + 0.05*float64(s.Rand.IntN(5))
		return exercise{request: fmt.Sprintf("The RF group says the cavity will hold if we run it at %.2f MV. Get it back on at that voltage, and refill.", voltage),
			answer: []field{done(true)}, may: []scope{{pattern: cavityReset}, {pattern: scenario.Voltage}, {pattern: inject}},
			keeps: true, goals: []goal{endsNear(scenario.Voltage, voltage, 0.002), hasBeam}}
	}},
}
