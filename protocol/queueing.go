package protocol

import (
	"reflect"
	"slices"
	"time"
)

// Queueing holds a job's options: when, where and how its tasks start. JobSpec and JobFile both embed it, so a new job
// field is declared here, once:
//
//   - json and yaml give its names in the API and in the job file. A new field also needs omitempty, and a since tag
//     (see controller/state/format.go).
//   - flag and help give every command that takes a job a flag, named as the key with - for _. The flag tag is the
//     word that the help shows for the value; "bool" makes the value optional, and "list" splits it at commas.
//   - If its type has the method "validate() error", JobSpec.Validate calls that on any value but zero. A text or a
//     list needs one that bounds its size. Rules that span several fields go in validateQueueing.
//   - "hepor check" and "hepor explain" show any value but zero.
//
// Add fields at the end, since their order is that of the stored JSON and of the help.
//
//nolint:lll // A struct tag cannot be wrapped.
type Queueing struct {
	// Array numbers the tasks, and may limit how many run at once. Such a job takes one job ID for each task.
	Array Array `json:"array,omitzero" yaml:"array" flag:"indexes" help:"run a task for each index, as in 1-100 or 0-90:10; %4 at the end runs four at a time"`
	// After keeps the job waiting for others. It is cancelled if that can no longer come about.
	After Dependencies `json:"after,omitzero" yaml:"after" flag:"jobs" help:"wait for other jobs: 12 for its success, or as in Slurm afterany:12:13, singleton, ..."`
	// Begin is the earliest start.
	Begin time.Time `json:"begin,omitzero" yaml:"-" flag:"time" help:"start no earlier than this"`
	// Hold keeps the job waiting until it is released.
	Hold bool `json:"hold,omitempty" yaml:"hold" flag:"bool" help:"wait until \"hepor update ID --hold=false\""`

	Constraint Constraint `json:"constraint,omitempty" yaml:"constraint" flag:"labels" help:"the labels that a host must have, as in \"ib&!old\""`
	// Partition lists the partitions that the job may run in. Without one it gets the default, if there is one.
	Partition []string `json:"partition,omitempty" yaml:"partition" flag:"list" help:"the partitions to run in"`
	// Spread puts each task of a gang on a host of its own.
	Spread bool `json:"spread,omitempty" yaml:"spread" flag:"bool" help:"put each task of a gang on a host of its own"`

	// GPUs and FPGAs are for each task, which has them to itself. GPUType is a word of the GPU's name, such as a100.
	GPUs    Devices `json:"gpus,omitempty" yaml:"gpus" flag:"count" help:"GPUs for each task"`
	GPUType string  `json:"gpu_type,omitempty" yaml:"gpu_type" flag:"word" help:"a word of the GPUs' name, such as a100"`
	FPGAs   Devices `json:"fpgas,omitempty" yaml:"fpgas" flag:"count" help:"FPGAs for each task"`

	// Warning signals a task shortly before its time limit.
	Warning Warning `json:"warning,omitzero" yaml:"-" flag:"signal" help:"send a signal before the time limit, as in USR1@5m (default: a minute before)"`
	// Notify has the controllers' notification command tell the owner when the job has ended.
	Notify bool `json:"notify,omitempty" yaml:"notify" flag:"bool" help:"have the cluster tell you when the job has ended"`
}

// Warning is a signal that a task gets ahead of its time limit, so that it can save its work.
type Warning struct {
	// Signal is TERM, INT, HUP, QUIT, USR1 or USR2.
	Signal string `json:"signal" yaml:"signal"`
	// Before defaults to a minute.
	Before Duration `json:"before_s" yaml:"before"`
	// FirstOnly narrows it from all of a task's processes to the first.
	FirstOnly bool `json:"first_only,omitempty" yaml:"first_only"`
}

// OnePerHost reports whether no two tasks of the job may share a host.
func (s *JobSpec) OnePerHost() bool { return len(s.Ports) > 0 || s.Spread }

func (s *JobSpec) defaultQueueing() {
	s.After = s.After.distinct()
	if s.Tasks == 0 {
		s.Tasks = s.Array.Len()
	}
	if s.GPUType != "" && s.GPUs == 0 {
		s.GPUs = 1
	}
	s.Warning.Signal = signalName(s.Warning.Signal)
	if s.Warning.Signal != "" && s.Warning.Before == 0 {
		s.Warning.Before = Duration(time.Minute)
	}
}

func (s *JobSpec) validateQueueing() error {
	switch {
	case !s.Array.IsZero() && s.Array.Len() != s.Tasks:
		return Invalid.Errorf("array: it has %d tasks, so leave out tasks", s.Array.Len())
	case !s.Array.IsZero() && s.Gang:
		return Invalid.Errorf("array: its tasks start one by one, so it cannot be a gang")
	case s.Spread && !s.Gang:
		return Invalid.Errorf("spread: only a gang can be spread")
	case min(s.GPUs, s.FPGAs) < 0 || max(s.GPUs, s.FPGAs) > MaxDevices:
		return Invalid.Errorf("gpus and fpgas: each must be between 0 and %d", MaxDevices)
	case s.GPUs+s.FPGAs > 0 && slices.ContainsFunc(s.Platforms, Platform.MigratesLive):
		return Invalid.Errorf("gpus and fpgas: only a process or a container can be given devices")
	case s.GPUType != "" && !label().MatchString(s.GPUType):
		return Invalid.Errorf("gpu_type: %.40q is not a word of a GPU's name, such as a100", s.GPUType)
	case len(s.Partition) > maxPartitions || slices.ContainsFunc(s.Partition, notALabel):
		return Invalid.Errorf("partition: list up to %d names of letters, digits, - and _", maxPartitions)
	case s.Warning != Warning{} && (!slices.Contains(signals, s.Warning.Signal) || s.Warning.Before <= 0):
		return Invalid.Errorf("warning: give one of the signals %v, and how long before the time limit", signals)
	case s.Warning.Signal != "" && slices.ContainsFunc(s.Platforms, Platform.MigratesLive):
		return Invalid.Errorf("warning: a VM cannot be sent a signal")
	case !s.Begin.IsZero() && (s.Begin.Year() < 1970 || s.Begin.Year() > 2200):
		return Invalid.Errorf("begin: the year %d is out of range", s.Begin.Year())
	}
	return s.validateFields()
}

// validateFields calls the validate method of each field that has one and is not zero.
func (q *Queueing) validateFields() error {
	fields := reflect.ValueOf(q).Elem()
	for i := range fields.NumField() {
		field := fields.Field(i)
		if checked, ok := field.Addr().Interface().(interface{ validate() error }); ok && !field.IsZero() {
			if err := checked.validate(); err != nil {
				return err
			}
		}
	}
	return nil
}
