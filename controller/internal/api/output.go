package api

import (
	"cmp"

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
		return part.State.Ended() || len(part.Stdout)+len(part.Stderr) > 0, err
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
	err = s.peekJob(c, in.id(), func(job *state.Job) {
		switch {
		case !c.Controls(job.Owner):
			refused = notTheirs(job.ID, job.Owner, "read its output")
		case in.Task >= len(job.Tasks):
			refused = protocol.NotFound.Errorf("job %d has tasks 0 to %d, and no task %d", job.ID, len(job.Tasks)-1, in.Task)
		default:
			task := &job.Tasks[in.Task]
			part.State, part.Tasks = task.State, len(job.Tasks)
			if task.Attempt != nil {
				part.Next.Attempt, part.Host = task.Attempt.ID, task.Attempt.Host
			}
		}
	})
	if err = cmp.Or(err, refused); err != nil || part.Next.Attempt == 0 {
		return part, err
	}
	next := &part.Next
	if next.Attempt == in.Attempt {
		next.Stdout, next.Stderr = protocol.Bytes(in.Stdout), protocol.Bytes(in.Stderr)
	}
	stream := core.OutputID{Job: in.id(), Attempt: next.Attempt, Stream: protocol.Stdout}
	if part.Stdout, err = s.readStream(c, stream, &next.Stdout); err != nil {
		return part, err
	}
	stream.Stream = protocol.Stderr
	part.Stderr, err = s.readStream(c, stream, &next.Stderr)
	part.More = max(len(part.Stdout), len(part.Stderr)) == int(outputPart)
	return part, err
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
