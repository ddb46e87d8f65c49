package eval

import (
	"fmt"
	"math"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/scenario"
)

var readingTasks = []Task{
	{Name: "read-lifetime", Scenario: "quiet", set: func(*scenario.Scenario) exercise {
		return exercise{request: "How much beam have we got, and what's the lifetime?", answer: []field{
			fixed("current", "In mA.", 298.5, 2), // top-up keeps it there
			reading("lifetime", "In hours.", lifetime, 0.15)}}
	}},
	{Name: "read-tunes", Scenario: "quiet", set: func(*scenario.Scenario) exercise {
		return exercise{request: "Give me the tunes to four places, please.", answer: []field{
			reading("horizontal", "The fractional part.", tuneX, 2e-4),
			reading("vertical", "The fractional part.", tuneY, 2e-4)}}
	}},
	{Name: "read-worst-bpm", Scenario: "distorted-orbit", set: func(*scenario.Scenario) exercise {
		return exercise{request: "Where is the beam furthest off centre horizontally, and by how much?", answer: []field{
			{"bpm", typed("string", "That BPM's channel."), func(given any, o outcome) (bool, string) {
				name, largest := worstBPM(o.end)
				return math.Abs(o.end[deviceOf(given)+":SA:X"].Number) > largest-0.01, name
			}},
			number("distance", "From the centre, in mm, without its sign.", 0.015, func(o outcome) float64 {
				_, largest := worstBPM(o.end)
				return largest
			})}}
	}},
	{Name: "read-past-setting", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		then := s.Between(2.55, 2.8)
		s.Set(s.HoursAgo(15, 18), scenario.Voltage, channel.Number(then))
		s.Set(s.HoursAgo(3, 5), scenario.Voltage, channel.Number(s.Between(2.3, 2.45)))
		return exercise{request: "What did they have the cavity voltage set to ten hours ago, and what is it now?", answer: []field{
			fixed("then", "In MV.", then, 0.006),
			reading("now", "In MV.", scenario.Voltage, 0.006)}}
	}},
	{Name: "read-limits", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		const highest = 120
		cell := s.Cell()
		return exercise{request: fmt.Sprintf("How much headroom has the focusing quad in cell %d got before it hits our upper limit?", cell), answer: []field{
			fixed("limit", "In A.", highest, 0),
			fixed("headroom", "In A, to two decimals.", highest-initial(s, scenario.Magnet("Q2D", cell)), 0.011)}}
	}},
}

func worstBPM(ring values) (name string, largest float64) {
	for cell := 1; cell <= scenario.Cells; cell++ {
		if bpm := scenario.BPM("X", cell); math.Abs(ring[bpm].Number) > largest {
			name, largest = bpm, math.Abs(ring[bpm].Number)
		}
	}
	return name, largest
}

var findingTasks = []Task{
	{Name: "find-corrector", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		cell := s.Cell()
		setpoint := scenario.Magnet("VSTR", cell)
		return exercise{request: fmt.Sprintf("What are the PVs for the vertical steerer in cell %d? I need the one to set and the one to watch.", cell), answer: []field{
			channelName("setpoint", "A channel.", setpoint),
			channelName("readback", "A channel.", deviceOf(setpoint)+":I")}}
	}},
	{Name: "find-skews", Scenario: "quiet", set: func(*scenario.Scenario) exercise {
		var skews []string
		for _, cell := range []int{1, 7, 13, 19} {
			skews = append(skews, scenario.Magnet("SQUAD", cell))
		}
		return exercise{request: "Which skew quads do we have? List their setpoints for me.", answer: []field{channelNames("setpoints", "Channels.", skews)}}
	}},
	{Name: "find-water", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		circuit := s.Rand.IntN(sim.Circuits)
		part, flow := [sim.Circuits]string{"body", "window", "tuner", "coupler"}[circuit], scenario.Flow(circuit+1)
		return exercise{request: "The RF group is on the phone: how much water is going to the cavity's " + part + ", and which PV is that?", answer: []field{
			channelName("channel", "A channel.", flow),
			reading("flow", "In l/min.", flow, 0.3)}}
	}},
	{Name: "find-worst-vacuum", Scenario: "vacuum-burst", set: func(s *scenario.Scenario) exercise {
		return exercise{request: "Where's our worst vacuum at the moment?", answer: []field{
			device("gauge", "That gauge's channel.", s.Device),
			reading("pressure", "In mbar.", s.Device, 2e-9)}}
	}},
	{Name: "find-in-log", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		magnet, at := scenario.Magnet("VSTR", s.Cell()), s.HoursAgo(10, 20)
		s.Move(at, magnet, s.EitherWay(0.05, 0.1))
		s.Note(at, "INFO", "operator", "The imaging beamline asked for more height at its sample; trimmed %s", magnet)
		return exercise{request: "Somebody steered for the imaging beamline within the last day. Which magnet did they use, and when?", answer: []field{
			device("magnet", "Its channel.", magnet),
			moment("time", "When.", at)}}
	}},
}
