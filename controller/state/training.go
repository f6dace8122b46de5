package state

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/predictors/scaling"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Training is all that a leader needs to build the predictors' models, from Format2 on. Apply only appends observations
// and never reads the checkpoint, so replicas agree whatever code their predictors have. Package learner trains.
type Training struct {
	// Checkpoint is the models as a leader last saved them. Until the first, State.Format1Models stands in for it.
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Observations are those made since the checkpoint, oldest first.
	Observations []predictors.Observation `json:"observations,omitempty"`
	// Observed counts all observations ever made.
	Observed uint64 `json:"observed,omitempty"`
}

// After returns the observations that follow the first count ever made, as far as they are still kept.
func (t *Training) After(count uint64) []predictors.Observation {
	kept := uint64(len(t.Observations))
	return t.Observations[kept-min(t.Observed-min(count, t.Observed), kept):]
}

// trim drops the oldest observations beyond the bound. It runs before a batch and not within one, so that a leader,
// which trains after each batch, misses none.
func (t *Training) trim() {
	t.Observations = t.Observations[max(len(t.Observations)-MaxObservations, 0):]
}

// SaveModels replaces the checkpoint, and drops the observations that the new one covers.
type SaveModels struct {
	Checkpoint []byte `json:"checkpoint"`
	// Observed is Training.Observed as of the checkpoint.
	Observed uint64 `json:"observed"`
}

func (c *SaveModels) apply(s *State) *protocol.Error {
	t := &s.Training
	switch {
	case len(c.Checkpoint) == 0:
		return protocol.Invalid.Errorf("the checkpoint of the predictors is empty")
	case c.Observed > t.Observed || t.Observed-c.Observed > uint64(len(t.Observations)):
		return protocol.Conflict.Errorf("a checkpoint after %d observations does not join those that are kept", c.Observed)
	}
	t.Checkpoint, t.Observations = c.Checkpoint, slices.Clone(t.After(c.Observed))
	s.Format1Runtimes, s.Format1Speeds, s.Format1Classes = runtime.History{}, runtime.Speeds{}, class.History{}
	s.Sizes.Format1Peaks, s.Contracts.Format1Scaling = sizing.Peaks{}, scaling.History{}
	return nil
}

// Format1Models returns the models that Apply trains in Format1. An upgrade freezes them, and the first checkpoint,
// which includes all that they have learnt, empties them. They are part of s, and must not be changed.
func (s *State) Format1Models() predictors.Models {
	return predictors.Models{
		Runtimes: &s.Format1Runtimes, Speeds: &s.Format1Speeds, Classes: &s.Format1Classes,
		Peaks: &s.Sizes.Format1Peaks, Scaling: &s.Contracts.Format1Scaling,
	}
}

// observe records a fact for the predictors.
func (s *State) observe(o predictors.Observation) {
	if s.format < Format2 {
		models := s.Format1Models()
		models.Train(&o)
		return
	}
	s.Training.Observations = append(s.Training.Observations, o)
	s.Training.Observed++
}

// observeSuccess records the runtime and the usage of an attempt that has succeeded. The runtime is recorded for each
// task of an array, and once for a gang.
func (s *State) observeSuccess(host *Host, attempt *Attempt) {
	job, result := attempt.job, attempt.Result
	if job.Spec.Maintenance {
		return
	}
	o := predictors.Observation{Job: job.Features()}
	// The runtime of a gang or of a migrated task says nothing of any one host.
	oneHost := (!job.Spec.Gang || job.Spec.Tasks == 1) && attempt.Arrival == nil
	if !job.Spec.Gang || job.Live == 0 || attempt.isGangLeader() {
		o.Run = &predictors.Run{Work: attempt.work(), Ended: time.Duration(s.Clock.Time)}
		if oneHost {
			o.Run.Place, o.Run.Runtime = PlaceOf(host.Facts.Model, attempt.Platform), result.Runtime.Std()
		}
	}
	if result.Runtime > 0 && attempt.measured() {
		o.Usage = &predictors.Usage{
			Runtime: result.Runtime.Std(), CPUTime: result.CPUTime.Std(), PeakMemory: result.PeakMemory,
			Activity: result.Activity,
		}
		if oneHost {
			o.Usage.Class, o.Usage.Work = job.Class.Under(s.Settings.Classes), attempt.atReference(result.Runtime.Std())
			o.Usage.Crowding = attempt.Crowded / max(s.Clock.Time.Sub(attempt.Placed.Time).Milliseconds(), 1)
		}
	}
	if o.Run != nil || o.Usage != nil {
		s.observe(o)
	}
}

// observeMemory records the peak memory of a job that has ended, given the highest peak and the longest runtime among
// the last attempts of its tasks. It returns the job's peak, or zero if that says nothing of its need.
func (s *State) observeMemory(job *Job, peak protocol.Bytes, work time.Duration) protocol.Bytes {
	request, sized := job.MemoryRequest()
	if !sized {
		return 0
	}
	for _, attempt := range job.Earlier { // a task that has moved, or was killed, may have had its peak there
		if job.Tasks[attempt.Task].State == protocol.Succeeded {
			peak = max(peak, attempt.Used().Memory)
		}
	}
	memory := &predictors.Memory{Tasks: request.Tasks, Requested: request.Memory, Peak: peak, Work: work}
	if job.Size != nil {
		memory.Advised = job.Size.Memory
	}
	s.observe(predictors.Observation{Job: job.Features(), Memory: memory})
	return peak
}

// observeScale records how long a job that has ended took at its size, if it succeeded.
func (s *State) observeScale(job *Job) {
	if job.State != protocol.Succeeded || job.Spec.Maintenance || len(job.Tasks) == 0 {
		return
	}
	if attempt := job.Tasks[0].Attempt; attempt != nil && attempt.Result != nil {
		scale := &predictors.Scale{Cores: job.Spec.Width(), Work: attempt.work()}
		s.observe(predictors.Observation{Job: job.Features(), Scale: scale})
	}
}
