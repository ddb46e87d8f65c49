package scenario

import (
	"fmt"
	"math"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
)

// Cells is how many the ring has. They count from 1.
const Cells = 24

// Channels of the ring.
const (
	Voltage = "SR-RF-CAV-01:VOLT_SET"
	Message = "SR-CS-MSG-01:TEXT"
)

// Magnet names the setpoint of a family's magnet, such as HSTR's, in a cell.
func Magnet(family string, cell int) string {
	return fmt.Sprintf("SR%02dA-PC-%s-01:SETI", cell, family)
}

// BPM names the position along an axis, X or Y, in a cell.
func BPM(axis string, cell int) string { return fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:%s", cell, axis) }

// Gauge names a cell's pressure.
func Gauge(cell int) string { return fmt.Sprintf("SR%02dA-VA-IMG-01:P", cell) }

// Flow names the water flow in one of the cavity's circuits, which count from 1.
func Flow(circuit int) string { return fmt.Sprintf("SR-RF-WATER-%02d:FLOW", circuit) }

// Cell picks a cell. It is never the last, whose vertical corrector is locked.
func (s *Scenario) Cell() int { return 1 + s.Rand.IntN(Cells-1) }

// Between picks a number with three decimals.
func (s *Scenario) Between(low, high float64) float64 {
	return rounded(low + (high-low)*s.Rand.Float64())
}

// EitherWay is Between with either sign.
func (s *Scenario) EitherWay(low, high float64) float64 {
	return s.Between(low, high) * float64(1-2*s.Rand.IntN(2))
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

// HoursAgo picks a time between so many hours ago.
func (s *Scenario) HoursAgo(least, most float64) time.Time {
	return s.now.Add(-time.Duration(s.Between(least, most)*3600) * time.Second)
}

// Set has someone other than Tandem write a channel.
func (s *Scenario) Set(at time.Time, name string, value channel.Value) {
	s.Script.Writes = append(s.Script.Writes, sim.Write{Time: at, Channel: name, Value: value})
}

// Move has someone add to the current that a magnet had when the past began.
func (s *Scenario) Move(at time.Time, magnet string, by float64) {
	s.Set(at, magnet, channel.Number(rounded(s.Script.Settings[magnet].Number+by)))
}

// Note adds an entry to the ring's log.
func (s *Scenario) Note(at time.Time, level, source, format string, args ...any) {
	s.Script.Log = append(s.Script.Log, sim.Entry{Time: at, Level: level, Source: source, Message: fmt.Sprintf(format, args...)})
}

// Kick distorts the orbit by three correctors of a family, at once.
func (s *Scenario) Kick(at time.Time, family string) {
	first := s.Rand.IntN(7) + 1
	for _, cell := range []int{first, first + 7, first + 16} {
		s.Move(at, Magnet(family, cell), s.EitherWay(0.2, 0.35))
	}
}

// quadrupoleTrim is how far, in A, a quadrupole may be from the mean of its family.
const quadrupoleTrim = 0.35

// addRoutine gives every magnet its own setting, and the ring two ordinary days, with harmless changes and warnings.
func (s *Scenario) addRoutine() {
	began := s.now.Add(-49 * time.Hour)
	settings := map[string]channel.Value{}
	s.Script = sim.Script{Began: began, Settings: settings}
	for cell := 1; cell <= Cells; cell++ {
		settings[Magnet("HSTR", cell)] = channel.Number(s.Between(-0.02, 0.02))
		settings[Magnet("VSTR", cell)] = channel.Number(s.Between(-0.02, 0.02))
		settings[Magnet("Q1D", cell)] = channel.Number(s.Between(70-quadrupoleTrim, 70+quadrupoleTrim))
		settings[Magnet("Q2D", cell)] = channel.Number(s.Between(95-quadrupoleTrim, 95+quadrupoleTrim))
	}
	skew := Magnet("SQUAD", 1)
	settings[skew] = channel.Number(s.Between(-0.4, 0.2))
	s.Note(began, "INFO", "injection", "Injected from 0.0 mA to 300.0 mA; top-up is on")
	s.Note(s.HoursAgo(40, 46), "WARNING", "vacuum", "Pressure at %s is three times that of the other cells", Gauge(12))

	studies := s.HoursAgo(28, 32)
	s.Set(studies, Message, channel.Text("Machine studies"))
	s.Move(studies.Add(40*time.Minute), skew, s.Between(0.2, 0.4))
	s.Note(studies.Add(45*time.Minute), "INFO", "operator", "Trimmed %s for the coupling", skew)
	s.Set(studies.Add(2*time.Hour), Message, channel.Text("User beam"))

	s.Note(s.HoursAgo(14, 20), "WARNING", "injection", "One top-up shot was missed")
	s.Note(s.HoursAgo(7, 9), "INFO", "operator", "Shift handover: a quiet shift, no beam loss")
	s.Note(s.HoursAgo(1, 6), "WARNING", "control", "The timing server's clock was stepped by 2 ms")
}
