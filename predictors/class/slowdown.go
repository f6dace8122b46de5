package class

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// usual is the moving mean of a kind's runs at one size.
type usual struct {
	Cores    protocol.CPU  `json:"cores"`
	Work     time.Duration `json:"work_ns"`
	Crowding int64         `json:"crowding"`
}

// lesson holds the sums of a regression. x is how much more crowded than its kind's usual a run was, and y how much
// longer it took, both out of Whole. Comparing each run with its own kind lets short and long jobs teach one slope.
type lesson struct {
	Runs int64 `json:"runs"`
	XX   int64 `json:"xx"`
	XY   int64 `json:"xy"`
	YY   int64 `json:"yy"`
}

const (
	// lessonRuns is the count at which the sums are halved, so that old runs fade. minRuns must be seen first.
	lessonRuns = 1024
	minRuns    = 8
	// furthest bounds y: a run that differs by more most likely had other input.
	furthest = Whole / 2
	// steepest bounds what is believed of the slope.
	steepest = 2
)

func (h *History) learnSlowdown(u *usual, run *Run) {
	if run.Work <= 0 || run.Class == 0 {
		return
	}
	crowding := min(max(run.Crowding, 0), Whole)
	if u.Work == 0 || 4*max(run.Cores-u.Cores, u.Cores-run.Cores) > u.Cores {
		*u = usual{run.Cores, run.Work, crowding}
		return
	}
	x, y := crowding-u.Crowding, ratio(int64(run.Work), Whole, int64(u.Work))-Whole
	u.Work, u.Crowding = u.Work+(run.Work-u.Work)/4, smooth(u.Crowding, crowding)
	if run.Class == Normal || max(y, -y) > furthest {
		return
	}
	if h.kept.Lessons == nil {
		h.kept.Lessons = map[Class]*lesson{}
	}
	l := h.kept.Lessons[run.Class]
	if l == nil {
		l = &lesson{}
		h.kept.Lessons[run.Class] = l
	}
	if *l = (lesson{l.Runs + 1, l.XX + x*x, l.XY + x*y, l.YY + y*y}); l.Runs == lessonRuns {
		*l = lesson{l.Runs / 2, l.XX / 2, l.XY / 2, l.YY / 2}
	}
}

// Slowdown returns how much longer a task of a class would take on a host full of like ones, as a share of its usual
// runtime. It is the learnt slope less two standard errors, so scatter alone leaves it at 0.
func (h *History) Slowdown(c Class) float64 {
	l := h.kept.Lessons[c]
	if l == nil || l.Runs < minRuns || l.XY <= 0 {
		return 0
	}
	slope := float64(l.XY) / float64(l.XX)
	scatter := max(float64(l.YY)-slope*float64(l.XY), 0) / float64(l.Runs-1)
	return min(max(slope-2*math.Sqrt(scatter/float64(l.XX)), 0), steepest)
}

// ForgetSlowdowns is for a change of scheme, after which other neighbours are alike.
func (h *History) ForgetSlowdowns() {
	h.kept.Lessons = nil
	for _, r := range h.kept.Kinds {
		r.Usual = usual{}
	}
}
