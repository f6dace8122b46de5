package scheduler

import "github.com/heporcloud/hepor/controller/state"

// quotas counts what a round gives each user, so that its placements together stay within their quotas.
type quotas struct {
	state    *state.State
	round    *round
	backfill *backfill

	// spent is what the round has started, or will start soon, for each user.
	spent map[*state.Account]state.Holding
	head  quotaClaim
}

// quotaClaim is the part of its owner's quota that the head of the queue counts on, from a time on.
type quotaClaim struct {
	account *state.Account
	holding state.Holding
	from    state.Time
}

func (q *quotas) reset() {
	clear(q.spent)
	q.head = quotaClaim{}
}

// allowed returns how many of a job's tasks may start in this round, under its dependencies, its array's limit and its
// owner's quota. As with room, a job may use quota that the head of the queue has claimed if it would be gone in time.
func (q *quotas) allowed(j *queuedJob) int {
	count := j.job.Startable()
	if len(q.state.Settings.Quotas) == 0 {
		return count
	}
	account, head := j.job.OwnersAccount(), &q.head
	spent := q.spent[account]
	if head.account == account && q.backfill.span(j) > head.from.Sub(q.round.Now) {
		spent = state.Holding{Tasks: spent.Tasks + head.holding.Tasks, Held: spent.Held.Plus(head.holding.Held)}
	}
	if allowance := q.state.Allowance(j.job, spent); allowance >= j.needs.Together(count) {
		return min(count, allowance)
	}
	return 0
}

// spend counts tasks that the round starts, or that are to start soon, against their owner's quota.
func (q *quotas) spend(j *queuedJob, choice *option) {
	if len(q.state.Settings.Quotas) == 0 {
		return
	}
	if q.spent == nil {
		q.spent = map[*state.Account]state.Holding{}
	}
	account := j.job.OwnersAccount()
	q.spent[account] = charged(q.spent[account], j.job, choice)
}

// claimForHead keeps quota for the head of the queue, from the start that it has claimed.
func (q *quotas) claimForHead(j *queuedJob, choice *option) {
	q.head = quotaClaim{
		account: j.job.OwnersAccount(), holding: charged(state.Holding{}, j.job, choice), from: choice.start,
	}
}

// charged returns a holding with an option's tasks added.
func charged(held state.Holding, job *state.Job, choice *option) state.Holding {
	for _, share := range choice.shares {
		held.Tasks, held.Held = held.Tasks+share.tasks, held.Held.Plus(job.Charge(share.node.Host, share.tasks))
	}
	return held
}
