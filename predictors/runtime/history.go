// Package runtime predicts how long a job will run, from the jobs that have finished.
//
// It is pure: it does no I/O, reads no clock and imports no other package of Hepor. Whatever changes a History or a
// Speeds uses integers only, and gives the same bytes on every machine. Whatever only reads one may use floating point.
package runtime

import (
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Job is what is known of a job before it runs. The replicated state stores it, in a predictors.Observation.
type Job struct {
	User  string `json:"user"`
	Name  string `json:"name"`
	Tasks int    `json:"tasks"`
	// Millicores is what each task asks for.
	Millicores int64 `json:"millicores"`
	// Requested is the user's estimate or limit, or 0.
	Requested time.Duration `json:"requested_ns,omitempty"`
	Priority  int           `json:"priority,omitempty"`
	// Submitted may be on any axis that never runs backwards, as long as every job and run uses the same one.
	Submitted time.Duration `json:"submitted_ns"`
}

// Run is a job that has finished.
type Run struct {
	Job
	Runtime time.Duration
	Ended   time.Duration
}

// History is a bounded record of finished jobs. The zero value is empty and ready for use. A copy shares its memory
// with the original.
type History struct {
	// users holds each user's latest runs.
	users lruLists[sample]
	// classes holds everybody's latest runs, by requested time. They matter for a user who has few runs.
	classes lruLists[sample]
}

// shape is what a job asked for. Texts are hashed, which bounds their size and keeps them intact through JSON.
type shape struct {
	User       uint32 `json:"u,omitempty"`
	Name       uint32 `json:"n,omitempty"`
	Tasks      int32  `json:"t,omitempty"`
	Priority   int32  `json:"p,omitempty"`
	Millicores int64  `json:"c,omitempty"`
	Requested  millis `json:"q,omitempty"`
}

// sample is a Run as it is stored.
type sample struct {
	shape
	Runtime   millis `json:"r"`
	Submitted millis `json:"s"`
	Ended     millis `json:"e"`
	context
}

// context describes the user's last run to have ended when a job was submitted. It is zero for a user's first.
type context struct {
	// After is the runtime of the user's last run to have ended.
	After millis `json:"a,omitempty"`
	// Pause is the time since it ended.
	Pause millis `json:"w,omitempty"`
}

type millis int64

func toMillis(d time.Duration) millis { return millis(d.Milliseconds()) }

// span is a runtime as it is stored: at least a millisecond, so that it has a logarithm.
func span(d time.Duration) millis { return toMillis(min(max(d, time.Millisecond), maxRuntime)) }

func (j Job) shape() shape {
	s := shape{
		User:       uint32(hash(j.User)),
		Name:       uint32(hash(j.Name)),
		Tasks:      int32(min(max(j.Tasks, 1), 1<<30)),
		Priority:   int32(j.Priority),
		Millicores: j.Millicores,
	}
	if j.Requested > 0 {
		s.Requested = span(j.Requested)
	}
	return s
}

// class groups requested times by half octaves.
func (s shape) class() uint64 { return uint64(log2(int64(s.Requested)) / (octave / 2)) }

// Add remembers a run. Add runs in the order in which they end.
func (h *History) Add(run Run) {
	added := sample{
		shape:     run.shape(),
		Runtime:   span(run.Runtime),
		Submitted: toMillis(run.Submitted),
		Ended:     toMillis(run.Ended),
	}
	own := h.users.touch(hash(run.User), maxUsers)
	added.context = contextAt(*own, added.Submitted)
	*own = push(*own, added, runsPerUser, runsPerShape, func(s *sample) bool { return s.shape == added.shape })

	peers := h.classes.touch(added.class(), maxClasses)
	*peers = push(*peers, added, runsPerClass, runsPerPeer, func(s *sample) bool { return s.User == added.User })
}

func contextAt(runs []sample, time millis) context {
	for i := len(runs) - 1; i >= 0; i-- {
		if runs[i].Ended <= time {
			return context{After: runs[i].Runtime, Pause: time - runs[i].Ended}
		}
	}
	return context{}
}

// push appends a run. To make room it drops the oldest similar run if there are alikeLimit of those, or else the oldest
// of all if the list is full.
func push(runs []sample, added sample, limit, alikeLimit int, alike func(*sample) bool) []sample {
	oldest, count := 0, 0
	for i := len(runs) - 1; i >= 0; i-- {
		if alike(&runs[i]) {
			oldest, count = i, count+1
		}
	}
	switch {
	case count >= alikeLimit:
		runs = slices.Delete(runs, oldest, oldest+1)
	case len(runs) >= limit:
		runs = slices.Delete(runs, 0, 1)
	}
	return append(runs, added)
}

// LastTwo is the baseline that Predict is measured against (Tsafrir, Etsion and Feitelson, 2007): the mean of the
// user's last two runs, capped at the requested time. For a new user it is the requested time, or a default.
func (h *History) LastTwo(job Job) time.Duration {
	runs := h.users.get(hash(job.User))
	if len(runs) == 0 {
		return job.guess()
	}
	mean := time.Duration(runs[len(runs)-1].Runtime+runs[max(len(runs)-2, 0)].Runtime) * time.Millisecond / 2
	if job.Requested > 0 {
		return min(mean, job.Requested)
	}
	return mean
}

type storedHistory struct {
	Users   lruLists[sample] `json:"users,omitzero"`
	Classes lruLists[sample] `json:"classes,omitzero"`
}

// MarshalJSON writes all of h. Equal histories give equal bytes.
func (h History) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedHistory{Users: h.users, Classes: h.classes})
}

// UnmarshalJSON reads what MarshalJSON wrote. It leaves h unchanged on an error.
func (h *History) UnmarshalJSON(data []byte) error {
	var stored storedHistory
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	sound := func(s sample) bool { return s.Runtime > 0 && s.Runtime <= toMillis(maxRuntime) && s.Requested >= 0 }
	if !stored.Users.valid(runsPerUser, sound) || !stored.Classes.valid(runsPerClass, sound) {
		return errors.New("the history of runtimes is damaged")
	}
	h.users, h.classes = stored.Users, stored.Classes
	return nil
}
