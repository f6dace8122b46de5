package replay

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// The thresholds of the baselines that migrate, as the HeporCloud paper sets them.
const (
	lowLoad  = 0.2
	highLoad = 0.8
)

// mover is a baseline that migrates by thresholds alone, without asking whether a move pays.
type mover struct {
	// under is the load below which a host is emptied, and over that above which it is relieved and takes no more.
	under, over float64
	// firstFit takes the first target that fits, not the one where the task adds the fewest watts.
	firstFit bool
	// allowed, if set, limits where a task may go.
	allowed func(protocol.Platform, *Host) bool
}

func (m mover) migrate(r *Round) {
	giving := map[*Host]bool{}
	taking := map[*Host]bool{}
	for _, h := range r.Hosts {
		giving[h] = h.Load > m.over
	}
	for _, h := range r.Hosts {
		if !giving[h] {
			continue
		}
		// Smallest first is the minimum migration time of Beloglazov and Buyya.
		tasks := slices.SortedStableFunc(slices.Values(h.Tasks), func(a, b *Task) int {
			return cmp.Or(cmp.Compare(a.Size.Memory, b.Size.Memory), cmp.Compare(b.MHz, a.MHz))
		})
		for _, task := range tasks {
			if h.Load <= m.over || len(h.Tasks) == 1 {
				break
			}
			if to := m.target(r, task, giving, true); to != nil && r.Move(task, to, false) {
				taking[to] = true
			}
		}
	}
	byLoad := func(a, b *Host) int { return cmp.Compare(a.Load, b.Load) }
	for _, h := range slices.SortedStableFunc(slices.Values(r.Hosts), byLoad) {
		if len(h.Tasks) > 0 && h.Load < m.under && !giving[h] && !taking[h] {
			m.empty(r, h, giving, taking)
		}
	}
}

// empty moves all of a host's tasks to hosts that are in use, or none.
func (m mover) empty(r *Round, h *Host, giving, taking map[*Host]bool) {
	giving[h] = true
	tasks := slices.SortedStableFunc(slices.Values(h.Tasks), func(a, b *Task) int { return cmp.Compare(b.MHz, a.MHz) })
	var targets []*Host
	for _, task := range tasks {
		to := m.target(r, task, giving, false)
		if to == nil || !r.Move(task, to, true) {
			for range targets {
				r.Undo()
			}
			giving[h] = false
			return
		}
		targets = append(targets, to)
	}
	for _, to := range targets {
		taking[to] = true
	}
}

func (m mover) target(r *Round, task *Task, giving map[*Host]bool, mayOpen bool) (best *Host) {
	var least protocol.Watts
	for _, to := range r.Hosts {
		load := to.Load + task.MHz/(to.Facts.Capacity.CPU.Cores()*float64(to.Facts.MHz))
		unused := len(to.Tasks) == 0 && to.Load == 0
		if load > m.over && !unused || unused && !mayOpen || giving[to] ||
			m.allowed != nil && !m.allowed(task.Platform, to) || !r.Fits(task, to) {
			continue
		}
		if m.firstFit {
			return to
		}
		watts := to.Model.Watts.At(load) - to.Model.Watts.At(to.Load)
		if unused {
			watts += to.Model.Watts.Idle()
		}
		if best == nil || watts < least {
			best, least = to, watts
		}
	}
	return best
}
