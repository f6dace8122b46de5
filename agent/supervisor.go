package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

// supervisor owns the runners. It launches and adopts attempts, passes the core's orders to them, and reports their
// progress back. run, follow and beginSending run in the background, and the other methods on the loop.
type supervisor struct {
	core      *core.Core
	bus       *bus
	loop      *eventLoop
	log       *slog.Logger
	platforms *platformSet
	starter   *starter
	jobs      *jobFetcher
	stdin     *stdinFetcher
	replicas  *replicaProber
	energy    *energyAccount

	runners runnerSet
	epochs  epochWatch
	// forgotten are attempts whose files can be removed once the memory has been saved without them.
	forgotten []protocol.AttemptID
}

func (s *supervisor) newRunner(ctx context.Context, launch core.Launch) *runner {
	r := &runner{Assignment: launch.Assignment, order: platform.Order{LeaseEnd: launch.LeaseEnd}}
	r.order.Move, r.order.TimeLimit = &platform.Move{Move: launch.Move}, new(launch.TimeLimit)
	r.shipping, r.stopShipping = context.WithCancel(ctx)
	r.preparing, r.stopPreparing = context.WithCancel(ctx)
	s.runners[r.ID] = r
	return r
}

// launch starts an attempt. If saveErr says that its start could not be recorded, it fails the attempt instead.
func (s *supervisor) launch(ctx context.Context, launch core.Launch, saveErr error) {
	var failure *protocol.Result
	if saveErr != nil {
		failure = failedStart(protocol.HostFault, fmt.Errorf("record the start: %w", saveErr))
	}
	r := s.newRunner(ctx, launch)
	s.loop.background.Go(func() { s.run(ctx, r, failure) })
}

// adopt takes over the attempts of earlier runs of the agent, and removes those that are not in the memory.
func (s *supervisor) adopt(ctx context.Context) {
	remembered := map[protocol.AttemptID]bool{}
	for _, old := range s.core.Memory().Attempts {
		remembered[old.ID] = true
		if !old.Unfinished() {
			continue
		}
		r := s.newRunner(ctx, old.Launch())
		r.use.cpu = old.CPUTime
		r.replica.address, _ = netip.ParseAddrPort(old.Replica.Address) // a batch task has none
		r.command(platform.Order{Stop: old.Order == core.Stop, Kill: old.Order == core.Kill})
		if old.Dropped {
			r.stopShipping()
		}
		var failure *protocol.Result
		switch attempt, err := s.platforms.attach(old.Assignment); {
		case err == nil:
			r.attach(attempt)
		case !errors.Is(err, platform.ErrNeverStarted) || old.Phase != core.Starting:
			_ = s.platforms.shims.Remove(old.ID) // Lost must mean dead. It is tried again, and logged, when forgotten.
			failure = &protocol.Result{Outcome: protocol.Lost, Message: "the agent lost track of it"}
		}
		s.loop.background.Go(func() { s.run(ctx, r, failure) })
	}
	for _, id := range s.platforms.shims.List() {
		if !remembered[id] {
			// This cannot wait for the background: in a new cluster the ID may soon be given out again.
			s.remove(id)
		}
	}
}

// run starts an attempt if need be, follows it to its end, and posts its result. If failure is set, that is the result.
// It posts nothing if the agent ends first.
func (s *supervisor) run(ctx context.Context, r *runner, failure *protocol.Result) {
	defer r.stopPreparing()
	defer r.stopShipping()
	result := failure
	if attempt, _ := r.current(); attempt == nil && result == nil {
		result = s.starter.start(r)
	}
	if result == nil {
		result = s.follow(ctx, r)
	}
	if result != nil && result.Outcome == protocol.NotStarted && r.Move.Receive {
		// The task itself works, since it runs elsewhere. The message goes only to the log: every user sees a host's faults,
		// and it may quote the job.
		s.log.Warn("could not receive a task", "attempt", r.ID, "error", result.Message)
		result = failedStart(protocol.HostFault, errors.New("the task cannot start on this host; the agent's log says why"))
	}
	if ctx.Err() != nil {
		return
	}
	s.loop.post(ctx, func() {
		if !r.use.ended {
			s.energy.account()
		}
		delete(s.runners, r.ID)
		ended := *result
		ended.Activity = r.use.activity
		s.core.Finished(r.ID, ended)
		s.log.Debug("attempt ended", "attempt", r.ID, "outcome", result.Outcome, "code", result.ExitCode)
	})
}

