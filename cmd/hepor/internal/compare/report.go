package compare

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
	"time"
)

//go:embed report.html
var reportText string

// page is what report.html shows.
type page struct {
	*Comparison
	Caution, Workload string
	Setup, Figures    []Row
	// Power has a plot for each policy, on one scale, since their lines would hide each other.
	Power        []plot
	PowerStep    string
	Energy, Wait plot
	EnergyParts  []string
	// Capacity stands in place of Wait for a service.
	Capacity *plot
	// VMs and Moves say which figures need explaining.
	VMs, Moves bool
}

func (c *Comparison) writeReport(out io.Writer) error {
	p := page{
		Comparison: c, Workload: c.Results[0].Trace, Setup: c.Results[0].Setup(), Figures: Table(c.Results...),
		Caution: c.Results[0].Caution(), VMs: c.Results[0].workload == measuredVMs, Moves: c.Results[0].workload != batchJobs,
		Energy: energyPlot(c.Results), Wait: waitPlot(c.Results), Capacity: capacityPlot(c.Results),
		EnergyParts: []string{"working", "idle", "booting or stopping", "off"},
	}
	p.Power, p.PowerStep = powerPlots(c.Results)
	return template.Must(template.New("report").Parse(reportText)).Execute(out, p)
}

func powerPlots(results []*Result) (plots []plot, step string) {
	var longest, coarsest time.Duration
	var highest float64
	for _, r := range results {
		longest, coarsest = max(longest, r.Duration.Std()), max(coarsest, r.LoadStep)
		for _, watts := range r.Load {
			highest = max(highest, float64(watts))
		}
	}
	unit, unitName := timeUnit(longest)
	perWatt, powerName := 1.0, "W"
	if highest >= 2000 {
		perWatt, powerName = 1e-3, "kW"
	}
	x, y := linear(float64(longest)/float64(unit), 8, unitName), linear(highest*perWatt, 4, powerName).rounded()
	for i, r := range results {
		p, width := newPlot(120, x, y), float64(r.LoadStep)/float64(unit)
		points := []point{p.at(0, 0)}
		for at, watts := range r.Load {
			level := float64(watts) * perWatt
			points = append(points, p.at(float64(at)*width, level), p.at(float64(at+1)*width, level))
		}
		points = append(points, p.at(float64(len(r.Load))*width, 0))
		p.Title, p.Lines = r.Policy, []line{{Series: i, Name: r.Policy, Points: points}}
		plots = append(plots, p)
	}
	return plots, about(coarsest)
}

func timeUnit(span time.Duration) (time.Duration, string) {
	switch {
	case span >= 72*time.Hour:
		return 24 * time.Hour, "d"
	case span >= 3*time.Hour:
		return time.Hour, "h"
	case span >= 5*time.Minute:
		return time.Minute, "min"
	default:
		return time.Second, "s"
	}
}

func energyPlot(results []*Result) plot {
	const rowHeight, barHeight = 46, 18
	var most float64
	for _, r := range results {
		most = max(most, r.EnergyKWh)
	}
	p := newPlot(rowHeight*float64(len(results)), linear(most, 7, "kWh").rounded(), axis{high: 1})
	for i, r := range results {
		top, sum := p.Top+rowHeight*float64(i)+22, 0.0
		p.Notes = append(p.Notes, note{point{p.Left + 2, top - 6}, r.Policy + ": " + amount(r.EnergyKWh) + " kWh"})
		working := max(r.EnergyKWh-r.IdleKWh-r.SwitchingKWh-r.OffKWh, 0)
		for part, kWh := range []float64{working, r.IdleKWh, r.SwitchingKWh, r.OffKWh} {
			left, right := p.at(sum, 0).X, p.at(sum+kWh, 0).X
			p.Bars = append(p.Bars, bar{point{left, top}, tenths(right - left), barHeight, part, amount(kWh) + " kWh"})
			sum += kWh
		}
	}
	return p
}

var waitMarks = []struct {
	wait  time.Duration
	label string
}{
	{time.Second, "≤ 1 s"}, {10 * time.Second, "10 s"}, {time.Minute, "1 min"}, {10 * time.Minute, "10 min"},
	{time.Hour, "1 h"}, {6 * time.Hour, "6 h"}, {24 * time.Hour, "1 d"}, {7 * 24 * time.Hour, "7 d"},
	{30 * 24 * time.Hour, "30 d"}, {365 * 24 * time.Hour, "1 year"},
}

// waitPlot shows the part of the jobs that had started within each wait, on a logarithmic scale.
func waitPlot(results []*Result) plot {
	place := func(wait time.Duration) float64 { return math.Log(max(wait.Seconds(), 1)) }
	longest := time.Minute
	for _, r := range results {
		longest = max(longest, slices.Max(r.Waits))
	}
	x := axis{high: place(longest)}
	for _, m := range waitMarks {
		x.marks, x.high = append(x.marks, mark{place(m.wait), m.label}), max(x.high, place(m.wait))
		if m.wait >= longest {
			break
		}
	}
	p := newPlot(220, x, linear(100, 5, "%"))
	for i, r := range results {
		var points []point
		for percent, wait := range r.Waits {
			if wait <= time.Second {
				points = points[:0] // the line leaves the axis at the part that waited no longer
			}
			points = append(points, p.at(place(wait), float64(percent)))
		}
		p.Lines = append(p.Lines, line{Series: i, Name: r.Policy, Points: append(points, p.at(x.high, 100))})
	}
	return p
}
