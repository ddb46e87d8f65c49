package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// The parameters of a model. Up to pReach they are logarithms, of sizes in units of the readings' spread and the frame's scale.
const (
	pNoise = iota
	pLinear
	pBowl
	pDiagonal
	pCoupled
	pRest
	pReach
	pSteepness
	pPower
	parameterCount
)

type parameters [parameterCount]float64

// A belief is a normal prior on a parameter, with bounds.
type belief struct{ mean, width, low, high float64 }

var beliefs = [parameterCount]belief{
	pNoise:     {-4, 3, -12, 1},
	pLinear:    {0, 1.5, -8, 4},
	pBowl:      {-1.5, 2, -12, 4},
	pDiagonal:  {-2, 2, -12, 4},
	pCoupled:   {-1.5, 2, -12, 4},
	pRest:      {-2, 2, -12, 4},
	pReach:     {0, 0.7, -2.5, 2},
	pSteepness: {0, 1.5, -5, 5},
	pPower:     {-0.3, 0.7, -1.2, 1.2},
}

// vaguest is the most that a warp may stretch the noise to, in units of the readings' spread.
const vaguest = 0.2

// A model is a Gaussian process for some readings of one kind. They share a kernel and a noise, and so one factorisation.
type model struct {
	from, to int  // its readings, among a sample's values
	warped   bool // it has one reading, which is a cost

	parameters, strides parameters
	turn                int // the parameter to try next

	frame   *frame
	offsets []float64
	spread  float64
	values  *mat.Dense // less offsets, over spread; a row for each point
	kernel  kernel
	warp    warp
	factor  blas64.Triangular // U, where UᵀU is the covariance of the points
	weights *mat.Dense
}

func newModel(from, to int, warped bool) *model {
	m := &model{from: from, to: to, warped: warped}
	for i, b := range beliefs {
		m.parameters[i], m.strides[i] = b.mean, b.width/2
	}
	m.parameters[pPower] = -0.5
	return m
}

// fit takes the present points, and spends about so many operations on making its parameters more probable.
func (m *model) fit(f *frame, samples []*sample, work float64) {
	m.normalise(f, samples)
	best := m.evidence(m.parameters)
	for math.IsInf(best, -1) && m.parameters[pNoise] < 50 {
		m.parameters[pNoise]++
		best = m.evidence(m.parameters)
	}
	free := pSteepness
	if m.warped {
		free = parameterCount
	}
	n := float64(len(samples))
	for range int(min(max(work/(n*n*(n/3+30+float64(m.to-m.from))), 2), 150)) {
		i, trial := m.turn, m.parameters
		trial[i] = min(max(trial[i]+m.strides[i], beliefs[i].low), beliefs[i].high)
		if got := m.evidence(trial); got > best {
			best, m.parameters, m.strides[i] = got, trial, math.Copysign(min(math.Abs(m.strides[i])*2, 3), m.strides[i])
		} else {
			m.strides[i] = -math.Copysign(max(math.Abs(m.strides[i])*0.6, 0.15), m.strides[i])
		}
		m.turn = (i + 1) % free
	}
	m.evidence(m.parameters)
	blas64.Trsm(blas.Left, blas.NoTrans, 1, m.factor, m.weights.RawMatrix())
}

func (m *model) normalise(f *frame, samples []*sample) {
	m.frame, m.offsets = f, make([]float64, m.to-m.from)
	m.values = mat.NewDense(len(samples), len(m.offsets), nil)
	for i, s := range samples {
		m.values.SetRow(i, s.values[m.from:m.to])
		floats.AddScaled(m.offsets, 1/float64(len(samples)), s.values[m.from:m.to])
	}
	all := m.values.RawMatrix().Data
	if m.warped {
		m.offsets[0] = slices.Min(all)
	}
	for i := range samples {
		floats.Sub(m.values.RawRowView(i), m.offsets)
	}
	spread := floats.Norm(all, 2) / math.Sqrt(float64(len(all)))
	if m.warped {
		spread = slices.Max(all)
	}
	spread = max(spread, 1e-14*floats.Norm(m.offsets, math.Inf(1)), 1e-100)
	floats.Scale(1/spread, all)
	if noise := beliefs[pNoise]; m.spread > 0 { // the noise itself has not changed
		m.parameters[pNoise] = min(max(m.parameters[pNoise]+math.Log(m.spread/spread), noise.low), noise.high)
	}
	m.spread = spread
	n := len(samples)
	m.factor = blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: n, Stride: n, Data: make([]float64, n*n)}
	m.weights = mat.NewDense(n, len(m.offsets), nil)
}

