package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Command is one change of state. All are pointers to structs of this package.
type Command interface {
	// apply makes the change, or leaves s as it was and says why.
	apply(s *State) *protocol.Error
}

// Entry is a command, with the user who asked for it unless the engine did.
type Entry struct {
	Command Command
	By      protocol.UserName
}

// Batch is one entry of the Raft log.
type Batch struct {
	// Format is that of the state which the batch was decided on, and zero for the latest. Only Encode reads it.
	Format  Format
	At      Moment
	Entries []Entry
}

// Result is what applying a batch did. It is valid until the next Apply.
type Result struct {
	// Outcomes has one element for each entry.
	Outcomes []Outcome
	Records  Records
	// Hosts and Jobs are those that may have changed, each once. They include removed hosts and ended jobs.
	Hosts []*Host
	Jobs  []*Job
	// Global is set when something changed that affects every host, such as the settings.
	Global bool
	// ContractChanges are for the owners of the jobs, which have not ended.
	ContractChanges []ContractChange

	// batch numbers the calls of Apply. The other three belong to the command that is being applied.
	batch   uint64
	by      protocol.UserName
	job     protocol.JobID
	attempt protocol.AttemptID
}

// Outcome is what became of one command.
type Outcome struct {
	Err *protocol.Error
	// Job is the job that a Submit made, or had made before under the same key.
	Job protocol.JobID
	// Attempt is the new attempt of a Migrate.
	Attempt protocol.AttemptID
	// Panic is set beside Err if the command panicked. It may then have done a part of its work.
	Panic *Panic
}

// Records are for history. Nothing in the engine reads them back.
type Records struct {
	// Jobs have ended and will not change again.
	Jobs   []*Job
	Events []protocol.Event
	// SerialFloor, if set, is below the serial of each event from this batch on.
	SerialFloor uint64
	Energy      []EnergyEntry
	// Stretches record how each host spent the time that Energy covers.
	Stretches []Stretch
}

// Apply runs a batch's commands in order. A refused command does not stop the others. The result depends on nothing but
// s and the batch. Apply keeps parts of the commands, so the caller must not change them afterwards.
func (s *State) Apply(batch Batch) *Result {
	s.Clock = Moment{Time: max(batch.At.Time, s.Clock.Time), UnixMilli: batch.At.UnixMilli}
	s.Training.trim()
	r := &s.result
	*r = Result{
		Outcomes: r.Outcomes[:0],
		Records: Records{
			Jobs: r.Records.Jobs[:0], Events: r.Records.Events[:0], Energy: r.Records.Energy[:0],
			Stretches: r.Records.Stretches[:0],
		},
		Hosts: r.Hosts[:0],
		Jobs:  r.Jobs[:0],
		batch: r.batch + 1,
	}
	for _, entry := range batch.Entries {
		r.Outcomes = append(r.Outcomes, s.applyEntry(entry))
	}
	r.ContractChanges = slices.DeleteFunc(r.ContractChanges, func(c ContractChange) bool { return c.Job.State.Ended() })
	return r
}

// invalid turns an error of validation into a refusal.
func invalid(err error) *protocol.Error { return protocol.Invalid.Errorf("%v", err) }

// touchHost lists a host in Result.Hosts, once for each batch. The engine looks only at what is listed.
func (s *State) touchHost(host *Host) {
	if host.touched != s.result.batch {
		host.touched = s.result.batch
		s.result.Hosts = append(s.result.Hosts, host)
	}
}

// touchJob is touchHost for a job.
func (s *State) touchJob(job *Job) {
	if job.touched != s.result.batch {
		job.touched = s.result.batch
		s.result.Jobs = append(s.result.Jobs, job)
	}
}
