package scheduler

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// classed is a job's class under the scheme in force, as of a round.
type classed struct {
	class      class.Class
	classRound uint64
	// packed counts its tasks that were served out of turn in that round.
	packed int
}

// mix is the CPU that each class holds or claims on a host, as of a round.
type mix struct {
	cpu   [class.Count]protocol.CPU
	round uint64
}

// classOf returns 0 without a scheme, or for a job of which no run was measured.
func (s *Scheduler) classOf(e *entry) class.Class {
	if e.classRound != s.round {
		e.classed = classed{classRound: s.round}
		if scheme := s.state.Settings.Classes; scheme != protocol.NoClasses {
			e.class = s.predictors.ClassOf(e.job.Owner, e.job.Spec.Name).Under(scheme)
		}
	}
	return e.class
}

func (s *Scheduler) mixOn(n *Node) *mix {
	if n.mix == nil {
		n.mix = &mix{}
	}
	if n.mix.round != s.round {
		*n.mix = mix{round: s.round}
		for _, attempt := range n.Host.Attempts() {
			n.mix.cpu[attempt.Job().Class.Under(s.state.Settings.Classes)] += attempt.Reserved.CPU
		}
	}
	return n.mix
}

// contention returns how many times as long tasks of a job are expected to take on a host for their like neighbours,
// who include each other.
func (s *Scheduler) contention(e *entry, n *Node, tasks int) float64 {
	c := s.classOf(e)
	if c == 0 {
		return 1
	}
	slope := s.predictors.Classes.Slowdown(c)
	if slope == 0 {
		return 1
	}
	like := int64(e.each.CPU) * int64(tasks-1)
	for other, cpu := range s.mixOn(n).cpu {
		if cpu > 0 {
			like += int64(cpu) * c.Likeness(class.Class(other)) / class.Whole
		}
	}
	return 1 + slope*min(float64(like)/float64(n.Host.Facts.Capacity.CPU), 1)
}

// contend adds the slowdown from like neighbours to the trial, which has one share. The tasks run longer, and the
// neighbours, whom they slow in turn, waste about as much energy again.
func (s *Scheduler) contend(e *entry, trial *option) {
	share := trial.shares[0]
	if factor := s.contention(e, share.node, share.tasks); factor > 1 {
		trial.runtime = scale(trial.runtime, factor)
		trial.energy *= protocol.Joules(2*factor - 1)
		trial.score = s.score(trial.energy/protocol.Joules(share.tasks), trial.start, trial.runtime)
	}
}

// neighbours returns what a job's class had to do with an option that is about to start, or nil.
func (s *Scheduler) neighbours(e *entry, choice *option) *state.Neighbours {
	if s.policy.Order != nil || s.classOf(e) == 0 || e.need(choice.tasks()) > 1 {
		return nil
	}
	share := choice.shares[0]
	return &state.Neighbours{
		Class: e.class.Name(s.state.Settings.Classes), Slowdown: s.contention(e, share.node, share.tasks) - 1,
		Batch: s.batch.leader,
	}
}
