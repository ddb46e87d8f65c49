package sim

import (
	"fmt"
	"math"
	"math/cmplx"
)

// magnets are the currents, in A, and the RF settings.
type magnets struct {
	q1, q2     [cells]float64
	correctors [2][cells]float64
	skews      [skewCount]float64
	frequency  float64
	voltage    float64
	feedback   bool
}

// optics is what a stored beam would do with given magnets.
type optics struct {
	unfit     string // why no beam can be stored; "" if one can
	tune      [2]float64
	orbit     [2][cells]float64 // mm, at the BPMs
	emittance float64           // vertical, pm rad
}

const (
	skewCount    = 4
	leastVoltage = 1.2    // MV: what the beam radiates in a turn
	feedbackLeft = 0.02   // the share of an orbit error that feedback leaves
	naturalEmit  = 2700.0 // pm rad
	leastEmit    = 8.0    // pm rad
)

// A ray is a position in mm and an angle in mrad.
type ray struct{ x, angle float64 }

// A beamline is one plane of the ring. Each half-cell is a quadrupole, a kick and a bend.
type beamline struct {
	strength [2 * cells]float64 // 1/m, positive where it focuses
	kick     [2 * cells]float64 // mrad
}

// turn carries r once round. It feels scale times each kick, and at each bend an angle
// of bend. It returns its positions at the quadrupoles, and their sum at the bends.
func (b *beamline) turn(r ray, scale, bend float64) (end ray, at [2 * cells]float64, atBends float64) {
	for i := range b.strength {
		at[i] = r.x
		r.angle += scale*b.kick[i] - b.strength[i]*r.x
		r.x += r.angle * halfCell / 2
		atBends += r.x
		r.angle += bend
		r.x += r.angle * halfCell / 2
	}
	return r, at, atBends
}

// matrix returns the columns of the one-turn transfer matrix.
func (b *beamline) matrix() (cosine, sine ray) {
	cosine, _, _ = b.turn(ray{x: 1}, 0, 0)
	sine, _, _ = b.turn(ray{angle: 1}, 0, 0)
	return cosine, sine
}

// closed is turn for the ray that comes back to itself: the solution of (1 - M) r = offset.
func (b *beamline) closed(scale, bend float64) (at [2 * cells]float64, atBends float64) {
	c, s := b.matrix()
	offset, _, _ := b.turn(ray{}, scale, bend)
	determinant := 2 - c.x - s.angle
	start := ray{
		x:     ((1-s.angle)*offset.x + s.x*offset.angle) / determinant,
		angle: (c.angle*offset.x + (1-c.x)*offset.angle) / determinant,
	}
	_, at, atBends = b.turn(start, scale, bend)
	return at, atBends
}

func (m *magnets) beamline(p plane) *beamline {
	f, d := designStrengths()
	var b beamline
	for cell := range cells {
		b.strength[2*cell], b.strength[2*cell+1] = f*m.q2[cell]/q2Nominal, -d*m.q1[cell]/q1Nominal
		b.kick[2*cell+int(p)] = kickPerA * m.correctors[p][cell]
	}
	for i := range b.strength {
		if p == vertical {
			b.strength[i] = -b.strength[i]
		}
		// Each quadrupole is up to 5 µm off axis, so that the bare orbit is not flat.
		b.kick[i] += b.strength[i] * 0.005 * math.Sin(float64(i*i+7*int(p)*i+1))
	}
	return &b
}

func (m *magnets) solve() (o optics) {
	if m.voltage <= leastVoltage {
		return optics{unfit: fmt.Sprintf("the RF voltage is not above the %g MV that the beam radiates", leastVoltage)}
	}
	for _, p := range planes {
		b := m.beamline(p)
		c, s := b.matrix()
		halfTrace := (c.x + s.angle) / 2
		if math.Abs(halfTrace) >= 1 {
			return optics{unfit: "the " + planeNames[p] + " tune is unstable"}
		}
		if o.tune[p] = math.Acos(halfTrace) / (2 * math.Pi); s.x < 0 {
			o.tune[p] = 1 - o.tune[p]
		}
		energyError := 0.0
		if p == horizontal {
			_, dispersion := b.closed(0, bendAngle)
			compaction := dispersion * bendAngle / (2 * cells * halfCell)
			energyError = (1 - m.frequency/frequency) / compaction
		}
		orbit, _ := b.closed(1, 1000*bendAngle*energyError)
		for i, x := range orbit {
			if m.feedback {
				x *= feedbackLeft
			}
			if !(math.Abs(x) <= aperture[p]) {
				return optics{unfit: fmt.Sprintf("the %s orbit reaches %.1f mm in cell %d, beyond the aperture of %g mm", planeNames[p], x, i/2+1, aperture[p])}
			}
			if i%2 == 0 {
				o.orbit[p][i/2] = x
			}
		}
	}
	o.emittance = m.verticalEmittance(&o)
	return o
}

// verticalEmittance grows with the vertical orbit, and with coupling across the difference
// resonance. The ring's own coupling is what 1.5 A and -1.2 A in the first two skews cancel.
func (m *magnets) verticalEmittance(o *optics) float64 {
	const couplingPerA, perSquareMM = 0.008, 40
	best := [skewCount]float64{1.5, -1.2}
	var drive complex128
	for i, current := range m.skews {
		phase := (cellPhase(horizontal) - cellPhase(vertical)) * float64(skewCell(i))
		drive += cmplx.Rect(couplingPerA*(current-best[i]), phase)
	}
	coupling, split := math.Pow(cmplx.Abs(drive), 2), o.tune[horizontal]-o.tune[vertical]
	return leastEmit + naturalEmit/2*coupling/(split*split+coupling+1e-12) + perSquareMM*meanSquare(o.orbit[vertical])
}

func skewCell(i int) int { return i * cells / skewCount }

func meanSquare(orbit [cells]float64) (mean float64) {
	for _, x := range orbit {
		mean += x * x / cells
	}
	return mean
}
