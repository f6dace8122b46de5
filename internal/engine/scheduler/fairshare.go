package scheduler

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
)

// lookahead counts what a user holds as if they had held it this much longer, so that a start tells at once.
const lookahead = time.Minute

// turns is the order in which a round serves the queue.
type turns struct {
	// fair says that the queue is sorted by owner within a priority.
	fair  bool
	lanes []lane
	order []*entry
	// starting is what the round has placed for each user, where there are quotas.
	starting map[*state.Account]state.Holding
}

// lane is one user's part of the queue at one priority.
type lane struct {
	entries []*entry
	used    float64
}

// servedFirst orders the queue. Under fair share each user's jobs stand together, and a round picks among the users.
func (s *Scheduler) servedFirst(a, b *entry) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	if s.turns.fair && a.job.OwnersAccount() != b.job.OwnersAccount() {
		return cmp.Compare(a.job.Owner, b.job.Owner)
	}
	return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.job.ID, b.job.ID))
}

// lineUp returns the front of the queue in the order of service: by priority, then the user with the least past use
// for their weight first.
func (s *Scheduler) lineUp() []*entry {
	t, halfLife := &s.turns, s.state.Settings.FairShare
	if clear(t.starting); t.fair != (halfLife > 0 && s.policy.Order == nil) {
		t.fair = !t.fair
		slices.SortFunc(s.queue, s.servedFirst)
	}
	if !t.fair {
		return s.queue
	}
	t.lanes, t.order = t.lanes[:0], t.order[:0]
	for rest := s.queue; len(rest) > 0; {
		first := rest[0]
		end := sort.Search(len(rest), func(i int) bool {
			return rest[i].priority != first.priority || rest[i].job.OwnersAccount() != first.job.OwnersAccount()
		})
		if end == len(s.queue) {
			return s.queue
		}
		used := float64(first.job.OwnersAccount().UsedBy(s.now.Add(lookahead), halfLife))
		t.lanes = append(t.lanes, lane{entries: rest[:end], used: used / cmp.Or(s.state.Quota(first.job.Owner).Weight, 1)})
		rest = rest[end:]
	}
	slices.SortFunc(t.lanes, func(a, b lane) int {
		x, y := a.entries[0], b.entries[0]
		return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(a.used, b.used), cmp.Compare(x.job.ID, y.job.ID))
	})
	// Each lane is sure of a part of what a round looks at, so that jobs which cannot start hide nobody else's.
	for _, l := range t.lanes {
		t.order = append(t.order, l.entries[:min(len(l.entries), max(mostSeen/len(t.lanes), 1))]...)
	}
	return t.order
}

// allowed returns how many of a job's tasks may start in this round, under its gates and its owner's quota.
func (s *Scheduler) allowed(e *entry) int {
	count := e.job.Startable()
	if len(s.state.Settings.Quotas) == 0 {
		return count
	}
	if allowance := s.state.Allowance(e.job, s.turns.starting[e.job.OwnersAccount()]); allowance >= e.need(count) {
		return min(count, allowance)
	}
	return 0
}

// spendQuota counts tasks that the round starts, or claims room for, against their owner's quota.
func (s *Scheduler) spendQuota(e *entry, choice *option) {
	if len(s.state.Settings.Quotas) == 0 {
		return
	}
	spent := s.turns.starting[e.job.OwnersAccount()]
	for _, share := range choice.shares {
		spent.Tasks, spent.Held = spent.Tasks+share.tasks, spent.Held.Plus(e.job.Charge(share.node.Host, share.tasks))
	}
	s.turns.starting[e.job.OwnersAccount()] = spent
}
