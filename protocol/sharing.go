package protocol

import (
	"slices"
	"time"
)

const (
	maxPartitions = 100
	maxQuotas     = 10_000
)

// Sharing is the part of Settings that divides a cluster among its users.
type Sharing struct {
	// FairShare is the half-life of a user's past use, by which waiting users take turns. Zero turns that off.
	FairShare  Duration    `json:"fair_share_s" yaml:"fair_share"`
	Quotas     []Quota     `json:"quotas" yaml:"quotas"`
	Partitions []Partition `json:"partitions" yaml:"partitions"`
	// CoresPerGPU are kept free for each unused GPU, up to half of its host.
	CoresPerGPU CPU `json:"cores_per_gpu" yaml:"cores_per_gpu"`
}

// Quota bounds what one user's tasks may hold at once. What is zero is not bounded.
type Quota struct {
	// User is empty for the quota of each user who has none of their own.
	User   UserName `json:"user,omitempty" yaml:"user,omitempty"`
	Tasks  int      `json:"tasks,omitempty" yaml:"tasks,omitempty"`
	Cores  CPU      `json:"cores,omitempty" yaml:"cores,omitempty"`
	Memory Bytes    `json:"memory_bytes,omitempty" yaml:"memory,omitempty"`
	GPUs   Devices  `json:"gpus,omitempty" yaml:"gpus,omitempty"`
	// Weight is the user's fair share against the others', whose weight is 1.
	Weight float64 `json:"weight,omitempty" yaml:"weight,omitempty"`
}

// Partition is the hosts of the group with its Name, and the limits of jobs there. What is zero is not set.
type Partition struct {
	Name string `json:"name" yaml:"name"`
	// Default takes the jobs that name no partition.
	Default     bool     `json:"default,omitempty" yaml:"default,omitempty"`
	DefaultTime Duration `json:"default_time_s,omitempty" yaml:"default_time,omitempty"`
	MaxTime     Duration `json:"max_time_s,omitempty" yaml:"max_time,omitempty"`
	// DefaultMemory and MaxMemory are for each task.
	DefaultMemory Bytes `json:"default_memory_bytes,omitempty" yaml:"default_memory,omitempty"`
	MaxMemory     Bytes `json:"max_memory_bytes,omitempty" yaml:"max_memory,omitempty"`
}

func defaultSharing() Sharing { return Sharing{FairShare: Duration(7 * day), CoresPerGPU: 2 * Core} }

func (s *Sharing) validate() error {
	switch {
	case s.FairShare != 0 && s.FairShare.Std() < time.Second:
		return Invalid.Errorf("fair_share: give a half-life of at least 1s, or 0 for none")
	case s.CoresPerGPU < 0:
		return Invalid.Errorf("cores_per_gpu: cannot be negative")
	case len(s.Quotas) > maxQuotas || len(s.Partitions) > maxPartitions:
		return TooLarge.Errorf("there can be at most %d quotas and %d partitions", maxQuotas, maxPartitions)
	}
	users := map[UserName]bool{}
	for _, q := range s.Quotas {
		if users[q.User] || q.Tasks < 0 || q.Cores < 0 || q.Memory < 0 || q.GPUs < 0 || !(q.Weight >= 0 && q.Weight <= 1e6) {
			return Invalid.Errorf("quotas: the user %q needs exactly one quota, with nothing negative in it", q.User)
		}
		users[q.User] = true
	}
	for i, p := range s.Partitions {
		clashes := func(other Partition) bool { return other.Name == p.Name || other.Default && p.Default }
		switch {
		case notALabel(p.Name):
			return Invalid.Errorf("partitions: %.40q is no name; use letters, digits, - and _", p.Name)
		case slices.ContainsFunc(s.Partitions[:i], clashes):
			return Invalid.Errorf("partitions: %s is listed twice, or is a second default", p.Name)
		case min(p.DefaultTime, p.MaxTime) < 0 || p.MaxTime > 0 && p.DefaultTime > p.MaxTime,
			min(p.DefaultMemory, p.MaxMemory) < 0 || p.MaxMemory > 0 && p.DefaultMemory > p.MaxMemory:
			return Invalid.Errorf("partitions: the defaults of %s must lie between 0 and its maximums", p.Name)
		}
	}
	return nil
}

// UserShare is how much of the cluster a user holds and has had.
type UserShare struct {
	User UserName `json:"user"`
	// Used is in core seconds, decayed by Sharing.FairShare, with a GPU counting as eight cores.
	Used float64 `json:"used_core_s"`
	// Share is the user's part of all of Used, from 0 to 1.
	Share   float64   `json:"share"`
	Running int       `json:"running_tasks"`
	Held    Resources `json:"held"`
	Quota   Quota     `json:"quota"`
}

// MaintenanceWindow is a time in which hosts run nothing but maintenance jobs.
type MaintenanceWindow struct {
	// ID is given by the cluster.
	ID    int       `json:"id"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Hosts is empty for all of them.
	Hosts []HostName `json:"hosts,omitempty"`
	Cause string     `json:"cause,omitempty"`
}
