package controller

import (
	"context"
	"errors"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// listen takes the agents' messages until ctx ends, on whichever bus is running.
func (t *term) listen(ctx context.Context) {
	var current *bus.Bus
	for ok := true; ok; ok = pause(ctx, glance) {
		if b := t.node.bus.Load(); b != nil && b != current && t.subscribe(ctx, b) == nil {
			if current != nil {
				t.Post(ctx, engine.BusLost{})
			}
			current = b
		}
	}
}

// subscribe fails only on a bus that has been closed.
func (t *term) subscribe(ctx context.Context, b *bus.Bus) error {
	return errors.Join(
		bus.Listen(ctx, b, wire.TopicReport, func(host protocol.HostName, r *wire.Report, size protocol.Bytes) {
			t.Report(ctx, host, r, size)
		}),
		bus.Listen(ctx, b, wire.TopicStats, func(host protocol.HostName, stats *protocol.Stats, _ protocol.Bytes) {
			t.Stats(ctx, host, stats)
		}),
		bus.Answer(ctx, b, wire.TopicSpec, t.spec),
		bus.Answer(ctx, b, wire.TopicOutput, t.output),
		bus.Answer(ctx, b, wire.TopicInput, t.input),
		bus.Answer(ctx, b, wire.TopicLogin, t.node.api.Logins().Login),
		bus.Answer(ctx, b, wire.TopicAccounts, t.node.api.Logins().Accounts),
		bus.Answer(ctx, b, wire.TopicAccountsReport, t.node.api.Logins().CheckAccounts),
	)
}

// hosted is what an agent's requests need of one of its attempts.
type hosted struct {
	job         protocol.JobID
	placeholder bool
	task        int
	state.Submission
	// stopping is set if the attempt has been told to stop, and its task does not go on elsewhere.
	stopping bool
	// target is the new attempt of the migration in which this one takes part, if any.
	target protocol.AttemptID
}

// onHost looks up an attempt that is live on the host.
func (t *term) onHost(ctx context.Context, host protocol.HostName, id protocol.AttemptID) (found hosted, err error) {
	var unreconciled bool
	err = t.Read(ctx, func(v core.View) {
		unreconciled = v.State().Unreconciled(host)
		if h := v.State().Host(host); h != nil && h.Attempt(id) != nil {
			attempt := h.Attempt(id)
			found = hosted{job: attempt.Job().ID, placeholder: attempt.Job().Placeholder, Submission: *attempt.Submission()}
			found.task, found.stopping = attempt.Task, attempt.Stop != "" && attempt.Stop != state.StopSpent
			if move := attempt.Migration(); move != nil {
				found.target = move.Target.ID
			}
		}
	})
	if err == nil && found.job == 0 && unreconciled {
		return found, protocol.Unavailable.Errorf("%s has not reported since the restore", host)
	}
	if err == nil && found.job == 0 {
		// An agent gives up at this refusal, so a deposed leader must not make it.
		if err = t.Confirm(ctx); err == nil {
			err = protocol.NotFound.Errorf("%s has no attempt %d", host, id)
		}
	}
	return found, err
}

// onTheWire classifies an error. One without a code, such as that of a full disk, is worth another try.
func onTheWire(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code.Errorf("%v", err)
	} else if err != nil {
		return protocol.Unavailable.Errorf("%v", err)
	}
	return nil
}

func (t *term) spec(ctx context.Context, host protocol.HostName, request wire.SpecRequest) wire.SpecReply {
	if request.Allocation {
		return t.allocation(ctx, host, request.Attempt)
	}
	found, err := t.onHost(ctx, host, request.Attempt)
	if err != nil {
		return wire.SpecReply{Error: onTheWire(err)}
	}
	if found.placeholder {
		return wire.SpecReply{Error: protocol.NotFound.Errorf("the job is not in the backup that was restored")}
	}
	if found.Spec.Env, err = t.node.key.OpenEnv(found.SealedEnv); err != nil {
		return wire.SpecReply{Error: protocol.Internal.Errorf("open the environment of job %d: %v", found.job, err)}
	}
	reply := wire.SpecReply{Spec: found.Spec, Account: found.Account, Root: found.Root}
	if found.target != 0 {
		reply.MoveKey = t.node.key.MoveKey(found.target)
	}
	return reply
}

// allocation answers a SpecRequest for the Allocation of an attempt on the host.
func (t *term) allocation(ctx context.Context, host protocol.HostName, id protocol.AttemptID) wire.SpecReply {
	// An agent that asks has been given the job, so an attempt that is missing has been given up, and will be killed.
	reply := wire.SpecReply{Error: protocol.Unavailable.Errorf("%s has no attempt %d", host, id)}
	err := t.Read(ctx, func(v core.View) {
		h := v.State().Host(host)
		if h == nil || h.Attempt(id) == nil {
			return
		}
		if h.Attempt(id).Job().Placeholder {
			reply.Error = protocol.NotFound.Errorf("the job is not in the backup that was restored")
			return
		}
		allocation, first := v.State().Allocation(h.Attempt(id))
		if h.Attempt(id).Job().Spec.Slurm != nil {
			allocation.Key = t.node.key.StepKey(first)
		}
		reply = wire.SpecReply{Allocation: &allocation}
	})
	if err != nil {
		return wire.SpecReply{Error: onTheWire(err)}
	}
	return reply
}
