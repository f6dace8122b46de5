package class

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// baseline is the moving mean of a kind's runs at one size.
type baseline struct {
	Cores    protocol.CPU  `json:"cores"`
	Work     time.Duration `json:"work_ns"`
	Crowding int64         `json:"crowding"`
}

// regression holds the sums of a linear regression through the origin. x is how much more crowded than its kind's
// baseline a run was, and y how much longer it took, both out of Whole. Comparing each run with its own kind lets short
// and long jobs share one slope.
type regression struct {
	Runs int64 `json:"runs"`
	XX   int64 `json:"xx"`
	XY   int64 `json:"xy"`
	YY   int64 `json:"yy"`
}

func (h *History) learnSlowdown(usual *baseline, run *Run) {
	if run.Work <= 0 || run.Class == 0 {
		return
	}
	crowding := min(max(run.Crowding, 0), Whole)
	if usual.Work == 0 || 4*max(run.Cores-usual.Cores, usual.Cores-run.Cores) > usual.Cores {
		*usual = baseline{run.Cores, run.Work, crowding}
		return
	}
	x, y := crowding-usual.Crowding, ratio(int64(run.Work), Whole, int64(usual.Work))-Whole
	usual.Work, usual.Crowding = usual.Work+(run.Work-usual.Work)/4, smooth(usual.Crowding, crowding)
	if run.Class == Normal || max(y, -y) > maxDeviation {
		return
	}
	if h.kept.Regressions == nil {
		h.kept.Regressions = map[Class]*regression{}
	}
	sums := h.kept.Regressions[run.Class]
	if sums == nil {
		sums = &regression{}
		h.kept.Regressions[run.Class] = sums
	}
	*sums = regression{sums.Runs + 1, sums.XX + x*x, sums.XY + x*y, sums.YY + y*y}
	if sums.Runs == halveAfterRuns {
		*sums = regression{sums.Runs / 2, sums.XX / 2, sums.XY / 2, sums.YY / 2}
	}
}

// Slowdown returns how much longer a task of a class would take on a host full of that class, as a share of its usual
// runtime. It is the learnt slope less two standard errors, so noise alone leaves it at 0.
func (h *History) Slowdown(c Class) float64 {
	sums := h.kept.Regressions[c]
	if sums == nil || sums.Runs < minRuns || sums.XY <= 0 {
		return 0
	}
	slope := float64(sums.XY) / float64(sums.XX)
	scatter := max(float64(sums.YY)-slope*float64(sums.XY), 0) / float64(sums.Runs-1)
	return min(max(slope-2*math.Sqrt(scatter/float64(sums.XX)), 0), maxSlope)
}

// ForgetSlowdowns is for a change of scheme, which changes what counts as a similar class.
func (h *History) ForgetSlowdowns() {
	h.kept.Regressions = nil
	for _, r := range h.kept.Kinds {
		r.Baseline = baseline{}
	}
}
