package scheduler

import (
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// interference estimates how much tasks slow each other on a host, from the classes of resource that they use most.
type interference struct {
	state      *state.State
	predictors *predictors.Models
	round      *round
	scorer     *scoring.Scorer

	mixes fleet.PerNode[*hostMix]
	// batchLeader is the job whose batch is being placed, or 0.
	batchLeader protocol.JobID
}

// jobClass is a job's class under the scheme in force, as of classRound.
type jobClass struct {
	class      class.Class
	classRound uint64
	// batched counts the job's tasks that the same round has placed in the batch of an earlier job.
	batched int
}

// hostMix is the CPU that each class holds or claims on a host, as of a round.
type hostMix struct {
	cpu   [class.Count]protocol.CPU
	round uint64
}

// classOf brings a job's class up to date, and returns it. It is 0 without a scheme, or if no run was measured.
func (x *interference) classOf(j *queuedJob) class.Class {
	if j.classRound != x.round.Round {
		j.jobClass = jobClass{classRound: x.round.Round}
		if scheme := x.state.Settings.Classes; scheme != protocol.NoClasses {
			j.class = x.predictors.ClassOf(j.job.Owner, j.job.Spec.Name).Under(scheme)
		}
	}
	return j.class
}

// mixOn returns the CPU of each class on a host. The round adds to it what it places there.
func (x *interference) mixOn(n *Node) *[class.Count]protocol.CPU {
	slot := x.mixes.Of(n)
	if *slot == nil {
		*slot = &hostMix{}
	}
	mix := *slot
	if mix.round != x.round.Round {
		*mix = hostMix{round: x.round.Round}
		for _, attempt := range n.Host.Attempts() {
			mix.cpu[attempt.Job().Class.Under(x.state.Settings.Classes)] += attempt.Reserved.CPU
		}
	}
	return &mix.cpu
}

// slowdown returns how many times as long tasks of a job are expected to take on a host because of tasks of similar
// classes, including each other.
func (x *interference) slowdown(j *queuedJob, n *Node, tasks int) float64 {
	c := x.classOf(j)
	if c == 0 {
		return 1
	}
	slope := x.predictors.Classes.Slowdown(c)
	if slope == 0 {
		return 1
	}
	similar := int64(j.each.CPU) * int64(tasks-1)
	for other, cpu := range x.mixOn(n) {
		if cpu > 0 {
			similar += int64(cpu) * c.Likeness(class.Class(other)) / class.Whole
		}
	}
	return 1 + slope*min(float64(similar)/float64(n.Host.Facts.Capacity.CPU), 1)
}

// addSlowdown corrects an option with one share. Its tasks run longer, and their neighbours, which they slow in turn,
// waste about as much energy again.
func (x *interference) addSlowdown(j *queuedJob, trial *option) {
	share := trial.shares[0]
	if factor := x.slowdown(j, share.node, share.tasks); factor > 1 {
		trial.runtime = scale(trial.runtime, factor)
		trial.energy *= protocol.Joules(2*factor - 1)
		trial.score = x.scorer.Score(trial.energy/protocol.Joules(share.tasks), trial.start, trial.runtime)
	}
}

// neighbours returns what a job's class had to do with an option that is about to start, or nil.
func (x *interference) neighbours(j *queuedJob, choice *option) *state.Neighbours {
	if x.classOf(j) == 0 || j.needs.Together(choice.tasks()) > 1 {
		return nil
	}
	share := choice.shares[0]
	return &state.Neighbours{
		Class: j.class.Name(x.state.Settings.Classes), Slowdown: x.slowdown(j, share.node, share.tasks) - 1,
		Batch: x.batchLeader,
	}
}
