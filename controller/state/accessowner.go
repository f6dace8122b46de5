package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Submitter returns who owns the job.
func (s *Submission) Submitter() protocol.Person {
	return protocol.Person{Name: s.Owner, ID: s.OwnerID}
}

// idempotencyKey returns an owner's key as State.Keys holds it. No name has a "#".
func (s *Submission) idempotencyKey(key string) string {
	if s.OwnerID == 0 {
		return string(s.Owner) + " " + key
	}
	return fmt.Sprintf("%s#%d %s", s.Owner, s.OwnerID, key)
}

// Revocation returns the right that a job needs and its owner lacks, or "". A replay has no users, and needs no rights.
func (a *Access) Revocation(job *Submission) protocol.Revocation {
	switch user, known := a.User(job.Owner); {
	case len(a.Users) == 0 || job.Owner == ByRestore:
		return ""
	case !known || user.ID != job.OwnerID:
		return protocol.OwnerRemoved
	case a.Accounts[user.Name].Missing:
		return protocol.AccountMissing
	case !user.Role.Includes(protocol.RoleUser):
		return protocol.RoleRevoked
	case user.Account != job.Account:
		return protocol.AccountChanged
	case job.Root && !user.Root:
		return protocol.RootRevoked
	case job.Spec.Maintenance && user.Role != protocol.RoleAdmin:
		return protocol.AdminRevoked
	}
	return ""
}

// authorize brings Job.Revoked in line with the owner's rights. It follows every change of those, or of a Submission.
func (s *State) authorize(job *Job) {
	revoked := s.Access.Revocation(&job.Submission)
	if s.Format() < Format2 || revoked == job.Revoked {
		return
	}
	s.touchJob(job)
	job.Revoked = revoked
	const predicate = "starts no further task"
	switch {
	case revoked == "":
		job.EligibleAt = s.Clock.Time
		s.emitJobEvent(protocol.EventJobReinstated, job, "may start tasks again")
	case job.Booked():
		s.unbook(job)
		s.changeContract(protocol.EventJobRevoked, job, predicate, revoked.Words(job.Owner))
	default:
		s.emitJobEvent(protocol.EventJobRevoked, job, predicate+": "+revoked.Words(job.Owner))
	}
}

// authorizeJobs authorizes the jobs of all users again.
func (s *State) authorizeJobs() {
	if s.Format() < Format2 {
		return
	}
	var changed []*Job
	for _, job := range s.Jobs {
		if s.Access.Revocation(&job.Submission) != job.Revoked {
			changed = append(changed, job)
		}
	}
	slices.SortFunc(changed, func(a, b *Job) int { return cmp.Compare(a.ID, b.ID) })
	for _, job := range changed {
		s.authorize(job)
	}
}