// reportDelay lets a short task's start and end share one report, and so one wait for the disk.
const reportDelay = 20 * time.Millisecond

// follow returns the attempt's result once its output has been shipped, or nil if ctx ends first.
func (s *supervisor) follow(ctx context.Context, r *runner) *protocol.Result {
	attempt, _ := r.current()
	output := ship(r.shipping, s.bus, &s.epochs, r.ID, attempt)
	defer output.wait()
	defer s.replicas.watch(ctx, r)()
	feeding, stopFeeding := context.WithCancel(r.shipping)
	defer stopFeeding()
	feed := sync.OnceFunc(func() { s.loop.background.Go(func() { s.stdin.fetch(feeding, r.ID, attempt) }) })
	var reportStart <-chan time.Time
	var reported platform.Progress
	status := attempt.Status()
	for ; status.Result == nil; status = attempt.Status() {
		if progress := status.Progress; progress != reported {
			reported = progress
			s.loop.post(ctx, func() { s.noteProgress(r.ID, progress) })
		}
		if status.PID != 0 && reportStart == nil {
			reportStart = time.After(reportDelay)
		}
		if status.Stdin {
			feed()
		}
		output.grown()
		select {
		case <-attempt.Changed():
		case <-reportStart:
			pid, steps := status.PID, status.Steps
			s.loop.post(ctx, func() {
				s.core.SetStepAddress(r.ID, steps)
				s.core.Started(r.ID, pid)
			})
		case <-ctx.Done():
			attempt.Detach()
			return nil
		}
	}
	s.loop.post(ctx, func() {
		r.use.read = 0
		s.energy.account()
		r.use.ended = true
		s.core.Exited(r.ID)
	})
	stopFeeding()
	output.complete()
	output.wait()
	if status.PID != 0 {
		s.loop.post(ctx, func() { s.core.Started(r.ID, status.PID) })
	}
	return status.Result
}

// command passes the core's orders to the runners.
func (s *supervisor) command(effects *core.Effects) {
	send := func(id protocol.AttemptID, order platform.Order) {
		if r := s.runners[id]; r != nil {
			r.command(order)
		}
	}
	for _, id := range effects.Kill {
		send(id, platform.Order{Kill: true})
	}
	for _, id := range effects.Stop {
		send(id, platform.Order{Stop: true})
	}
	for _, lease := range effects.Renew {
		send(lease.ID, platform.Order{LeaseEnd: lease.LeaseEnd, TimeLimit: new(lease.TimeLimit)})
	}
}

// stopShippingDropped stops sending the output of attempts that the leader no longer lists.
func (s *supervisor) stopShippingDropped() {
	attempts := s.core.Memory().Attempts
	for i := range attempts {
		if r := s.runners[attempts[i].ID]; r != nil && attempts[i].Dropped {
			r.stopShipping()
		}
	}
}

func (s *supervisor) forget(ids []protocol.AttemptID) { s.forgotten = append(s.forgotten, ids...) }

// removeForgotten deletes the files of forgotten attempts in the background. The memory must have been saved.
func (s *supervisor) removeForgotten() {
	ids := s.forgotten
	if len(ids) == 0 {
		return
	}
	s.forgotten = nil
	s.loop.background.Go(func() {
		for _, id := range ids {
			s.remove(id)
		}
	})
}

func (s *supervisor) remove(id protocol.AttemptID) {
	if err := s.platforms.shims.Remove(id); err != nil {
		s.log.Warn("could not clear up after an attempt", "attempt", id, "error", err)
	}
}
