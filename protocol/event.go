package protocol

import "time"

// EventKind classifies an Event.
type EventKind string

// The kinds of event.
const (
	// EventAudit is something that a user did.
	EventAudit EventKind = "audit"
	// EventPower is a change of a host's power, or a decision about it.
	EventPower EventKind = "power"
	// EventAdvice is what Hepor would have done outside advise mode.
	EventAdvice EventKind = "advice"
	// EventAlert needs an administrator: a failed wake, a broken or silent host, a freeze.
	EventAlert EventKind = "alert"
	// EventJob is something that happened to a job, such as the loss of an attempt.
	EventJob EventKind = "job"
)

// Event is a line of the cluster's history.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Code    EventCode `json:"code,omitempty"`
	User    UserName  `json:"user,omitempty"`
	Host    HostName  `json:"host,omitempty"`
	Job     JobID     `json:"job,omitempty"`
	Message string    `json:"message"`
}
