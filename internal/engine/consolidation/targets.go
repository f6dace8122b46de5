package consolidation

import (
	"cmp"
	"slices"
)

// Bounds on the search of a large fleet, in counts so that a replay does the same on any machine.
const (
	// smallFleet is the most hosts that are all weighed for every task.
	smallFleet = 1000
	// In a larger one a task is shown hosts of each model until mostOffers have had room for it, or mostLooks have not.
	mostOffers = 8
	mostLooks  = 200
	// mostSearches is how many tasks a round finds targets for. The next round goes on with the rest.
	mostSearches = 2000
)

// listTargets sorts the open hosts of a large fleet by model, and within one by their room, least first.
func (r *Round) listTargets() {
	if r.targets, r.searches = nil, 0; len(r.Hosts) <= smallFleet {
		return
	}
	places := map[string]int{}
	for _, h := range r.Hosts {
		if !h.Open || h.Room.CPU <= 0 {
			continue
		}
		if _, known := places[h.Facts.Model]; !known {
			places[h.Facts.Model], r.targets = len(r.targets), append(r.targets, nil)
		}
		at := places[h.Facts.Model]
		r.targets[at] = append(r.targets[at], target{h, r.spare(h)})
	}
	for _, model := range r.targets {
		slices.SortStableFunc(model, func(a, b target) int { return cmp.Compare(a.spare, b.spare) })
	}
}

// target is a host with what it had to spare when the round began.
type target struct {
	*Host
	spare Work
}

func (r *Round) spare(h *Host) Work {
	if r.Oversubscribed {
		return h.Capacity() - h.demand.Within(packMargin)
	}
	return WorkOf(h.Room.CPU, h.Facts.MHz)
}

// candidates shows a task the hosts that it might move to. offer reports whether one had room.
func (r *Round) candidates(task *Task, offer func(*Host) bool) {
	if len(r.Hosts) <= smallFleet {
		for _, to := range r.Hosts {
			offer(to)
		}
		return
	}
	r.searches++
	for _, model := range r.targets {
		need := task.demandOn(model[0].Host).Mean
		if !r.Oversubscribed {
			need = WorkOf(task.Size.CPU, model[0].Facts.MHz)
		}
		next, _ := slices.BinarySearchFunc(model, need, func(t target, need Work) int { return cmp.Compare(t.spare, need) })
		offers := 0
		// After each miss the search takes longer strides, to get past hosts that this round has filled.
		for looks := 0; next < len(model) && offers < mostOffers && looks < mostLooks; looks++ {
			if offer(model[next].Host) {
				offers++
			}
			next += 1 + (looks-offers+1)/16
		}
	}
}

// spent reports whether the round has searched as much as it may.
func (r *Round) spent() bool { return r.searches >= mostSearches }