// evidence is the logarithm of how probable some parameters are. It leaves the model factorised with them.
func (m *model) evidence(p parameters) (sum float64) {
	variance := func(i int) float64 { return math.Exp(2 * p[i]) }
	m.kernel = kernel{variance(pLinear), variance(pBowl), variance(pDiagonal), variance(pCoupled), variance(pRest), math.Exp(p[pReach])}
	m.warp = newWarp(p[pSteepness], p[pPower])
	m.weights.Copy(m.values)
	n, pairs, covariance := m.factor.N, m.frame.pairs, m.factor.Data
	for i := range n {
		for j := i; j < n; j++ {
			covariance[i*n+j] = m.kernel.of(pairs[j-i])
		}
		pairs = pairs[n-i:]
		slope := 1.0
		if m.warped {
			slope = m.warp.slope(m.values.At(i, 0))
			m.weights.Set(i, 0, m.warp.apply(m.values.At(i, 0)))
			sum += math.Log(slope)
		}
		// Where the warp is steep, a reading is vague, but still says that the cost is high there.
		noise := min(variance(pNoise)*slope*slope, max(variance(pNoise), vaguest*vaguest))
		covariance[i*n+i] += noise/m.frame.counts[i] + 1e-13*covariance[i*n+i]
	}
	if _, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: covariance}); !ok {
		return math.Inf(-1)
	}
	whitened := m.weights.RawMatrix()
	blas64.Trsm(blas.Left, blas.Trans, 1, m.factor, whitened)
	sum -= floats.Dot(whitened.Data, whitened.Data) / 2
	for i := range n {
		sum -= float64(whitened.Cols) * math.Log(covariance[i*n+i])
	}
	for i, b := range beliefs {
		sum -= (p[i] - b.mean) * (p[i] - b.mean) / (2 * b.width * b.width)
	}
	return sum
}

// noise is the standard deviation of one reading.
func (m *model) noise() float64 { return m.spread * math.Exp(m.parameters[pNoise]) }

// A prediction is what a model expects at one setting.
type prediction struct {
	*model
	u           []float64 // the setting, in the frame
	covariances []float64 // with each point
	means       []float64 // in the readings' units, but still warped
	solved      []float64 // covariances, solved by Uᵀ; nil until it is needed
}

func (m *model) at(x []float64) *prediction {
	p := &prediction{model: m, u: m.frame.local(x), covariances: make([]float64, m.factor.N), means: slices.Clone(m.offsets)}
	for i, point := range m.frame.points {
		p.covariances[i] = m.kernel.of(pairOf(p.u, point))
	}
	blas64.Gemv(blas.Trans, m.spread, m.weights.RawMatrix(), vector(p.covariances), 1, vector(p.means))
	return p
}

func vector(data []float64) blas64.Vector { return blas64.Vector{N: len(data), Inc: 1, Data: data} }

// unwarped is the first mean as it would be read, and the warp's slope there.
func (p *prediction) unwarped() (value, slope float64) {
	u := p.warp.undo((p.means[0] - p.offsets[0]) / p.spread)
	return p.offsets[0] + u*p.spread, p.warp.slope(min(max(u, 0), 1))
}

func (p *prediction) whitened() []float64 {
	if p.solved == nil {
		p.solved = slices.Clone(p.covariances)
		blas64.Trsv(blas.Trans, p.factor, vector(p.solved))
	}
	return p.solved
}

// covariance is that of two predictions' errors, in units of the spread.
func (p *prediction) covariance(other *prediction) float64 {
	return p.kernel.of(pairOf(p.u, other.u)) - floats.Dot(p.whitened(), other.whitened())
}

// deviation is the uncertainty of each mean.
func (p *prediction) deviation() float64 { return p.spread * math.Sqrt(max(p.covariance(p), 1e-13)) }

// addGradient adds to sum the gradient of some function, given its derivatives by the means and by the deviation.
func (p *prediction) addGradient(sum, byMeans []float64, byDeviation float64) {
	weights := make([]float64, p.factor.N)
	blas64.Gemv(blas.NoTrans, p.spread/p.frame.scale, p.weights.RawMatrix(), vector(byMeans), 0, vector(weights))
	if byDeviation != 0 {
		share := byDeviation * p.spread * p.spread / (p.deviation() * p.frame.scale)
		solved := slices.Clone(p.whitened())
		blas64.Trsv(blas.NoTrans, p.factor, vector(solved))
		floats.AddScaled(weights, -share, solved)
		p.kernel.addSlope(sum, share, p.u, p.u)
	}
	for i, point := range p.frame.points {
		p.kernel.addSlope(sum, weights[i], p.u, point)
	}
}
