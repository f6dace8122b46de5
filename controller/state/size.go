package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Size is the estimate of a job's needs, for right-sizing. The engine makes it at the submission.
type Size struct {
	// Cores is what each Slot needs, at most the request, and Stragglers are the slots that are expected to straggle.
	// These and Limits are empty for a job with too few earlier runs.
	Cores      []protocol.CPU `json:"cores,omitempty"`
	Stragglers []int          `json:"stragglers,omitempty"`
	// Limits has its duration at ReferenceMHz.
	Limits sizing.Limits `json:"limits,omitzero"`
	Memory sizing.Advice `json:"memory,omitzero"`
	Runs   int           `json:"runs,omitempty"`
	// WhyNotShrunk is set if tasks reserve what they ask for, whatever the estimate. It says why, for people to read.
	WhyNotShrunk string `json:"full,omitempty"`
	// Events counts the events about the sizes of the job's tasks.
	Events int `json:"told,omitempty"`
}

// SizeFlags is a set of facts about an attempt's size.
type SizeFlags uint8

// The facts.
const (
	// ShrunkCPU and ShrunkMemory say that it was placed with less than it asked for.
	ShrunkCPU SizeFlags = 1 << iota
	ShrunkMemory
	// Squeezed needed more CPU than its host had left.
	Squeezed
	// Straggler and LongTail are as in sizing.Limits.
	Straggler
	LongTail

	Shrunk = ShrunkCPU | ShrunkMemory
)

// Has reports whether f holds any of these facts.
func (f SizeFlags) Has(facts SizeFlags) bool { return f&facts != 0 }

// Slot returns the slot of a task in a job of so many.
func Slot(task, tasks int) int { return task * min(tasks, MaxSlots) / tasks }

// Estimate returns the most that any of j's tasks from this one on is expected to need. j must have a Size.
func (j *Job) Estimate(from int) protocol.Resources {
	each := j.Spec.Footprint()
	if slot := Slot(from, len(j.Tasks)); slot < len(j.Size.Cores) {
		each.CPU = min(each.CPU, slices.Max(j.Size.Cores[slot:]))
	}
	if memory := j.Size.Memory.Memory; memory > 0 {
		each.Memory = min(each.Memory, memory)
	}
	return each
}

// clone returns a copy for Apply to write, or nil.
func (z *Size) clone() *Size {
	if z == nil {
		return nil
	}
	return new(*z)
}

func (j *Job) shrinks() bool { return j.Size != nil && j.Size.WhyNotShrunk == "" }

// Each returns the room that any of j's waiting tasks takes, at most.
func (j *Job) Each() protocol.Resources {
	if !j.shrinks() || j.Startable() <= 0 {
		return j.Spec.Footprint()
	}
	return j.Estimate(j.nextWaiting())
}

// shrink gives a new attempt, which no host holds yet, its own task's estimate.
func (a *Attempt) shrink() {
	job, asked := a.job, a.Reserved
	if !job.shrinks() {
		return
	}
	if slot := Slot(a.Task, len(job.Tasks)); slot < len(job.Size.Cores) && job.Size.Cores[slot] < asked.CPU {
		a.Reserved.CPU, a.SizeFlags = job.Size.Cores[slot], a.SizeFlags|ShrunkCPU
	}
	if memory := job.Size.Memory.Memory; memory > 0 && memory < asked.Memory {
		a.Reserved.Memory, a.SizeFlags = memory, a.SizeFlags|ShrunkMemory
	}
}

// ShrunkReservation returns the value of wire.Assignment.Shrunk: the CPU of an attempt that was shrunk, or 0.
func (a *Attempt) ShrunkReservation() protocol.CPU {
	if a.SizeFlags.Has(Shrunk) {
		return a.Reserved.CPU
	}
	return 0
}

