package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// maxOutputPart bounds each stream's share of one answer.
const maxOutputPart = protocol.MiB

// outputHandler serves what tasks print.
type outputHandler struct {
	core core.Core
	jobs *jobReader
}

func (h *outputHandler) routes(r *router) {
	route(r, "GET /v1/jobs/{id}/tasks/{task}/output", protocol.RoleViewer, "reading a task's output", h.output)
}

type outputInput struct {
	JobPath
	Task     int                `path:"task" minimum:"0"`
	Attempt  protocol.AttemptID `query:"attempt" doc:"With stdout and stderr: the \"next\" of the answer before."`
	Stdout   int64              `query:"stdout" minimum:"0"`
	Stderr   int64              `query:"stderr" minimum:"0"`
	Attached bool               `query:"attached" doc:"For the client of an attached job: also fetch what is not stored."`
	LongPoll
}

func (h *outputHandler) output(c call, in *outputInput) (*body[protocol.Output], error) {
	var part protocol.Output
	err := await(c, h.core, in.timeout(), func() (_ bool, err error) {
		part, err = h.nextOutput(c, in)
		return part.State.Ended() || part.More || len(part.Stdout)+len(part.Stderr) > 0, err
	})
	if err == nil && part.State == protocol.Pending {
		err = h.jobs.read(c, in.id(), func(job *state.Job, view core.View) {
			if job.Waiting > 0 {
				part.WaitReason = view.Engine().Waiting(job)
			}
		})
	}
	return answer(part, err)
}

// nextOutput reads the task's state before its streams, so that a final state goes with their final end.
func (h *outputHandler) nextOutput(c call, in *outputInput) (part protocol.Output, err error) {
	var refused error
	var end attemptEnd
	err = h.jobs.peek(c, in.id(), func(job *state.Job) {
		switch {
		case !c.Controls(&job.Submission):
			refused = notOwnerError(c, job, "read its output")
		case in.Task >= len(job.Tasks):
			refused = noSuchTask(job, in.Task)
		case in.Attached && mayAttach(c, job) != nil:
			refused = mayAttach(c, job)
		default:
			part, end = locate(job, in)
		}
	})
	err = cmp.Or(err, refused)
	if err != nil || part.Next.Attempt == 0 {
		return part, err
	}
	next := &part.Next
	read := func(stream protocol.Stream, offset *protocol.Bytes) ([]byte, error) {
		reader := streamReader{
			core: h.core, id: core.OutputID{Job: in.id(), Attempt: next.Attempt, Stream: stream}, offset: *offset,
			result: end.result, attached: in.Attached,
		}
		data, loss, err := reader.read(c)
		*offset = reader.offset
		if loss.Cause != "" {
			part.Losses = append(part.Losses, loss)
		}
		return data, err
	}
	part.Stdout, err = read(protocol.Stdout, &next.Stdout)
	if err != nil {
		return part, err
	}
	part.Stderr, err = read(protocol.Stderr, &next.Stderr)
	part.More = max(len(part.Stdout), len(part.Stderr)) == int(maxOutputPart)
	if !part.More && end.result != nil {
		part.Complete, part.NoStdin = len(part.Losses) == 0, end.noStdin
	}
	if !part.More && end.following != 0 {
		part.Moved, part.More = next.Attempt == in.Attempt, true
		*next = protocol.OutputPosition{Attempt: end.following}
	}
	return part, err
}

// attemptEnd says how the attempt that is being read has ended. It is zero while that runs.
type attemptEnd struct {
	// result is set once all of the attempt's output is stored. Only then is following set, to the attempt that the task
	// migrated to.
	result    *protocol.Result
	following protocol.AttemptID
	// noStdin is set if the attempt ran the job's own program to its exit without a client's stdin.
	noStdin bool
}

// locate finds the attempt to read from, among the successive attempts of a task that has migrated.
func locate(job *state.Job, in *outputInput) (part protocol.Output, end attemptEnd) {
	part.State, part.Tasks = job.Tasks[in.Task].State, len(job.Tasks)
	attempts := job.MigrationChain(in.Task)
	if len(attempts) == 0 {
		if part.State == protocol.Succeeded { // it ran in the cluster that a restore has replaced
			part.Losses = []protocol.OutputLoss{
				{Stream: protocol.Stdout, Cause: protocol.LossMissing}, {Stream: protocol.Stderr, Cause: protocol.LossMissing},
			}
		}
		return part, end
	}
	at := max(slices.IndexFunc(attempts, func(a *state.Attempt) bool { return a.ID == in.Attempt }), 0)
	part.Next.Attempt, part.Host = attempts[at].ID, attempts[at].Host
	if attempts[at].ID == in.Attempt {
		part.Next.Stdout, part.Next.Stderr = protocol.Bytes(in.Stdout), protocol.Bytes(in.Stderr)
	}
	if result := attempts[at].Result; result != nil {
		end.result = new(*result)
		end.noStdin = (result.Streams == nil || !result.Streams.Stdin) && result.Outcome == protocol.Exited &&
			!job.Spec.ServesSteps(in.Task)
	}
	if at == len(attempts)-1 {
		return part, end
	}
	part.State = protocol.Running
	if end.result != nil {
		end.following = attempts[at+1].ID
	}
	return part, end
}
