package api

import (
	"cmp"
	"encoding/json"
	"runtime"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// admission completes and checks a job before anything of it is proposed to Raft.
type admission struct {
	core  core.Core
	quota queueQuota
}

// admit fills in the defaults of a job that is to be submitted or quoted, checks it against the limits and the caller's
// rights, counts it against their quota, and returns it as it is to be stored.
func (a *admission) admit(c call, spec protocol.JobSpec, key string) (job state.Submission, err error) {
	spec = spec.WithDefaults(protocol.Arch(runtime.GOARCH))
	if err := spec.CheckLimits(); err != nil {
		return job, err
	}
	spec.Arch = slices.Compact(slices.Sorted(slices.Values(spec.Arch)))
	peekErr := a.core.Peek(c, func(st *state.State) { spec = st.Partitioned(spec) })
	if err := cmp.Or(peekErr, spec.Validate(), checkRequest(c, &spec, key)); err != nil {
		return job, err
	}
	if err := a.resolveSlurm(c, &spec); err != nil {
		return job, err
	}
	job, err = a.submission(c, spec)
	if err != nil {
		return job, err
	}
	var refused error
	err = a.core.Peek(c, func(st *state.State) {
		refused = cmp.Or(checkAccount(st, &job), checkFlexibility(st, &spec))
		if refused == nil {
			refused = a.quota.admit(st, &job)
		}
	})
	return job, cmp.Or(err, refused)
}

// checkRequest refuses an idempotency key that is too long, and options that are for administrators.
func checkRequest(c call, spec *protocol.JobSpec, key string) error {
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
func (a *admission) submission(c call, spec protocol.JobSpec) (state.Submission, error) {
	content, err := json.Marshal(wire.SpecReply{Spec: spec.AsRun(), Account: c.Account, Root: c.Root})
	if err != nil {
		return state.Submission{}, err
	}
	key := a.core.Key()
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

// resolveSlurm fills in what a Slurm job leaves to the cluster: its number of hosts, and the tasks that its
// dependencies name. It changes the spec, so it comes before the hash.
func (a *admission) resolveSlurm(c call, spec *protocol.JobSpec) error {
	if spec.Slurm == nil || spec.Slurm.MaxHosts <= spec.Tasks && spec.After.IsZero() {
		return nil
	}
	err := a.core.Peek(c, func(st *state.State) {
		st.Divide(spec)
		st.NameTasks(spec.After)
	})
	return cmp.Or(err, spec.Validate())
}
