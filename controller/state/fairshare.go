package state

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Holding is what running tasks have asked for.
type Holding struct {
	Tasks int                `json:"tasks,omitempty"`
	Held  protocol.Resources `json:"held,omitzero"`
}

// Account is a user's present and past use of the cluster, for fair share and quotas.
type Account struct {
	Holding
	// Used is in core milliseconds, and complete up to At.
	Used int64 `json:"used_core_ms"`
	At   Time  `json:"at"`
}

// OwnersAccount returns the account of the job's owner.
func (j *Job) OwnersAccount() *Account { return j.account }

func (s *State) accountOf(user protocol.UserName) *Account {
	if s.Shares[user] == nil {
		s.Shares[user] = &Account{At: s.Clock.Time}
	}
	return s.Shares[user]
}

// UsedBy returns the decayed use up to a time, in core milliseconds, if the user goes on holding what they hold.
func (a *Account) UsedBy(at Time, halfLife protocol.Duration) int64 {
	if halfLife == 0 {
		return 0
	}
	rate := int64(a.Held.CPU) + coresPerDevice*int64(protocol.Core)*int64(a.Held.GPUs+a.Held.FPGAs)
	step := Time(halfLife / decaySteps)
	const forgotten = 40 * decaySteps
	used, from := a.Used, max(a.At, max(at/step-forgotten, 0)*step)
	if from > a.At {
		used = 0
	}
	for from < at {
		until := min((from/step+1)*step, at)
		spent := until.Sub(from)
		used += rate*int64(spent/time.Second) + rate*(spent%time.Second).Milliseconds()/1000
		from = until
		if from%step == 0 {
			used = used>>16*decayFactor + used&0xffff*decayFactor>>16
		}
	}
	return used
}

// takesWholeHosts reports whether j is charged for all cores of its hosts. An exclusive array is not, for its tasks
// fill a host together.
func (j *Job) takesWholeHosts() bool {
	return j.Spec.Exclusive && j.Service == nil && (j.Spec.Gang || j.Spec.Tasks == 1)
}

// Charge returns what all of j's tasks on one host count for in its owner's account.
func (j *Job) Charge(host *Host, tasks int) protocol.Resources {
	held := j.Spec.Each().Times(tasks)
	if j.takesWholeHosts() {
		held.CPU = max(held.CPU, host.Facts.Capacity.CPU)
	}
	return held
}

// wholeHosts returns the cores of the hosts of a job that has just been placed. Tasks on one host are adjacent in it.
func (s *State) wholeHosts(job *Job) (cores protocol.CPU) {
	var last protocol.HostName
	for _, task := range job.Tasks {
		if task.State == protocol.Running && task.Attempt.Host != last {
			last = task.Attempt.Host
			cores += s.Host(last).Facts.Capacity.CPU
		}
	}
	return cores
}

// countHeld brings the owner's account in line with a job's running tasks.
func (s *State) countHeld(job *Job) {
	account, held := job.account, job.asked()
	if job.takesWholeHosts() && job.Live > job.Counted {
		held.CPU = max(held.CPU, s.wholeHosts(job))
	} else if job.takesWholeHosts() && job.Live > 0 {
		held.CPU = job.Held.CPU
	}
	if held == job.Held && job.Live == job.Counted {
		return
	}
	account.Used, account.At = account.UsedBy(s.Clock.Time, s.Settings.FairShare), s.Clock.Time
	account.Tasks, account.Held = account.Tasks+job.Live-job.Counted, account.Held.Plus(held).Minus(job.Held)
	job.Counted, job.Held = job.Live, held
}

// Quota returns a user's own quota, or else everybody's.
func (s *State) Quota(user protocol.UserName) (quota protocol.Quota) {
	for _, q := range s.Settings.Quotas {
		switch q.User {
		case user:
			return q
		case "":
			quota = q
		}
	}
	return quota
}

// Allowance returns how many more tasks of a job its owner's quota allows, beside those that run and the given ones.
func (s *State) Allowance(job *Job, starting Holding) int {
	if /* rule:quotas */ len(s.Settings.Quotas) == 0 || job.Spec.Maintenance {
		return math.MaxInt
	}
	starting = Holding{Tasks: starting.Tasks + job.account.Tasks, Held: starting.Held.Plus(job.account.Held)}
	return allowance(s.Quota(job.Owner), starting, job.Spec.Each())
}

func allowance(quota protocol.Quota, has Holding, each protocol.Resources) int {
	count := int64(math.MaxInt32)
	for _, bound := range [...]struct{ most, held, each int64 }{
		{int64(quota.Tasks), int64(has.Tasks), 1},
		{int64(quota.Cores), int64(has.Held.CPU), int64(each.CPU)},
		{int64(quota.Memory), int64(has.Held.Memory), int64(each.Memory)},
		{int64(quota.GPUs), int64(has.Held.GPUs), int64(each.GPUs)},
	} {
		if bound.most > 0 && bound.each > 0 {
			count = min(count, max(bound.most-bound.held, 0)/bound.each)
		}
	}
	return int(count)
}
