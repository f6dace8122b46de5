package state

import (
	"cmp"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// Key ties a user's idempotency key to the job that it made.
type Key struct {
	Key string         `json:"key"`
	Job protocol.JobID `json:"job"`
}

// Submit adds a job.
type Submit struct {
	// ID, Size and Class are filled in by the engine.
	ID    protocol.JobID `json:"id"`
	Size  *Size          `json:"size,omitempty"`
	Class class.Class    `json:"class,omitempty" since:"2"`
	// Key, if set, makes a repeat by the same owner return the first job.
	Key string `json:"key,omitempty"`
	Submission
	// Resolved holds the statuses of the dependencies whose jobs are in history, by their index in Spec.After.
	Resolved map[int]DependencyStatus `json:"judged,omitempty"`
}

// LastID returns the last of the IDs that the job takes.
func (c *Submit) LastID() protocol.JobID { return c.ID + protocol.JobID(max(c.Spec.Array.Len()-1, 0)) }

func (c *Submit) apply(s *State) *protocol.Error {
	var key string
	if c.Key != "" {
		key = c.idempotencyKey(c.Key)
		if earlier, repeated := s.jobByKey[key]; repeated {
			s.result.job = earlier
			return nil
		}
	}
	if c.ID <= s.LastJob {
		return protocol.Unavailable.Errorf("the job ID %d is taken; try again", c.ID)
	}
	if err := cmp.Or(s.Admits(c.Owner, &c.Spec), c.checkDependencies(s)); err != nil {
		return err
	}
	job := &Job{
		ID: c.ID, Submission: c.Submission, Submitted: s.Clock, State: protocol.Pending,
		Tasks: make([]Task, c.Spec.Tasks), Waiting: c.Spec.Tasks, Size: c.Size.clone(),
	}
	for i := range job.Tasks {
		job.Tasks[i].State = protocol.Pending
	}
	job.initService()
	s.Jobs[job.ID], s.LastJob, s.result.job = job, c.LastID(), job.ID
	job.account = s.accountOf(job.Owner)
	s.touchJob(job)
	s.Arrivals.add(s.Clock)
	s.classify(job, c.Class)
	if key != "" {
		s.addKey(Key{Key: key, Job: job.ID})
	}
	if s.result.by != "" {
		s.audit(protocol.EventJobSubmitted, "", job.ID, "submitted job %d, %q", job.ID, job.Spec.Name)
	}
	s.authorize(job)
	s.setStartConditions(job, c.Resolved)
	return nil
}

func (s *State) addKey(key Key) {
	if len(s.Keys) == maxKeys {
		delete(s.jobByKey, s.Keys[0].Key)
		s.Keys = s.Keys[1:]
	}
	s.Keys = append(s.Keys, key)
	s.jobByKey[key.Key] = key.Job
}