// NearsReservation reports whether a shrunk attempt uses 95% or more of a reservation that could still grow.
func (a *Attempt) NearsReservation(cpu protocol.CPU, memory protocol.Bytes) (ofCPU, ofMemory bool) {
	if !a.SizeFlags.Has(Shrunk) {
		return false, false
	}
	asked := a.job.Spec.Footprint()
	return a.Reserved.CPU < asked.CPU && 20*cpu >= 19*a.Reserved.CPU,
		a.Reserved.Memory < asked.Memory && 20*memory >= 19*a.Reserved.Memory
}

// Straggles reports whether an attempt that uses this much is an energy straggler, and is not yet marked as one.
func (a *Attempt) Straggles(cpu protocol.CPU) bool {
	size := a.job.Size
	return size != nil && size.Limits.Duration > 0 && !a.SizeFlags.Has(Straggler) && size.Limits.Straggles(cpu)
}

// Grow raises a shrunk attempt's reservation, within its request.
type Grow struct {
	Host    protocol.HostName  `json:"host"`
	Attempt protocol.AttemptID `json:"attempt"`
	// By is what is added, and Used the use that called for it.
	By   protocol.Resources `json:"by"`
	Used protocol.Resources `json:"used"`
}

// EvictShrunk stops a shrunk attempt that uses more memory than its host can promise. The task runs again at full size.
type EvictShrunk struct {
	Host    protocol.HostName  `json:"host"`
	Attempt protocol.AttemptID `json:"attempt"`
	Used    protocol.Bytes     `json:"used_bytes"`
}

// Mark records that an attempt is Squeezed, a Straggler or a LongTail.
type Mark struct {
	Host    protocol.HostName  `json:"host"`
	Attempt protocol.AttemptID `json:"attempt"`
	As      SizeFlags          `json:"as"`
	Message string             `json:"message"`
}

// changeSizedAttempt returns a running attempt of a job with a Size, or nil: it may have ended since it was sampled.
func (s *State) changeSizedAttempt(name protocol.HostName, id protocol.AttemptID) (*Host, *Attempt) {
	host, err := s.changeHost(name)
	if err != nil {
		return nil, nil
	}
	if attempt := host.Attempt(id); attempt != nil && attempt.job.Size != nil && attempt.Current() && attempt.Stop == "" {
		return host, attempt
	}
	return nil, nil
}

func (c *Grow) apply(s *State) *protocol.Error {
	host, attempt := s.changeSizedAttempt(c.Host, c.Attempt)
	if attempt == nil {
		return nil
	}
	room, asked, grown := s.Room(host), attempt.job.Spec.Footprint(), attempt.Reserved.Plus(c.By)
	if c.By.CPU < 0 || c.By.CPU > max(room.CPU, 0) || c.By.Memory < 0 || c.By.Memory > max(room.Memory, 0) ||
		grown.CPU > asked.CPU || grown.Memory > asked.Memory || attempt.Migration() != nil {
		return protocol.Conflict.Errorf("attempt %d cannot grow by %v on %s", c.Attempt, c.By, c.Host)
	}
	s.emitSizeEvent(protocol.EventTaskGrown, attempt,
		fmt.Sprintf("uses %v, so its reservation grows from %v to %v", c.Used, attempt.Reserved, grown))
	host.grow(attempt, c.By)
	return nil
}

func (c *EvictShrunk) apply(s *State) *protocol.Error {
	if _, attempt := s.changeSizedAttempt(c.Host, c.Attempt); attempt != nil && attempt.SizeFlags.Has(ShrunkMemory) {
		s.unshrink(attempt, fmt.Sprintf("used %v with %v reserved, on a host without more", c.Used, attempt.Reserved.Memory))
		s.stopTask(attempt.job, attempt.Task, StopToRequeue)
	}
	return nil
}

func (c *Mark) apply(s *State) *protocol.Error {
	if _, attempt := s.changeSizedAttempt(c.Host, c.Attempt); attempt != nil && !attempt.SizeFlags.Has(c.As) {
		attempt.SizeFlags |= c.As & (Squeezed | Straggler | LongTail)
		s.emitSizeEvent(c.code(), attempt, c.Message)
	}
	return nil
}

