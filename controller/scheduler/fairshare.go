package scheduler

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/heporcloud/hepor/controller/state"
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
	promised promised
}

// promised is the part of its owner's quota that the head of the queue has claimed, from a time on.
type promised struct {
	account *state.Account
	holding state.Holding
	from    state.Time
}

// lane is one user's part of the queue at one priority.
type lane struct {
	entries  []*entry
	account  *state.Account
	priority int
	used     float64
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

// lineUp returns the queue in the order of service: by priority, then the user with the least past use
// for their weight first.
func (s *Scheduler) lineUp() []*entry {
	t, halfLife := &s.turns, s.state.Settings.FairShare
	clear(t.starting)
	t.lanes, t.order, t.promised = t.lanes[:0], t.order[:0], promised{}
	if t.fair != (halfLife > 0 && s.policy.Order == nil) {
		t.fair = !t.fair
		slices.SortFunc(s.queue, s.servedFirst)
	}
	if !t.fair {
		return s.queue
	}
	for rest := s.queue; len(rest) > 0; {
		first := rest[0]
		end := sort.Search(len(rest), func(i int) bool {
			return rest[i].priority != first.priority || rest[i].job.OwnersAccount() != first.job.OwnersAccount()
		})
		if end == len(s.queue) {
			return s.queue
		}
		l := lane{entries: rest[:end], account: first.job.OwnersAccount(), priority: first.priority}
		l.used = float64(l.account.UsedBy(s.now.Add(lookahead), halfLife)) / cmp.Or(s.state.Quota(first.job.Owner).Weight, 1)
		t.lanes = append(t.lanes, l)
		rest = rest[end:]
	}
	slices.SortFunc(t.lanes, func(a, b lane) int {
		x, y := a.entries[0], b.entries[0]
		return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(a.used, b.used), cmp.Compare(x.job.ID, y.job.ID))
	})
	for _, l := range t.lanes {
		t.order = append(t.order, l.entries...)
	}
	return t.order
}

// ahead returns how many queued jobs are served before one, by the last round's order of the users.
func (s *Scheduler) ahead(e *entry) int {
	at, _ := slices.BinarySearchFunc(s.queue, e, s.servedFirst)
	account, before := e.job.OwnersAccount(), 0
	for _, l := range s.turns.lanes {
		if l.account == account && l.priority == e.priority {
			first := sort.Search(at, func(i int) bool {
				return s.queue[i].priority == e.priority && s.queue[i].job.OwnersAccount() == account
			})
			return before + at - first
		}
		before += len(l.entries)
	}
	return at
}

// allowed returns how many of a job's tasks may start in this round, under its gates and its owner's quota. As with
// room, a job may use quota that the head of the queue has claimed if it would be gone in time.
func (s *Scheduler) allowed(e *entry) int {
	count := e.job.Startable()
	if len(s.state.Settings.Quotas) == 0 {
		return count
	}
	account, head := e.job.OwnersAccount(), &s.turns.promised
	spent := s.turns.starting[account]
	if head.account == account && s.span(e) > head.from.Sub(s.now) {
		spent = state.Holding{Tasks: spent.Tasks + head.holding.Tasks, Held: spent.Held.Plus(head.holding.Held)}
	}
	if allowance := s.state.Allowance(e.job, spent); allowance >= e.need(count) {
		return min(count, allowance)
	}
	return 0
}

// spendQuota counts tasks that the round starts, or that are to start soon, against their owner's quota.
func (s *Scheduler) spendQuota(e *entry, choice *option) {
	if len(s.state.Settings.Quotas) > 0 {
		account := e.job.OwnersAccount()
		s.turns.starting[account] = e.charged(s.turns.starting[account], choice)
	}
}

// promiseQuota keeps quota for the head of the queue, from the start that it has claimed.
func (s *Scheduler) promiseQuota(e *entry, choice *option) {
	s.turns.promised = promised{
		account: e.job.OwnersAccount(), holding: e.charged(state.Holding{}, choice), from: choice.start,
	}
}

// charged returns a holding with an option's tasks added.
func (e *entry) charged(spent state.Holding, choice *option) state.Holding {
	for _, share := range choice.shares {
		spent.Tasks, spent.Held = spent.Tasks+share.tasks, spent.Held.Plus(e.job.Charge(share.node.Host, share.tasks))
	}
	return spent
}
