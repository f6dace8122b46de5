package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// outputPart bounds each stream's share of one answer.
const outputPart = protocol.MiB

func (s *Server) routeOutput() {
	route(s, "GET /v1/jobs/{id}/tasks/{task}/output", protocol.RoleViewer, "reading a task's output", s.output)
}

type outputInput struct {
	JobPath
	Task    int                `path:"task" minimum:"0"`
	Attempt protocol.AttemptID `query:"attempt" doc:"With stdout and stderr: the \"next\" of the answer before."`
	Stdout  int64              `query:"stdout" minimum:"0"`
	Stderr  int64              `query:"stderr" minimum:"0"`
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
				part.Waiting = view.Engine().Waiting(job)
			}
		})
	}
	return answer(part, err)
}

// nextOutput reads the task's state before its streams, so that a final state goes with their final end.
func (s *Server) nextOutput(c call, in *outputInput) (part protocol.Output, err error) {
	var refused error
	var following protocol.AttemptID
	err = s.peekJob(c, in.id(), func(job *state.Job) {
		switch {
		case !c.Controls(&job.Submission):
			refused = notTheirs(c, job, "read its output")
		case in.Task >= len(job.Tasks):
			refused = noSuchTask(job, in.Task)
		default:
			part, following = locate(job, in)
		}
	})
	if err = cmp.Or(err, refused); err != nil || part.Next.Attempt == 0 {
		return part, err
	}
	next := &part.Next
	stream := core.OutputID{Job: in.id(), Attempt: next.Attempt, Stream: protocol.Stdout}
	if part.Stdout, err = s.readStream(c, stream, &next.Stdout); err != nil {
		return part, err
	}
	stream.Stream = protocol.Stderr
	part.Stderr, err = s.readStream(c, stream, &next.Stderr)
	part.More = max(len(part.Stdout), len(part.Stderr)) == int(outputPart)
	if !part.More && following != 0 {
		part.Moved, part.More = next.Attempt == in.Attempt, true
		*next = protocol.OutputPosition{Attempt: following}
	}
	return part, err
}

// locate finds a reader's place among a task's stays. It also returns the attempt that follows, once all the output of
// the stay at that place is stored.
func locate(job *state.Job, in *outputInput) (part protocol.Output, following protocol.AttemptID) {
	part.State, part.Tasks = job.Tasks[in.Task].State, len(job.Tasks)
	stays := job.Stays(in.Task)
	if len(stays) == 0 {
		return part, 0
	}
	at := max(slices.IndexFunc(stays, func(a *state.Attempt) bool { return a.ID == in.Attempt }), 0)
	if part.Next.Attempt, part.Host = stays[at].ID, stays[at].Host; stays[at].ID == in.Attempt {
		part.Next.Stdout, part.Next.Stderr = protocol.Bytes(in.Stdout), protocol.Bytes(in.Stderr)
	}
	if at == len(stays)-1 {
		return part, 0
	}
	if part.State = protocol.Running; stays[at].Result == nil {
		return part, 0
	}
	return part, stays[at+1].ID
}

// readStream reads to the present end or to outputPart, and advances the offset.
func (s *Server) readStream(c call, stream core.OutputID, offset *protocol.Bytes) (data []byte, err error) {
	for len(data) < int(outputPart) {
		more, err := s.core.ReadOutput(c, stream, *offset, outputPart-protocol.Bytes(len(data)))
		if err != nil || len(more) == 0 {
			return data, err
		}
		data, *offset = append(data, more...), *offset+protocol.Bytes(len(more))
	}
	return data, nil
}