func (c *Mark) code() protocol.EventCode {
	switch {
	case c.As.Has(Squeezed):
		return protocol.EventTaskSqueezed
	case c.As.Has(Straggler):
		return protocol.EventTaskStraggling
	default:
		return protocol.EventTaskLongTail
	}
}

// emitSizeEvent is emitTaskEvent, up to maxSizeEvents for a job.
func (s *State) emitSizeEvent(code protocol.EventCode, attempt *Attempt, predicate string) {
	if size := attempt.job.Size; size.Events < maxSizeEvents {
		size.Events++
		s.emitTaskEvent(code, attempt, predicate)
	}
}

// failedFromShrinking reports whether an attempt may have failed for having been shrunk, and if so ends the shrinking.
// A host without cgroups reports the kernel's kill as a plain SIGKILL.
func (s *State) failedFromShrinking(attempt *Attempt, result *protocol.Result) bool {
	killed := result.Outcome == protocol.OutOfMemory ||
		result.Outcome == protocol.Exited && result.ExitCode == lostExitCode
	switch {
	case killed && attempt.SizeFlags.Has(ShrunkMemory):
		s.unshrink(attempt, "was killed after its memory had been shrunk")
	case result.Outcome == protocol.TimedOut && attempt.SizeFlags.Has(Squeezed):
		s.unshrink(attempt, "ran out of time after its cores had been shrunk")
	default:
		return false
	}
	return true
}

// unshrink turns right-sizing off for an attempt's job, and for the waiting and later jobs of its kind.
func (s *State) unshrink(attempt *Attempt, what string) {
	job := attempt.job
	why := fmt.Sprintf("task %d of job %d %s", attempt.Task, job.ID, what)
	if job.Size.WhyNotShrunk == "" {
		job.Size.WhyNotShrunk, job.Size.Events = why, 0 // so that the event below is recorded
	}
	if kind := s.Sizes.touch(job); kind.WhyNotShrunk == "" {
		kind.WhyNotShrunk = why
		s.stopShrinking(why, func(other *Job) bool { return other.Owner == job.Owner && other.Spec.Name == job.Spec.Name })
	}
	s.Sizes.trim()
	s.emitSizeEvent(protocol.EventTaskUnshrunk, attempt, what+"; it will run again at the size asked for")
	s.touchJob(job)
}

// NotOptedIn is Size.Full for a job that neither its owner nor the settings have opted in.
const NotOptedIn = "the job has not opted in"

// changeRightSizing is called before the setting changes. Jobs that only the old setting opted in are shrunk no more.
func (s *State) changeRightSizing(mode protocol.Mode) {
	if s.Settings.RightSizing == protocol.Act && mode != protocol.Act {
		s.stopShrinking(NotOptedIn, func(job *Job) bool { return job.Spec.RightSize == nil })
	}
}

// stopShrinking turns right-sizing off for the chosen jobs that still have tasks to start.
func (s *State) stopShrinking(why string, concerns func(*Job) bool) {
	for _, job := range s.JobsInOrder() {
		if job.shrinks() && job.Waiting > 0 && concerns(job) {
			job.Size.WhyNotShrunk = why
			s.touchJob(job)
		}
	}
}

// Shape describes j to the sizing predictor.
func (j *Job) Shape() sizing.Job {
	shape := sizing.Job{
		Tasks: j.Spec.Tasks, Cores: j.Spec.Cores, Memory: j.Spec.Memory, Priority: j.Spec.Priority,
		Submitted: time.Duration(j.Submitted.UnixMilli) * time.Millisecond,
	}
	if j.Spec.Interactive {
		shape.Class = 1
	}
	return shape
}

// MemoryRequest describes j to sizing.Peaks. It returns false for a job that may run in a VM, whose guest takes all
// the memory that it is given.
func (j *Job) MemoryRequest() (sizing.Request, bool) {
	return sizing.Request{User: string(j.Owner), Name: j.Spec.Name, Tasks: j.Spec.Tasks, Memory: j.Spec.Memory},
		!slices.ContainsFunc(j.Spec.Platforms, protocol.Platform.MigratesLive)
}
