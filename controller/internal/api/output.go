package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// outputPart bounds each stream's share of one answer.
const outputPart = protocol.MiB

func (s *Server) routeOutput() {
	route(s, "GET /v1/jobs/{id}/tasks/{task}/output", protocol.RoleViewer, "reading a task's output", s.output)
	s.routeAttachments()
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

func (s *Server) output(c call, in *outputInput) (*body[protocol.Output], error) {
	var part protocol.Output
	err := s.await(c, in.patience(), func() (_ bool, err error) {
		part, err = s.nextOutput(c, in)
		return part.State.Ended() || part.More || len(part.Stdout)+len(part.Stderr) > 0, err
	})
	if err == nil && part.State == protocol.Pending {
		err = s.readJob(c, in.id(), func(job *state.Job, view core.View) {
			if job.Waiting > 0 {
				part.WaitReason = view.Engine().Waiting(job)
			}
		})
	}
	return answer(part, err)
}

// nextOutput reads the task's state before its streams, so that a final state goes with their final end.
func (s *Server) nextOutput(c call, in *outputInput) (part protocol.Output, err error) {
	var refused error
	var stay place
	err = s.peekJob(c, in.id(), func(job *state.Job) {
		switch {
		case !c.Controls(&job.Submission):
			refused = notTheirs(c, job, "read its output")
		case in.Task >= len(job.Tasks):
			refused = noSuchTask(job, in.Task)
		case in.Attached && mayAttach(c, job) != nil:
			refused = mayAttach(c, job)
		default:
			part, stay = locate(job, in)
		}
	})
	if err = cmp.Or(err, refused); err != nil || part.Next.Attempt == 0 {
		return part, err
	}
	next := &part.Next
	read := func(stream protocol.Stream, offset *protocol.Bytes) ([]byte, error) {
		reader := streamReader{
			core: s.core, id: core.OutputID{Job: in.id(), Attempt: next.Attempt, Stream: stream}, offset: *offset,
			result: stay.result, attached: in.Attached,
		}
		data, loss, err := reader.read(c)
		if *offset = reader.offset; loss.Cause != "" {
			part.Losses = append(part.Losses, loss)
		}
		return data, err
	}
	if part.Stdout, err = read(protocol.Stdout, &next.Stdout); err != nil {
		return part, err
	}
	part.Stderr, err = read(protocol.Stderr, &next.Stderr)
	part.More = max(len(part.Stdout), len(part.Stderr)) == int(outputPart)
	if !part.More && stay.result != nil {
		part.Complete, part.NoStdin = len(part.Losses) == 0, stay.noStdin
	}
	if !part.More && stay.following != 0 {
		part.Moved, part.More = next.Attempt == in.Attempt, true
		*next = protocol.OutputPosition{Attempt: stay.following}
	}
	return part, err
}

// place describes the stay of a task that a reader is at.
type place struct {
	// result is set once all the stay's output is stored, and only then following, the attempt that the task moved to.
	result    *protocol.Result
	following protocol.AttemptID
	// noStdin is set if the stay has ended, and ran a program of the job's that did not have a client's stdin.
	noStdin bool
}

// locate finds a reader's place among a task's stays.
func locate(job *state.Job, in *outputInput) (part protocol.Output, stay place) {
	part.State, part.Tasks = job.Tasks[in.Task].State, len(job.Tasks)
	stays := job.MigrationChain(in.Task)
	if len(stays) == 0 {
		return part, stay
	}
	at := max(slices.IndexFunc(stays, func(a *state.Attempt) bool { return a.ID == in.Attempt }), 0)
	if part.Next.Attempt, part.Host = stays[at].ID, stays[at].Host; stays[at].ID == in.Attempt {
		part.Next.Stdout, part.Next.Stderr = protocol.Bytes(in.Stdout), protocol.Bytes(in.Stderr)
	}
	if result := stays[at].Result; result != nil {
		stay.result = new(*result)
		stay.noStdin = (result.Streams == nil || !result.Streams.Stdin) && result.Outcome == protocol.Exited &&
			!job.Spec.ServesSteps(in.Task)
	}
	if at == len(stays)-1 {
		return part, stay
	}
	if part.State = protocol.Running; stay.result != nil {
		stay.following = stays[at+1].ID
	}
	return part, stay
}
