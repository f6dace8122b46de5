package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Sizes is the measured use of jobs that have ended, from which the engine estimates the next ones.
type Sizes struct {
	Format1Peaks sizing.Peaks `json:"peaks,omitzero"`
	// Kinds are by owner and name. Kept counts the slots of all their runs.
	Kinds  map[string]*Kind `json:"kinds,omitempty"`
	Kept   int              `json:"kept,omitempty"`
	Writes uint64           `json:"writes,omitempty"`
}

// Kind is the jobs of one user under one name.
type Kind struct {
	Owner   protocol.UserName `json:"owner"`
	Name    string            `json:"name"`
	Written uint64            `json:"written"`
	// Runs are oldest first, with durations at ReferenceMHz.
	Runs []sizing.Run `json:"runs,omitempty"`
	// WhyNotShrunk, if set, says why these jobs are no longer shrunk.
	WhyNotShrunk string `json:"barred,omitempty"`
	Tally        Tally  `json:"tally"`
}

// Tally adds up a kind's jobs since their request last changed.
type Tally struct {
	Asked protocol.Resources `json:"asked"`
	Jobs  int                `json:"jobs"`
	// Used is the highest mean CPU and peak memory of a task, in each of the latest jobs.
	Used []protocol.Resources `json:"used,omitempty"`
	// Unneeded is the share of their hosts' idle energy that falls on what the tasks asked for and did not need. Freed is
	// the part of it that right-sizing did not reserve.
	Unneeded protocol.Millijoules `json:"unneeded_mj,omitempty"`
	Freed    protocol.Millijoules `json:"freed_mj,omitempty"`
	// Killed counts the tasks that failed for want of memory, and Wasted is their energy.
	Killed int                  `json:"killed,omitempty"`
	Wasted protocol.Millijoules `json:"wasted_mj,omitempty"`
}

// Kind returns what is known of a job's kind, or nil.
func (z *Sizes) Kind(job *Job) *Kind { return z.Kinds[job.kindKey()] }

// touch returns a job's kind for writing, and adds it if it is new. Call trim afterwards.
func (z *Sizes) touch(job *Job) *Kind {
	kind := z.Kind(job)
	if kind == nil {
		kind = &Kind{Owner: job.Owner, Name: job.Spec.Name}
		if z.Kinds == nil {
			z.Kinds = map[string]*Kind{}
		}
		z.Kinds[job.kindKey()] = kind
	}
	z.Writes++
	kind.Written = z.Writes
	return kind
}

// trim forgets the kinds that were written longest ago, an eighth at a time, so that few jobs pay for the search.
func (z *Sizes) trim() {
	for len(z.Kinds) > maxKinds || z.Kept > maxKeptSlots {
		written := make([]uint64, 0, len(z.Kinds))
		for _, kind := range z.Kinds {
			written = append(written, kind.Written)
		}
		slices.Sort(written)
		for key, kind := range z.Kinds {
			if kind.Written <= written[len(written)/8] {
				for i := range kind.Runs {
					z.Kept -= len(kind.Runs[i].Used)
				}
				delete(z.Kinds, key)
			}
		}
	}
}

// add keeps a run. A full list first loses a run that another followed within the hour, so that it reaches back a day
// for a job that runs every minute.
func (z *Sizes) add(kind *Kind, run sizing.Run) {
	if len(kind.Runs) >= runsPerKind {
		drop := 0
		for i := len(kind.Runs) - latestKept; i >= 0; i-- {
			if kind.Runs[i].Submitted/time.Hour == kind.Runs[i+1].Submitted/time.Hour {
				drop = i
			}
		}
		z.Kept -= len(kind.Runs[drop].Used)
		kind.Runs = slices.Delete(kind.Runs, drop, drop+1)
	}
	kind.Runs, z.Kept = append(kind.Runs, run), z.Kept+len(run.Used)
}

// Used returns the mean CPU and the peak memory of an attempt. It is zero until it has a result.
func (a *Attempt) Used() protocol.Resources {
	if a.Result == nil {
		return protocol.Resources{}
	}
	cpu := a.Result.CPUTime.Std().Microseconds() / max(a.Result.Runtime.Std().Milliseconds(), 1)
	return protocol.Resources{CPU: min(protocol.CPU(cpu), protocol.MaxCPU), Memory: a.Result.PeakMemory}
}

