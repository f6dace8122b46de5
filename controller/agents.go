package controller

import (
	"context"
	"errors"
	"fmt"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/api"
	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// agentHandler passes agents' reports to the engine and answers their requests, for one term of leadership. The bus
// has authenticated the host of each message.
type agentHandler struct {
	term    *term
	bus     *busRunner
	outputs *outputService
	logins  *api.Logins
	key     *seal.Key
}

// listen subscribes to the agents' topics until ctx ends, and again whenever the bus has been restarted.
func (h *agentHandler) listen(ctx context.Context) {
	var current *bus.Bus
	for ok := true; ok; ok = backoff.Sleep(ctx, pollInterval) {
		if b := h.bus.current.Load(); b != nil && b != current && h.subscribe(ctx, b) == nil {
			if current != nil {
				h.term.Post(ctx, engine.BusLost{})
			}
			current = b
		}
	}
}

// subscribe fails only on a bus that has been closed.
func (h *agentHandler) subscribe(ctx context.Context, b *bus.Bus) error {
	return errors.Join(
		bus.Listen(ctx, b, wire.TopicReport, func(host protocol.HostName, r *wire.Report, size protocol.Bytes) {
			h.term.Report(ctx, host, r, size)
		}),
		bus.Listen(ctx, b, wire.TopicStats, func(host protocol.HostName, stats *protocol.Stats, _ protocol.Bytes) {
			h.term.Stats(ctx, host, stats)
		}),
		bus.Answer(ctx, b, wire.TopicSpec, h.spec),
		bus.Answer(ctx, b, wire.TopicOutput, h.output),
		bus.Answer(ctx, b, wire.TopicInput, h.input),
		bus.Answer(ctx, b, wire.TopicLogin, h.logins.Login),
		bus.Answer(ctx, b, wire.TopicAccounts, h.logins.Accounts),
		bus.Answer(ctx, b, wire.TopicAccountsReport, h.logins.CheckAccounts),
	)
}

// hostAttempt is what the answers to an agent need to know about one of its attempts.
type hostAttempt struct {
	job         protocol.JobID
	placeholder bool
	task        int
	state.Submission
	// stopping is set if the attempt has been told to stop, and its task does not go on elsewhere.
	stopping bool
	// target is the new attempt of the migration in which this one takes part, if any.
	target protocol.AttemptID
}

// findAttempt looks up an attempt that is live on the host. It fails with NotFound only after confirming leadership,
// because an agent gives the attempt up at that answer.
func (h *agentHandler) findAttempt(ctx context.Context, host protocol.HostName, id protocol.AttemptID,
) (found hostAttempt, err error) {
	var unreconciled bool
	err = h.term.Read(ctx, func(v core.View) {
		unreconciled = v.State().Unreconciled(host)
		if stored := v.State().Host(host); stored != nil && stored.Attempt(id) != nil {
			attempt := stored.Attempt(id)
			found = hostAttempt{job: attempt.Job().ID, placeholder: attempt.Job().Placeholder, Submission: *attempt.Submission()}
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
		// Only a confirmed leader may say that the attempt does not exist.
		err = h.term.Confirm(ctx)
		if err == nil {
			err = protocol.NotFound.Errorf("%s has no attempt %d", host, id)
		}
	}
	return found, err
}

func (h *agentHandler) spec(ctx context.Context, host protocol.HostName, request wire.SpecRequest) wire.SpecReply {
	if request.Allocation {
		return h.allocation(ctx, host, request.Attempt)
	}
	found, err := h.findAttempt(ctx, host, request.Attempt)
	if err != nil {
		return wire.SpecReply{Error: toWireError(err)}
	}
	if found.placeholder {
		return wire.SpecReply{Error: protocol.NotFound.Errorf("the job is not in the backup that was restored")}
	}
	found.Spec.Env, err = h.key.OpenEnv(found.SealedEnv)
	if err != nil {
		return wire.SpecReply{Error: protocol.Internal.Errorf("open the environment of job %d: %v", found.job, err)}
	}
	reply := wire.SpecReply{Spec: found.Spec, Account: found.Account, Root: found.Root}
	if found.target != 0 {
		reply.MoveKey = h.key.MoveKey(found.target)
	}
	return reply
}

// allocation answers a SpecRequest for the Allocation of an attempt on the host.
func (h *agentHandler) allocation(ctx context.Context, host protocol.HostName, id protocol.AttemptID) wire.SpecReply {
	// The agent was given this attempt. If it is missing it has been abandoned, and the agent will be told to kill it.
	reply := wire.SpecReply{Error: protocol.Unavailable.Errorf("%s has no attempt %d", host, id)}
	err := h.term.Read(ctx, func(v core.View) {
		stored := v.State().Host(host)
		if stored == nil || stored.Attempt(id) == nil {
			return
		}
		if stored.Attempt(id).Job().Placeholder {
			reply.Error = protocol.NotFound.Errorf("the job is not in the backup that was restored")
			return
		}
		allocation, first := v.State().Allocation(stored.Attempt(id))
		if stored.Attempt(id).Job().Spec.Slurm != nil {
			allocation.Key = h.key.StepKey(first)
		}
		reply = wire.SpecReply{Allocation: &allocation}
	})
	if err != nil {
		return wire.SpecReply{Error: toWireError(err)}
	}
	return reply
}

// output stores a chunk. For an attached job it offers the client whatever cannot be stored.
func (h *agentHandler) output(ctx context.Context, host protocol.HostName, chunk wire.OutputChunk) wire.OutputAck {
	found, err := h.findAttempt(ctx, host, chunk.Attempt)
	if err != nil {
		return wire.OutputAck{Error: toWireError(err)}
	}
	id := core.OutputID{Job: found.job, Attempt: chunk.Attempt, Stream: chunk.Stream}
	held, err := h.outputs.store(ctx, id, chunk)
	refusal := toWireError(err)
	// The agent of an attached job deletes what is acknowledged, and so cannot go back to fill a gap.
	unstored := refusal == nil && held < chunk.Offset ||
		refusal != nil && refusal.Code != protocol.Unavailable && refusal.Code != protocol.Invalid
	size := protocol.Bytes(len(chunk.Data))
	if found.Spec.Attach != nil && unstored && size > 0 && size <= protocol.MaxChunk {
		held, err = h.outputs.relay.OfferOutput(ctx, found.job,
			attached.Offer{OutputChunk: chunk, Task: found.task, Stopping: found.stopping})
	} else if err == nil {
		h.outputs.changed()
	}
	if err != nil {
		return wire.OutputAck{Error: toWireError(fmt.Errorf("store output: %w", err))}
	}
	return wire.OutputAck{Held: held}
}

func (h *agentHandler) input(ctx context.Context, host protocol.HostName, at protocol.InputPosition) wire.InputReply {
	found, err := h.findAttempt(ctx, host, at.Attempt)
	if err != nil {
		return wire.InputReply{Error: toWireError(err)}
	}
	if found.placeholder { // its client has been cut off, and nobody owns the job, so none can attach
		return wire.InputReply{Error: protocol.NotFound.Errorf("the job is not in the backup that was restored")}
	}
	if found.Spec.Attach == nil || !found.Spec.Attach.Stdin {
		return wire.InputReply{Error: protocol.Invalid.Errorf("job %d has no stdin", found.job)}
	}
	chunk, err := h.outputs.relay.TakeInput(found.job, at, func() {
		_ = send(h.bus, wire.TopicInputReady, host, at) // the agent also asks again by itself
	})
	return wire.InputReply{Chunk: chunk, Error: toWireError(err)}
}
