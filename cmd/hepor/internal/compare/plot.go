package compare

import (
	"fmt"
	"math"
	"strings"
)

// axis runs from zero to high.
type axis struct {
	high  float64
	marks []mark
	// beyond is the first round value that is not below high.
	beyond mark
}

type mark struct {
	value float64
	label string
}

// linear returns an axis with at most so many steps between round marks.
func linear(high float64, steps int, unit string) axis {
	if high <= 0 {
		high = 1
	}
	rough := high / float64(steps)
	power := math.Floor(math.Log10(rough))
	var step float64
	for _, factor := range []float64{10, 5, 2, 1} {
		if candidate := factor * math.Pow(10, power); candidate >= rough*(1-1e-9) {
			step = candidate
		}
	}
	format := fmt.Sprintf("%%.%df %%s", max(0, int(-math.Floor(math.Log10(step)+1e-9))))
	a := axis{high: high}
	for i := 0.0; i == 0 || a.beyond.value < high; i++ {
		a.beyond = (mark{i * step, grouped.Sprintf(format, i*step, unit)})
		if a.beyond.value <= high {
			a.marks = append(a.marks, a.beyond)
		}
	}
	return a
}

// rounded extends a linear axis to end on a mark.
func (a axis) rounded() axis {
	if a.beyond.value > a.high {
		a.high, a.marks = a.beyond.value, append(a.marks, a.beyond)
	}
	return a
}

// plot is a drawing in the coordinates of its SVG.
type plot struct {
	Title                    string
	Width, Height            float64
	Left, Right, Top, Bottom float64
	XMarks, YMarks, Notes    []note
	Lines                    []line
	Bars                     []bar

	x, y axis
}

type point struct{ X, Y float64 }

type note struct {
	point
	Text string
}

type line struct {
	// Series picks the colour.
	Series int
	Name   string
	Points []point
}

type bar struct {
	point
	Width, Height float64
	Part          int
	Text          string
}

// newPlot returns an empty plot whose axes enclose this height.
func newPlot(height float64, x, y axis) plot {
	const width, left, right, top, bottom = 880, 64, 48, 10, 26
	p := plot{
		Width: width, Height: top + height + bottom, Left: left, Right: width - right, Top: top, Bottom: top + height,
		x: x, y: y,
	}
	for _, m := range x.marks {
		p.XMarks = append(p.XMarks, note{p.at(m.value, 0), m.label})
	}
	for _, m := range y.marks {
		p.YMarks = append(p.YMarks, note{p.at(0, m.value), m.label})
	}
	return p
}

func (p *plot) at(x, y float64) point {
	return point{tenths(p.Left + x/p.x.high*(p.Right-p.Left)), tenths(p.Bottom - y/p.y.high*(p.Bottom-p.Top))}
}

func tenths(value float64) float64 { return math.Round(10*value) / 10 }

// Path returns the points as a polyline takes them.
func (l line) Path() string {
	pairs := make([]string, len(l.Points))
	for i, p := range l.Points {
		pairs[i] = fmt.Sprintf("%g,%g", p.X, p.Y)
	}
	return strings.Join(pairs, " ")
}
