package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// attachmentHandler connects the client of an attached job to the relay of its stdin and output.
type attachmentHandler struct {
	core core.Core
}

func (h *attachmentHandler) routes(r *router) {
	route(r, "GET /v1/jobs/{id}/attachment", protocol.RoleUser, "attending an attached job", h.attachment)
	route(r, "PUT /v1/jobs/{id}/stdin", protocol.RoleUser, "sending a job's stdin", h.putStdin)
}

// mayAttach admits the owner alone. It refuses administrators too, because stdin controls a program that runs as the
// owner, and output that is not stored can be read only once.
func mayAttach(c call, job *state.Job) error {
	switch {
	case !c.Owns(&job.Submission):
		return protocol.Forbidden.Errorf("job %d is %s's; only they may attach to it", job.ID, ownerFor(c, job))
	case job.Spec.Attach == nil:
		return protocol.Conflict.Errorf("job %d is not attached to a client", job.ID)
	}
	return nil
}

func (h *attachmentHandler) checkAttached(c call, id protocol.JobID) error {
	var refused error
	err := h.core.Peek(c, func(st *state.State) {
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

func (h *attachmentHandler) attachment(c call, in *attachmentInput) (*body[protocol.Attachment], error) {
	if err := h.checkAttached(c, in.id()); err != nil {
		return nil, err
	}
	var needs protocol.Attachment
	err := await(c, h.core, in.timeout(), func() (bool, error) {
		needs = h.core.Relay().Poll(in.id())
		return needs.Version != in.After, nil
	})
	return answer(needs, err)
}

type stdinInput struct {
	JobPath
	Body protocol.InputChunk
}

func (h *attachmentHandler) putStdin(c call, in *stdinInput) (*struct{}, error) {
	if err := h.checkAttached(c, in.id()); err != nil {
		return nil, err
	}
	return nil, h.core.Relay().PutInput(in.id(), in.Body)
}
