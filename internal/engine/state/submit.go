package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// maxKeys is how many submits back a repeated idempotency key is recognised.
const maxKeys = 50_000

// Key ties a user's idempotency key to the job that it made.
type Key struct {
	Key string         `json:"key"`
	Job protocol.JobID `json:"job"`
}

// Submit adds a job.
type Submit struct {
	// ID and Size are filled in by the engine.
	ID   protocol.JobID `json:"id"`
	Size *Size          `json:"size,omitempty"`
	// Key, if set, makes a repeat by the same owner return the first job.
	Key string `json:"key,omitempty"`
	Submission
	// Judged holds, by their place in Spec.After, the verdicts on the dependencies whose jobs are in history.
	Judged map[int]Verdict `json:"judged,omitempty"`
}

// LastID returns the last of the IDs that the job takes.
func (c *Submit) LastID() protocol.JobID { return c.ID + protocol.JobID(max(c.Spec.Array.Len()-1, 0)) }

// Cancel ends a job, or if Tasks is set those of its tasks. Running tasks are asked to stop.
type Cancel struct {
	Job   protocol.JobID `json:"job"`
	Tasks []int          `json:"tasks,omitempty"`
}

func init() {
	register[Submit]("submit")
	register[Cancel]("cancel")
}

func (c *Submit) apply(s *State) *protocol.Error {
	var key string
	if c.Key != "" {
		key = string(c.Owner) + " " + c.Key
		if earlier, repeated := s.jobByKey[key]; repeated {
			s.result.job = earlier
			return nil
		}
	}
	if c.ID <= s.LastJob {
		return protocol.Unavailable.Errorf("the job ID %d is taken; try again", c.ID)
	}
	if err := c.Spec.Validate(); err != nil {
		return refusal(err)
	}
	if err := cmp.Or(s.withinLimits(c.Owner, &c.Spec), s.couldFit(&c.Spec), c.checkDependencies(s)); err != nil {
		return err
	}
	job := &Job{
		ID: c.ID, Submission: c.Submission, Submitted: s.Clock, State: protocol.Pending,
		Tasks: make([]Task, c.Spec.Tasks), Waiting: c.Spec.Tasks, Size: c.Size.own(),
	}
	for i := range job.Tasks {
		job.Tasks[i].State = protocol.Pending
	}
	job.openService()
	s.Jobs[job.ID], s.LastJob, s.result.job = job, c.LastID(), job.ID
	job.account = s.accountOf(job.Owner)
	s.touchJob(job)
	s.Rhythm.add(s.Clock)
	s.classify(job)
	if key != "" {
		s.remember(Key{Key: key, Job: job.ID})
	}
	if s.result.by != "" {
		s.audit("", job.ID, "submitted job %d, %q", job.ID, job.Spec.Name)
	}
	s.closeGates(job, c.Judged)
	return nil
}

func refusal(err error) *protocol.Error { return protocol.Invalid.Errorf("%v", err) }

func (s *State) remember(key Key) {
	if len(s.Keys) == maxKeys {
		delete(s.jobByKey, s.Keys[0].Key)
		s.Keys = s.Keys[1:]
	}
	s.Keys = append(s.Keys, key)
	s.jobByKey[key.Key] = key.Job
}

// couldFit refuses a job that would wait for ever even on an empty cluster.
func (s *State) couldFit(spec *protocol.JobSpec) *protocol.Error {
	for _, name := range spec.Hosts {
		if s.Host(name) == nil {
			return protocol.Invalid.Errorf(`hosts: there is no host %q; "hepor hosts" lists them`, name)
		}
	}
	need, slots := 1, 0
	if spec.Gang {
		need = spec.Tasks
	}
	var mostCores, mostMemory *Host
	for _, host := range s.Hosts {
		if !host.Suits(spec) {
			continue
		}
		fit := host.Facts.Capacity.Holds(spec.Footprint())
		if spec.OnePerHost() {
			fit = min(fit, 1)
		}
		if slots += fit; slots >= need {
			return nil
		}
		if mostCores == nil || host.Facts.Capacity.CPU > mostCores.Facts.Capacity.CPU {
			mostCores = host
		}
		if mostMemory == nil || host.Facts.Capacity.Memory > mostMemory.Facts.Capacity.Memory {
			mostMemory = host
		}
	}
	arch := either(spec.Arch)
	var cause string
	switch {
	case s.unmet(spec) != "":
		cause = s.unmet(spec)
	case mostCores == nil && !slices.Contains(spec.Platforms, protocol.Process):
		cause = fmt.Sprintf("no %v host that it may use offers the platform %v", arch, either(spec.Platforms))
	case mostCores == nil && len(spec.Hosts) > 0:
		cause = fmt.Sprintf("no host named %v has the architecture %v", either(spec.Hosts), arch)
	case mostCores == nil:
		cause = fmt.Sprintf("no host with the architecture %v has joined the cluster", arch)
	case slots > 0:
		cause = fmt.Sprintf("the gang has %d tasks of %v, and all hosts together hold %d", need, spec.Footprint(), slots)
	case spec.Cores > mostCores.Facts.Capacity.CPU:
		cause = fmt.Sprintf("it asks for %v cores, and the most on one %v host is %v, on %s",
			spec.Cores, arch, mostCores.Facts.Capacity.CPU, mostCores.Name)
	case spec.Memory > mostMemory.Facts.Capacity.Memory:
		cause = fmt.Sprintf("it asks for %v of memory, and the most on one %v host is %v, on %s",
			spec.Memory, arch, mostMemory.Facts.Capacity.Memory, mostMemory.Name)
	case spec.Footprint().Memory > mostMemory.Facts.Capacity.Memory:
		cause = fmt.Sprintf("with its VM's own memory it needs %v, and the most on one %v host is %v, on %s",
			spec.Footprint().Memory, arch, mostMemory.Facts.Capacity.Memory, mostMemory.Name)
	default:
		cause = fmt.Sprintf("no one host has both %v", spec.Footprint())
	}
	if len(spec.Partition) > 0 {
		cause += " (its partition is " + either(spec.Partition) + ")"
	}
	return protocol.Invalid.Errorf("no host could ever fit the job: %s", cause)
}

func either[T ~string](choices []T) string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return strings.Join(words, " or ")
}

func (c *Cancel) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil {
		return protocol.Conflict.Errorf("job %d is not waiting or running", c.Job)
	}
	if len(c.Tasks) > 0 && job.Service != nil {
		return protocol.Invalid.Errorf(`job %d is a service; "hepor service scale" changes its replicas`, job.ID)
	}
	if len(c.Tasks) > 0 && !job.Spec.Gang {
		return s.cancelTasks(job, c.Tasks)
	}
	s.audit("", job.ID, "cancelled job %d", job.ID)
	job.Cancelled = true
	s.abandon(job)
	s.conclude(job)
	return nil
}
