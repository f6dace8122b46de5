package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// ByRestore stands for a user in the freeze and the holds of a restore, and owns placeholder jobs. No user can have
// this name.
const ByRestore protocol.UserName = "(restore)"

// idOrigin is 2026-01-01 in Unix milliseconds. No window has an ID above the milliseconds since then, and no job one
// above the microseconds, so a restore can skip all that were given out after its backup without asking anybody.
const idOrigin = 1_767_225_600_000

// jobIDsPerMilli lets a restored cluster take the largest array a tenth of a second after its start, and keeps IDs
// exact in a float64 for centuries. There can be no burst: two restores of one backup differ only in their time.
const jobIDsPerMilli = 1000

// Restore is the first command after a backup has been loaded or a lost quorum overridden. It raises the epoch and the
// IDs above any that the old cluster may have used since. Unless the state is Complete, it also suspends access,
// freezes power and holds waiting jobs, until an administrator has checked them.
type Restore struct {
	// Complete says that the state holds all that the old cluster committed, so that nothing needs to be stopped.
	Complete bool `json:"complete,omitempty" since:"2"`
}

// Restoration is what a cluster keeps of its restores.
type Restoration struct {
	// At is when the last one took place.
	At Moment `json:"at"`
	// Gaps has an element for each.
	Gaps []Gap `json:"gaps"`
	// Reconciled are the hosts whose attempts have been compared with the state since the last one.
	Reconciled map[protocol.HostName]bool `json:"reconciled,omitempty"`
	// Placeholders gives, for a job's ID in the old cluster, the latest placeholder of its tasks.
	Placeholders map[protocol.JobID]protocol.JobID `json:"placeholders,omitempty"`
	// Halted are the senders of migrations whose targets have not been found. Abandoned are the targets that were found
	// not to have taken over.
	Halted    []Halted             `json:"halted,omitempty"`
	Abandoned []protocol.AttemptID `json:"abandoned,omitempty"`
}

// Gap is the IDs that a restore skipped, any of which the old cluster may have used.
type Gap struct {
	Jobs     IDRange[protocol.JobID]     `json:"jobs"`
	Attempts IDRange[protocol.AttemptID] `json:"attempts"`
}

// IDRange is the IDs above After, up to and including Last.
type IDRange[ID ~uint64] struct {
	After ID `json:"after"`
	Last  ID `json:"last"`
}

func (r IDRange[ID]) has(id ID) bool { return id > r.After && id <= r.Last }

// ResumeJobs ends the holds of a restore. Each job gets its OwnHold back.
type ResumeJobs struct{}

func (c *Restore) apply(s *State) *protocol.Error {
	var gap Gap
	gap.Jobs.After, gap.Attempts.After = s.LastJob, s.LastAttempt
	// The old cluster may have used any number of IDs and epochs since the backup, but hardly a million a second.
	seconds := uint64(max(s.Clock.UnixMilli/1000, 0))
	s.Epoch = max(s.Epoch+1, wire.Epoch(seconds))
	s.LastAttempt = max(s.LastAttempt, protocol.AttemptID(seconds<<20))
	s.LastIntent = max(s.LastIntent, protocol.IntentID(seconds<<20))
	s.markMigrationsUnknown()
	s.result.Global = true
	s.emitAlert(protocol.EventClusterRestored, "", "the cluster was restored, as epoch %d", s.Epoch)
	if s.Format() < Format2 || c.Complete {
		return nil
	}
	floor := max(s.Clock.UnixMilli-idOrigin, 0)
	s.LastJob, s.LastWindow = max(s.LastJob, protocol.JobID(floor)*jobIDsPerMilli), max(s.LastWindow, int(floor))
	s.result.Records.SerialFloor = seconds << 20
	gap.Jobs.Last, gap.Attempts.Last = s.LastJob, s.LastAttempt
	if s.Restoration == nil {
		s.Restoration = &Restoration{}
	}
	r := s.Restoration
	r.At, r.Gaps, r.Reconciled = s.Clock, append(r.Gaps, gap), nil
	s.Access.suspend()
	s.freezeAfterRestore()
	held := 0
	for _, job := range s.JobsInOrder() {
		if job.Waiting > 0 {
			s.holdAfterRestore(job)
			held++
		}
	}
	s.emitAlert(protocol.EventRestoreNeedsReview, "",
		`tokens and logins are suspended, power is frozen, and waiting jobs are held (%d); `+
			`"hepor restore status" says how to go on`, held)
	return nil
}

// freezeAfterRestore also drops the intents that were under way at the backup, since those hosts may run tasks by now.
func (s *State) freezeAfterRestore() {
	if s.Freeze == nil || s.Freeze.By == "" {
		s.Freeze = &Freeze{Cause: `the cluster was restored; "hepor power thaw" ends this`, By: ByRestore, Since: s.Clock}
	}
	for _, host := range s.Hosts {
		s.failTest(host, "the cluster was restored")
		if host.Intent == nil {
			continue
		}
		s.touchHost(host)
		host.dropIntent()
		if host.Power != protocol.PowerOn {
			s.setPower(host, protocol.PowerUnknown)
		}
	}
}

