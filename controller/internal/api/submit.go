package api

import (
	"cmp"
	"encoding/json"
	"runtime"
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

type submitInput struct {
	Key  string `header:"Idempotency-Key" doc:"A repeat with the same key returns the first job."`
	Body protocol.JobSpec
}

func (s *Server) submit(c call, in *submitInput) (*body[protocol.Submitted], error) {
	job, err := s.admit(c, in.Body, in.Key)
	if err != nil {
		return nil, err
	}
	outcome, err := s.commitJob(c, state.Submit{Key: in.Key, Submission: job})
	return answer(protocol.Submitted{ID: outcome.Job}, err)
}

// admit completes and checks a job that is to be submitted or quoted.
func (s *Server) admit(c call, spec protocol.JobSpec, key string) (job state.Submission, err error) {
	spec = spec.WithDefaults(protocol.Arch(runtime.GOARCH))
	if err := spec.CheckLimits(); err != nil {
		return job, err
	}
	spec.Arch = slices.Compact(slices.Sorted(slices.Values(spec.Arch)))
	unread := s.core.Peek(c, func(st *state.State) { spec = st.Partitioned(spec) })
	if err := cmp.Or(unread, spec.Validate(), mayAskFor(c, &spec, key)); err != nil {
		return job, err
	}
	if err := s.divide(c, &spec); err != nil {
		return job, err
	}
	job, err = s.submission(c, spec)
	if err != nil {
		return job, err
	}
	var refused error
	err = s.core.Peek(c, func(st *state.State) {
		if refused = cmp.Or(checkAccount(st, &job), checkFlexibility(st, &spec)); refused == nil {
			refused = s.queue.admit(st, &job, s.limits.queue)
		}
	})
	return job, cmp.Or(err, refused)
}

func mayAskFor(c call, spec *protocol.JobSpec, key string) error {
	switch {
	case len(key) > maxKeyBytes:
		return protocol.Invalid.Errorf("the idempotency key is over the limit of %d bytes", maxKeyBytes)
	case spec.Maintenance:
		return c.Require(protocol.RoleAdmin, "a maintenance job")
	case spec.Priority > 0:
		return c.Require(protocol.RoleAdmin, "a priority above 0")
	}
	return nil
}

// submission seals the environment. The hash covers it and the account, since an agent caches by that hash.
func (s *Server) submission(c call, spec protocol.JobSpec) (state.Submission, error) {
	content, err := json.Marshal(wire.SpecReply{Spec: spec.AsRun(), Account: c.Account, Root: c.Root})
	if err != nil {
		return state.Submission{}, err
	}
	key := s.core.Key()
	job := state.Submission{
		Owner: c.Name, OwnerID: c.ID, Account: c.Account, Root: c.Root,
		Spec: spec, SealedEnv: key.SealEnv(spec.Env), Hash: protocol.SpecHash(key.Digest(content)),
	}
	job.Spec.Env = nil
	return job, nil
}

// checkAccount refuses a job that every host would refuse, after having been woken for it.
func checkAccount(st *state.State, job *state.Submission) error {
	if job.Account != "" {
		return nil
	}
	suited := false
	for _, host := range st.Hosts {
		if host.Suits(&job.Spec) {
			if host.Facts.Emulated {
				return nil
			}
			suited = true
		}
	}
	if !suited {
		return nil // the state says why no host fits
	}
	return protocol.Forbidden.Errorf(`the user %s has no Unix account to run as; use "hepor login", or have an `+
		`administrator give one with "hepor user role %s --account NAME"`, job.Owner, job.Owner)
}
