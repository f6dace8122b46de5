package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeAttachments() {
	route(s, "GET /v1/jobs/{id}/attachment", protocol.RoleUser, "attending an attached job", s.attachment)
	route(s, "PUT /v1/jobs/{id}/stdin", protocol.RoleUser, "sending a job's stdin", s.putStdin)
}

// mayAttach refuses administrators too, for stdin steers a program that runs as the owner, and output that is not
// stored can be read only once.
func mayAttach(c call, job *state.Job) error {
	switch {
	case !c.Owns(&job.Submission):
		return protocol.Forbidden.Errorf("job %d is %s's; only they may attach to it", job.ID, ownerFor(c, job))
	case job.Spec.Attach == nil:
		return protocol.Conflict.Errorf("job %d is not attached to a client", job.ID)
	}
	return nil
}

func (s *Server) checkAttached(c call, id protocol.JobID) error {
	var refused error
	err := s.core.Peek(c, func(st *state.State) {
		if job := st.Jobs[id]; job == nil {
			refused = protocol.Conflict.Errorf("job %d has ended, or never was", id)
		} else {
			refused = mayAttach(c, job)
		}
	})
	return cmp.Or(err, refused)
}

type attachmentInput struct {
	JobPath
	After string `query:"after" doc:"The version of the answer before."`
	LongPoll
}

func (s *Server) attachment(c call, in *attachmentInput) (*body[protocol.Attachment], error) {
	if err := s.checkAttached(c, in.id()); err != nil {
		return nil, err
	}
	var needs protocol.Attachment
	err := s.await(c, in.patience(), func() (bool, error) {
		needs = s.core.Relay().Attend(in.id())
		return needs.Version != in.After, nil
	})
	return answer(needs, err)
}

type stdinInput struct {
	JobPath
	Body protocol.InputChunk
}

func (s *Server) putStdin(c call, in *stdinInput) (*struct{}, error) {
	if err := s.checkAttached(c, in.id()); err != nil {
		return nil, err
	}
	return nil, s.core.Relay().PutInput(in.id(), in.Body)
}