// holdAfterRestore reports false for a job that a restore holds already. It covers any other hold, which may have been
// released since the backup.
func (s *State) holdAfterRestore(job *Job) bool {
	if job.HeldBy == ByRestore {
		return false
	}
	job.OwnHold = JobHold{By: job.HeldBy, Admin: job.AdminHold}
	job.HeldBy, job.AdminHold = ByRestore, true
	s.touchJob(job)
	return true
}

func (s *State) releaseAfterRestore(job *Job) {
	if job.HeldBy == ByRestore {
		job.setHold(job.OwnHold)
		job.EligibleAt = s.Clock.Time
		s.touchJob(job)
	}
}

func (*ResumeJobs) apply(s *State) *protocol.Error {
	for _, job := range s.JobsInOrder() {
		if job.HeldBy != ByRestore {
			continue
		}
		s.releaseAfterRestore(job)
		if job.HeldBy == "" {
			s.audit(protocol.EventJobReleased, "", job.ID, "released job %d, which the restore had held", job.ID)
		} else {
			s.audit(protocol.EventJobHeld, "", job.ID, "ended the restore's hold of job %d, which %s still holds",
				job.ID, job.HeldBy)
		}
	}
	return nil
}

// Unreconciled reports whether a host may have attempts of which a restored state knows nothing. Until Adopt, its agent
// must be given no list of attempts, for it would kill all others.
func (s *State) Unreconciled(host protocol.HostName) bool {
	return s.Restoration != nil && !s.Restoration.Reconciled[host]
}

// CheckJobID refuses an ID that another restore might give out again. That happens only in a restored cluster that has
// used over a million IDs for each second since.
func (s *State) CheckJobID(id protocol.JobID, now Time) *protocol.Error {
	r := s.Restoration
	if r == nil {
		return nil
	}
	elapsed := protocol.JobID(max(now.Sub(r.At.Time), 0).Milliseconds())
	limit := r.Gaps[len(r.Gaps)-1].Jobs.Last + elapsed*jobIDsPerMilli
	if id <= limit {
		return nil
	}
	wait := (time.Duration((id-limit)/jobIDsPerMilli) * time.Millisecond).Truncate(time.Second) + time.Second
	return protocol.TooMany.Errorf("a restored cluster gains a million job IDs a second, and each task of an array "+
		"takes one; try again in %v", protocol.Duration(wait))
}

// JobIDsUsed counts the IDs that submits have taken.
func (s *State) JobIDsUsed() uint64 {
	used := s.LastJob
	if s.Restoration != nil {
		for _, gap := range s.Restoration.Gaps {
			used -= gap.Jobs.Last - gap.Jobs.After
		}
	}
	return uint64(used)
}

// mayHaveEnded reports whether an attempt that is lost may have run to its end, or gone on elsewhere, in the old
// cluster.
func (s *State) mayHaveEnded(attempt *Attempt) bool {
	return attempt.Result.Outcome == protocol.Lost && attempt.Stop != StopForGood &&
		(s.Unreconciled(attempt.Host) || attempt.SentTo != 0)
}

// holdTask makes a task wait for an administrator, at no cost to its retries. The rest of its gang runs on.
func (s *State) holdTask(attempt *Attempt) {
	job := attempt.job
	if s.holdAfterRestore(job) {
		s.emitTaskEvent(protocol.EventJobHeld, attempt, "may have run since the backup, so the job is held")
	}
	if job.Service != nil {
		s.endReplica(attempt)
		return
	}
	job.Tasks[attempt.Task].State = protocol.Pending
	job.Waiting, job.firstWaiting = job.Waiting+1, min(job.firstWaiting, attempt.Task)
}

// requeueGang makes all of a gang wait again once the tasks that ran on after holdTask have ended.
func (s *State) requeueGang(job *Job) {
	if s.Restoration == nil || !job.Spec.Gang || job.Live > 0 || job.Waiting == 0 {
		return
	}
	job.firstWaiting = 0
	for i := range job.Tasks {
		if task := &job.Tasks[i]; task.State == protocol.Succeeded {
			task.State = protocol.Pending
			job.Waiting++
		}
	}
}

func (r *Restoration) skippedJob(id protocol.JobID) bool {
	return slices.ContainsFunc(r.Gaps, func(gap Gap) bool { return gap.Jobs.has(id) })
}

func (r *Restoration) skippedAttempt(id protocol.AttemptID) bool {
	return slices.ContainsFunc(r.Gaps, func(gap Gap) bool { return gap.Attempts.has(id) })
}
