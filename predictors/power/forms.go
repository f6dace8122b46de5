package power

import "math"

// vector holds a value for each of a curve's loads.
type vector = [Points]float64

func tabulate(f func(load float64) float64) vector {
	var v vector
	for i := range v {
		v[i] = f(float64(i) / (Points - 1))
	}
	return v
}

// locate returns the point at or below a load, and how far the load lies towards the next.
func locate(load float64) (low int, beyond float64) {
	position := load * (Points - 1)
	low = min(int(position), Points-2)
	return low, position - float64(low)
}

func at(v *vector, load float64) float64 {
	low, beyond := locate(load)
	return v[low] + (v[low+1]-v[low])*beyond
}

type candidate struct {
	form Form
	fit  func(*moments) vector
}

// candidates lists the forms, simplest first.
func candidates() []candidate {
	list := []candidate{{Linear, func(m *moments) vector { return m.bowed(1) }}, {Bowed, (*moments).bestBowed}}
	for _, stiffness := range []float64{30, 8, 2, 0.5, 0.1, 0.001} {
		list = append(list, candidate{Piecewise, func(m *moments) vector { return m.piecewise(stiffness) }})
	}
	return list
}

// moments are the normal equations of least squares in relative error, for the watts at a curve's points.
type moments struct {
	gram  [Points]vector
	sums  vector
	count float64
}

func (m *moments) add(s sample) {
	low, beyond := locate(s.load)
	weight := s.weight / (s.level * s.level)
	shares := [2]float64{1 - beyond, beyond}
	for i, share := range shares {
		m.sums[low+i] += weight * share * s.watts
		for j, other := range shares {
			m.gram[low+i][low+j] += weight * share * other
		}
	}
	m.count += s.weight
}

func dot(a, b vector) float64 {
	var sum float64
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m *moments) inner(a, b vector) float64 {
	var sum float64
	for i := range a {
		sum += a[i] * dot(m.gram[i], b)
	}
	return sum
}

// combine returns the best sum of multiples of two shapes. Restraint draws the second multiple towards 0.
func (m *moments) combine(a, b vector, restraint float64) vector {
	aa, ab, bb := m.inner(a, a), m.inner(a, b), m.inner(b, b)*(1+1e-12)+restraint
	ya, yb := dot(m.sums, a), dot(m.sums, b)
	ofB := (aa*yb - ab*ya) / (aa*bb - ab*ab)
	ofA := (ya - ab*ofB) / aa
	for i := range a {
		a[i] = ofA*a[i] + ofB*b[i]
	}
	return a
}

// bowed fits Eq. 10 with a given exponent. An exponent of 1 is a straight line.
func (m *moments) bowed(exponent float64) vector {
	flat := tabulate(func(float64) float64 { return 1 })
	return m.combine(flat, tabulate(func(load float64) float64 { return 2*load - math.Pow(load, exponent) }), 0)
}

// bestBowed searches the exponents at which the curve's points still rise.
func (m *moments) bestBowed() vector {
	var best vector
	bestLoss := math.Inf(1)
	for twentieths := 14; twentieths <= 40; twentieths++ {
		watts := m.bowed(float64(twentieths) / 20)
		if loss := m.inner(watts, watts) - 2*dot(m.sums, watts); loss < bestLoss {
			best, bestLoss = watts, loss
		}
	}
	return best
}

// piecewise fits every point, with a penalty on each bend.
func (m *moments) piecewise(stiffness float64) vector {
	flat := tabulate(func(float64) float64 { return 1 })
	relative := m.inner(flat, flat) / m.count
	gram, bend := m.gram, [3]float64{1, -2, 1}
	for first := range Points - 2 {
		penalty := stiffness * relative
		if first == 0 {
			penalty *= firstBend
		}
		for i, a := range bend {
			for j, b := range bend {
				gram[first+i][first+j] += penalty * a * b
			}
		}
	}
	for i := range Points - 1 { // a trace of stiffness in the slope settles it when all readings have one load
		tie := 1e-8 * relative
		gram[i][i], gram[i+1][i+1] = gram[i][i]+tie, gram[i+1][i+1]+tie
		gram[i][i+1], gram[i+1][i] = gram[i][i+1]-tie, gram[i+1][i]-tie
	}
	return solve(gram, m.sums)
}

// solve is Gaussian elimination, which needs no pivoting on a positive definite matrix.
func solve(matrix [Points]vector, right vector) vector {
	for i := range Points {
		for row := i + 1; row < Points; row++ {
			factor := matrix[row][i] / matrix[i][i]
			for column := i; column < Points; column++ {
				matrix[row][column] -= factor * matrix[i][column]
			}
			right[row] -= factor * right[i]
		}
	}
	var solution vector
	for i := Points - 1; i >= 0; i-- {
		solution[i] = (right[i] - dot(matrix[i], solution)) / matrix[i][i]
	}
	return solution
}
