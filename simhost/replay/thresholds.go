package replay

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// thresholdPolicy is a baseline that migrates by thresholds alone, without asking whether a move pays.
type thresholdPolicy struct {
	// under is the load below which a host is emptied, and over that above which it is relieved and takes no more.
	under, over float64
	// firstFit takes the first target that fits, not the one where the task adds the fewest watts.
	firstFit bool
	// allowed, if set, limits where a task may go.
	allowed func(protocol.Platform, *Host) bool
}

func (m thresholdPolicy) migrate(r *Round) {
	isSource := map[*Host]bool{}
	isTarget := map[*Host]bool{}
	for _, h := range r.Hosts {
		isSource[h] = h.Load > m.over
	}
	for _, h := range r.Hosts {
		if !isSource[h] {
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
			if to := m.target(r, task, isSource, true); to != nil && r.Move(task, to, false) {
				isTarget[to] = true
			}
		}
	}
	byLoad := func(a, b *Host) int { return cmp.Compare(a.Load, b.Load) }
	for _, h := range slices.SortedStableFunc(slices.Values(r.Hosts), byLoad) {
		if len(h.Tasks) > 0 && h.Load < m.under && !isSource[h] && !isTarget[h] {
			m.empty(r, h, isSource, isTarget)
		}
	}
}

// empty moves all of a host's tasks to hosts that are in use, or none.
func (m thresholdPolicy) empty(r *Round, h *Host, isSource, isTarget map[*Host]bool) {
	isSource[h] = true
	tasks := slices.SortedStableFunc(slices.Values(h.Tasks), func(a, b *Task) int { return cmp.Compare(b.MHz, a.MHz) })
	var targets []*Host
	for _, task := range tasks {
		to := m.target(r, task, isSource, false)
		if to == nil || !r.Move(task, to, true) {
			for range targets {
				r.Undo()
			}
			isSource[h] = false
			return
		}
		targets = append(targets, to)
	}
	for _, to := range targets {
		isTarget[to] = true
	}
}

func (m thresholdPolicy) target(r *Round, task *Task, isSource map[*Host]bool, mayOpen bool) (best *Host) {
	var least protocol.Watts
	for _, to := range r.Hosts {
		load := to.Load + task.MHz/(to.Facts.Capacity.CPU.Cores()*float64(to.Facts.MHz))
		unused := len(to.Tasks) == 0 && to.Load == 0
		if load > m.over && !unused || unused && !mayOpen || isSource[to] ||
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