// measured reports whether a has a result that says what it used.
func (a *Attempt) measured() bool {
	return a.Result != nil && (a.Result.CPUTime > 0 || a.Result.PeakMemory > 0)
}

func (t Task) measured() bool { return t.Attempt != nil && t.Attempt.measured() }

// recordSizes adds a job that has ended to Sizes. Only tasks that succeeded give figures; the others count as missing.
func (s *State) recordSizes(job *Job) {
	if job.Spec.Maintenance || job.Service != nil || !slices.ContainsFunc(job.Tasks, Task.measured) {
		return
	}
	kind := s.Sizes.touch(job)
	defer s.Sizes.trim()
	tally := &kind.Tally
	if asked := job.Spec.Each(); tally.Asked != asked {
		*tally = Tally{Asked: asked}
	}
	tally.Jobs++
	run := sizing.Run{Job: job.Shape(), Ending: job.ending(), Used: make([]sizing.Use, min(len(job.Tasks), MaxSlots))}
	var most protocol.Resources
	var longest time.Duration
	for i, task := range job.Tasks {
		attempt := task.Attempt
		if task.State == protocol.Failed && attempt != nil && attempt.Result.Outcome == protocol.OutOfMemory {
			tally.Killed, tally.Wasted = tally.Killed+1, saturate.Add(tally.Wasted, attempt.Energy.Total)
		}
		if task.State != protocol.Succeeded || !task.measured() {
			continue
		}
		used, ran := attempt.Used(), max(attempt.work(), time.Millisecond)
		if slot := &run.Used[Slot(i, len(job.Tasks))]; used.CPU >= slot.Rate {
			*slot = sizing.Use{Rate: used.CPU, Duration: ran}
		}
		most.CPU, most.Memory, longest = max(most.CPU, used.CPU), max(most.Memory, used.Memory), max(longest, ran)
		s.tallyIdle(tally, job, attempt)
	}
	if longest == 0 {
		return
	}
	s.Sizes.add(kind, run)
	most.Memory = s.observeMemory(job, most.Memory, longest)
	tally.Used = append(tally.Used[max(len(tally.Used)+1-latestKept, 0):], most)
}

func (j *Job) ending() sizing.Ending {
	switch {
	case j.State != protocol.Succeeded:
		return sizing.Killed
	case slices.ContainsFunc(j.Earlier, func(a *Attempt) bool { return a.Stop != StopSpent }):
		return sizing.Evicted
	default:
		return sizing.Finished
	}
}

// withMargin adds 30%, the smallest margin of package sizing.
func withMargin(used protocol.Resources) protocol.Resources {
	return protocol.Resources{CPU: saturate.MulDiv(used.CPU, 13, 10), Memory: saturate.MulDiv(used.Memory, 13, 10)}
}

// tallyIdle adds an attempt to Tally.Unneeded and Tally.Freed. A size's share of a host is the larger of its shares of
// cores and of memory.
func (s *State) tallyIdle(tally *Tally, job *Job, attempt *Attempt) {
	host := s.Host(attempt.Host)
	if host == nil || job.Spec.Exclusive {
		return
	}
	const whole = 10_000
	capacity, model := host.Facts.Capacity, host.Model()
	share := func(size protocol.Resources) protocol.Millijoules {
		ofCPU := whole * int64(size.CPU) / int64(max(capacity.CPU, 1))
		ofMemory := saturate.MulDiv(int64(size.Memory/protocol.KiB), whole, int64(max(capacity.Memory/protocol.KiB, 1)))
		return protocol.Millijoules(min(max(ofCPU, ofMemory), whole))
	}
	asked, needed := job.Spec.Footprint(), withMargin(attempt.Used())
	if _, sized := job.MemoryRequest(); !sized {
		needed.Memory = asked.Memory
	}
	idle := max(model.Watts.Idle().Milli()-model.OffWatts.Milli(), 0).Over(attempt.Result.Runtime.Std())
	beyond := func(part protocol.Millijoules) protocol.Millijoules {
		return saturate.MulDiv(idle, int64(max(share(asked)-part, 0)), whole)
	}
	tally.Unneeded = saturate.Add(tally.Unneeded, beyond(share(needed)))
	tally.Freed = saturate.Add(tally.Freed, beyond(max(share(attempt.Reserved), share(needed))))
}
