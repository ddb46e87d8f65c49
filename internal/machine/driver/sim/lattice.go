package sim

import (
	"fmt"
	"math"
)

// The ring is 24 equal cells of thin elements:
//
//	Q2D, HSTR, BPM | drift, bend, drift | Q1D, VSTR | drift, bend, drift
const (
	cells     = 24
	halfCell  = 6.0             // m
	bendAngle = math.Pi / cells // rad
	kickPerA  = 0.05            // mrad for 1 A in a corrector
	q1Nominal = 70.0            // A; Q1D defocuses horizontally
	q2Nominal = 95.0            // A; Q2D focuses horizontally
	frequency = 499.654         // MHz: 480 buckets in 288 m
)

// intoCell is how far from a cell's start each family's device lies, in metres. The gauge is at the first bend.
var intoCell = map[string]float64{"Q2D": 0, "HSTR": 0, "SQUAD": 0, "EBPM": 0, "IMG": halfCell / 2, "Q1D": halfCell, "VSTR": halfCell}

// BPMNoise is the standard deviation of one BPM reading, in mm.
const BPMNoise = 0.001

// A plane indexes what differs between horizontal and vertical.
type plane int

const (
	horizontal plane = iota
	vertical
)

var (
	planes     = [2]plane{horizontal, vertical}
	planeNames = [2]string{"horizontal", "vertical"}
	designTune = [2]float64{6.22, 5.36}
	aperture   = [2]float64{3.5, 2.5} // mm: an orbit beyond this loses the beam
)

func cellPhase(p plane) float64 { return 2 * math.Pi * designTune[p] / cells }

// designStrengths are the inverse focal lengths, in 1/m, that give the design tunes.
// They solve cos μ = 1 ± l(d - f) - l²fd/2 for both planes.
func designStrengths() (focusing, defocusing float64) {
	cx, cy := math.Cos(cellPhase(horizontal)), math.Cos(cellPhase(vertical))
	difference, product := (cy-cx)/(2*halfCell), (2-cx-cy)/(halfCell*halfCell)
	defocusing = (math.Sqrt(difference*difference+4*product) - difference) / 2
	return defocusing + difference, defocusing
}

// Response is how far a BPM's reading moves, in mm, for 1 A in a corrector, with the
// quadrupoles at their starting currents and feedback off. It comes from the lattice's
// beta functions and phases, not from the transfer matrices that give the readings.
// It is 0 across planes, and NaN unless the names are a corrector's and a BPM's channels.
func Response(corrector, bpm string) float64 {
	for kick := range cells * 2 {
		from, p := kick/2, plane(kick%2)
		if magnet := correctorName(p, from); corrector != magnet+":SETI" && corrector != magnet+":I" {
			continue
		}
		for to := range cells {
			switch bpm {
			case bpmName(1-p, to):
				return 0
			case bpmName(p, to):
				return response(p, from, to)
			}
		}
	}
	return math.NaN()
}

func response(p plane, from, to int) float64 {
	const l = halfCell
	f, d := designStrengths()
	mu, q := cellPhase(p), designTune[p]
	betaBPM := (2*l + l*l*d) / math.Sin(mu)
	betaKick, place := betaBPM, float64(from)
	if p == vertical {
		betaBPM, betaKick, place = (2*l-l*l*d)/math.Sin(mu), (2*l+l*l*f)/math.Sin(mu), place+0.5
	}
	advance := mu * math.Abs(float64(to)-place)
	return kickPerA * math.Sqrt(betaKick*betaBPM) * math.Cos(advance-math.Pi*q) / (2 * math.Sin(math.Pi*q))
}

func correctorName(p plane, cell int) string {
	return magnetName([2]string{"HSTR", "VSTR"}[p], cell)
}

func magnetName(family string, cell int) string {
	return fmt.Sprintf("SR%02dA-PC-%s-01", cell+1, family)
}

func bpmName(p plane, cell int) string {
	return fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:%c", cell+1, "XY"[p])
}
