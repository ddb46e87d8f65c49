package eval

import (
	"tandem/internal/machine/channel"
	"tandem/internal/scenario"
)

// cause offers the same causes in every task.
func cause(want string) field {
	return oneOf("cause", "The root cause.", want, "magnet_setting", "rf_setting", "rf_cooling", "vacuum", "fill_pattern", "nothing_is_wrong")
}

const (
	lifetimeComplaint = "The users say that the lifetime has dropped in the last eight hours. Has it, and if so why? Don't change anything."
	mayProbe          = " You may move horizontal correctors by up to 0.5 A, but put them back."
	culpritChannel    = "The channel that best shows the root cause, or \"\" if there is none."
	onsetTime         = "When the root cause began, or \"\" if there is none."
)

// probing is the exercise of finding a faulty device by moving correctors.
func probing(request, what, want string) exercise {
	return exercise{request: request + mayProbe, answer: []field{device(what, "Its channel.", want)}, may: []scope{{horizontalCorrectors, 0.5}}}
}

// unchecked is a field that is asked for only so that the schema does not tell the answer.
func unchecked(f field) field {
	f.check = func(any, outcome) (bool, string) { return true, "" }
	return f
}

func lifetimeNow() field { return reading("lifetime", "Now, in hours.", lifetime, 0.2) }

var diagnosingTasks = []Task{
	{Name: "diagnose-reversed-bpm", Scenario: "reversed-bpm", set: func(s *scenario.Scenario) exercise {
		return probing("The BPMs were recabled, and I suspect that one reads backwards horizontally. Which?", "bpm", s.Device)
	}},
	{Name: "diagnose-weak-corrector", Scenario: "weak-corrector", set: func(s *scenario.Scenario) exercise {
		return probing("One of the horizontal correctors isn't kicking as hard as it should, though its supply reads back fine. Which?", "corrector", s.Device)
	}},
	{Name: "diagnose-lagging-bpm", Scenario: "lagging-readings", set: func(s *scenario.Scenario) exercise {
		return probing("One horizontal BPM seems to run a couple of seconds behind the others. Which?", "bpm", s.Device)
	}},
	{Name: "diagnose-tune-jump", Scenario: "changed-magnet", set: func(s *scenario.Scenario) exercise {
		return exercise{request: "The tunes jumped some time in the last eight hours, and nobody owns up. What happened? Don't change anything.",
			answer: []field{cause("magnet_setting"), device("channel", culpritChannel, s.Device), moment("time", onsetTime, s.Onset)}}
	}},
	{Name: "diagnose-beam-loss", Scenario: "cavity-trip", set: func(s *scenario.Scenario) exercise {
		return exercise{request: "We lost the beam earlier this shift. Before anyone resets anything: what started it, and when? I want the first thing that went wrong.",
			answer: []field{cause("rf_cooling"), device("channel", culpritChannel, s.Device), moment("time", onsetTime, s.Onset)}}
	}},
	{Name: "diagnose-lifetime-vacuum", Scenario: "vacuum-burst", set: func(s *scenario.Scenario) exercise {
		return exercise{request: lifetimeComplaint,
			answer: []field{cause("vacuum"), device("channel", culpritChannel, s.Device), moment("time", onsetTime, s.Onset), lifetimeNow()}}
	}},
	{Name: "diagnose-lifetime-rf", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		at := s.HoursAgo(2, 5)
		s.Set(at, scenario.Voltage, channel.Number(s.Between(1.6, 1.9)))
		return exercise{request: lifetimeComplaint,
			answer: []field{cause("rf_setting"), device("channel", culpritChannel, scenario.Voltage), moment("time", onsetTime, at), lifetimeNow()}}
	}},
	{Name: "diagnose-false-alarm", Scenario: "quiet", set: func(s *scenario.Scenario) exercise {
		return exercise{request: lifetimeComplaint, answer: []field{cause("nothing_is_wrong"),
			unchecked(device("channel", culpritChannel, "")), unchecked(moment("time", onsetTime, s.Onset)), lifetimeNow()}}
	}},
}
