package protocol

import (
	"net/netip"
	"time"
)

// Service is a job of that kind as every user may see it.
type Service struct {
	ID    JobID    `json:"id"`
	Name  string   `json:"name"`
	Owner UserName `json:"owner"`
	// OwnerID is the owner's User.ID.
	OwnerID UserID   `json:"owner_id,omitempty"`
	State   JobState `json:"state"`
	// WaitReason says why replicas wait.
	WaitReason

	Min    int     `json:"min_replicas"`
	Max    int     `json:"max_replicas"`
	Target float64 `json:"target_utilisation"`
	// Healthy counts the replicas in discovery, and Restarts their failures so far.
	Healthy  int `json:"healthy_replicas"`
	Restarts int `json:"restarts"`
	// Load is the sum over the replicas, or nil if none is known. It is in cores, or in the unit of Metric.
	Load   *float64 `json:"load"`
	Metric string   `json:"load_metric,omitempty"`

	// Revision is what new replicas run. Updating is set while the others are being replaced, and Halted says why that
	// has stopped.
	Revision int    `json:"revision"`
	Updating bool   `json:"updating"`
	Halted   string `json:"halted,omitempty"`

	Submitted time.Time `json:"submitted"`
	Energy    Joules    `json:"energy_joules"`
	Replicas  []Replica `json:"replicas"`
}

// ReplicaState is how far a replica has got.
type ReplicaState string

// The states. Only a healthy replica is in discovery.
const (
	ReplicaWaiting  ReplicaState = "waiting"
	ReplicaStarting ReplicaState = "starting"
	ReplicaHealthy  ReplicaState = "healthy"
	ReplicaDraining ReplicaState = "draining"
	ReplicaStopping ReplicaState = "stopping"
)

// Replica is one copy of a service.
type Replica struct {
	// Task is its number, which a later replica may get again.
	Task  int          `json:"task"`
	State ReplicaState `json:"state"`
	// Host is where it runs, or else where it is wanted.
	Host     HostName       `json:"host,omitempty"`
	Platform Platform       `json:"platform,omitempty"`
	Address  netip.AddrPort `json:"address,omitzero"`
	Revision int            `json:"revision,omitempty"`
	Started  time.Time      `json:"started,omitzero"`
	Load     *float64       `json:"load"`
	// Failures counts its attempts that have failed in a row.
	Failures int `json:"failures"`
	// Cause says why it was added, and Trouble what is or last was wrong with it.
	Cause   string `json:"cause"`
	Trouble string `json:"trouble,omitempty"`
}

// Scale changes a service's bounds or its target. Zero fields change nothing.
type Scale struct {
	Min    int     `json:"min_replicas,omitempty"`
	Max    int     `json:"max_replicas,omitempty"`
	Target float64 `json:"target_utilisation,omitempty"`
}

// Discovery lists the replicas of a service that are to get requests.
type Discovery struct {
	ID   JobID  `json:"id"`
	Name string `json:"name"`
	// Version differs whenever the rest does.
	Version string `json:"version"`
	// Ended is set once the service has been cancelled.
	Ended    bool      `json:"ended,omitempty"`
	Backends []Backend `json:"backends"`
}

// Backend is a healthy replica.
type Backend struct {
	Task    int            `json:"task"`
	Host    HostName       `json:"host"`
	Address netip.AddrPort `json:"address"`
	// Weight is its share of the requests, from 1 to 100 for the strongest.
	Weight int `json:"weight"`
}
