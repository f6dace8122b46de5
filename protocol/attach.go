package protocol

import "slices"

// Attach ties a job to the client that submitted it. That client gets all output, also what is not stored, and a task
// waits while it does not read.
type Attach struct {
	// Stdin makes the client's stdin that of each task which TakesStdin.
	Stdin bool `json:"stdin,omitempty" since:"2"`
	// Terminal says that the stdin is one, so that the client's loss is a hang-up and cuts no data short.
	Terminal bool `json:"terminal,omitempty" since:"2"`
}

// TakesStdin reports whether a task on this platform can be given a client's stdin. A task that Hepor may move or
// restart at any time cannot, since its unread input would be lost.
func (s *JobSpec) TakesStdin(platform Platform) bool {
	return !platform.MigratesLive() && s.Restartable == nil && s.Service == nil && (s.Slurm == nil || s.Slurm.Input == "")
}

// MayTakeStdin reports whether any of the job's platforms TakesStdin.
func (s *JobSpec) MayTakeStdin() bool { return slices.ContainsFunc(s.Platforms, s.TakesStdin) }

// Attachment is what the tasks of an attached job need from its client. A request for it is also the client's
// heartbeat.
type Attachment struct {
	// Version changes with the rest.
	Version string `json:"version"`
	// Wanted lists the attempts that have room for more stdin.
	Wanted []InputPosition `json:"wanted,omitempty"`
	// Blocked lists the tasks that have output which is not stored, and wait for the client to read it.
	Blocked []int `json:"blocked,omitempty"`
}

// InputPosition is how much of stdin an attempt has. An agent sends it to ask for what follows.
type InputPosition struct {
	Attempt AttemptID `json:"attempt"`
	Offset  Bytes     `json:"offset"`
}

// InputChunk is up to MaxChunk bytes of stdin. Sending it twice does no harm.
type InputChunk struct {
	InputPosition
	Data []byte `json:"data,omitempty"`
	// End is set if nothing follows Data.
	End bool `json:"end,omitempty"`
}
