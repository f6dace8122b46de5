package state

import (
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// MilliLoad is a thousandth of a service's unit of load.
type MilliLoad int64

// NoLoad stands for a step without a reading.
const NoLoad MilliLoad = -1

// Demand is what has been seen of a service's load: all that a new leader needs to forecast it.
type Demand struct {
	// Source is the metric in which it is counted, as Job.LoadUnit names it.
	Source string        `json:"source"`
	Step   time.Duration `json:"step_ns"`
	// Peaks has the highest reading of each step before the one numbered End. Steps count from engine time 0.
	Peaks []MilliLoad `json:"peaks"`
	End   int64       `json:"end"`
	// Capacity is what one replica has been learnt to serve, by model of host.
	Capacity map[string]MilliLoad `json:"capacity,omitempty"`
}

// LoadUnit names what a service's load is counted in. CPU use is scaled to one clock, so that it means the same on
// every host, unless the service declares its capacities in plain cores.
func (j *Job) LoadUnit() string {
	switch service := j.Spec.Service; {
	case service.Load.Metric != "":
		return service.Load.Metric
	case len(service.Capacity) > 0:
		return "cores"
	}
	return ReferenceCores
}

// ReferenceCores is the unit of CPU use at ReferenceMHz.
const ReferenceCores = "cores at 2400 MHz"

// RecordDemand adds a step to a service's Demand. A new unit or length of step begins the series afresh.
type RecordDemand struct {
	Job      protocol.JobID       `json:"job"`
	Step     time.Duration        `json:"step_ns"`
	Index    int64                `json:"index"`
	Peak     MilliLoad            `json:"peak"`
	Capacity map[string]MilliLoad `json:"capacity,omitempty"`
}

// ReportShortage says that a service lacks capacity that cannot be had.
type ReportShortage struct {
	Job   protocol.JobID `json:"job"`
	Cause string         `json:"cause"`
}

func (c *RecordDemand) apply(s *State) *protocol.Error {
	job := s.Jobs[c.Job]
	if job == nil || job.Service == nil {
		return nil // it has ended since
	}
	if c.Step <= 0 || c.Index < 0 || c.Peak < 0 {
		return protocol.Invalid.Errorf("a step of service %d needs a length, and no negative number", c.Job)
	}
	d := job.Demand
	if d == nil || d.Source != job.LoadUnit() {
		d = &Demand{Source: job.LoadUnit()}
	}
	if d.Step != c.Step || c.Index < d.End || c.Index-d.End >= maxDemandSteps {
		d.Step, d.Peaks, d.End = c.Step, nil, c.Index
	}
	d.Peaks = append(append(d.Peaks, slices.Repeat([]MilliLoad{NoLoad}, int(c.Index-d.End))...), c.Peak)
	d.Peaks, d.End, job.Demand = d.Peaks[max(len(d.Peaks)-maxDemandSteps, 0):], c.Index+1, d
	if len(c.Capacity) > 0 && len(c.Capacity) <= maxDemandModels {
		d.Capacity = maps.Clone(c.Capacity)
	}
	return nil
}

func (c *ReportShortage) apply(s *State) *protocol.Error {
	s.emit(protocol.EventServiceShort, protocol.Event{
		Kind: protocol.EventAlert, Job: c.Job, Message: "service " + c.Job.String() + " is short of capacity: " + c.Cause,
	})
	return nil
}
